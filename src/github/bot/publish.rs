//! Posts one review per push, with only the signatures that were not posted before.

use anyhow::Result;
use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::posts::{Post, list_bot_posts};
use crate::github::analysis::AnalysisResult;
use crate::github::api::{Client, Error, FIRST_RETRY_DELAY, PullRequest};
use crate::github::render::comment::format_comment;
use crate::github::render::findings::list_signatures;
use crate::github::render::message::format_review;
use crate::github::render::plan::{Comment, ReviewPlan, has_unposted_signature};

#[derive(Debug, PartialEq)]
pub enum ReviewOutcome {
    Posted {
        comments: usize,
    },
    NothingNew,
    /// The pull request was closed, or has a later push, which gets its own run.
    Superseded,
    /// The token may not review, as on a fork's pull request.
    ReadOnly,
}

pub async fn publish_review(
    client: &Client,
    pull_request: &PullRequest,
    analysis: &AnalysisResult,
) -> Result<ReviewOutcome> {
    match post_new_signatures(client, pull_request, analysis).await {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Forbidden(..))) => {
            Ok(ReviewOutcome::ReadOnly)
        }
        outcome => outcome,
    }
}

async fn post_new_signatures(
    client: &Client,
    pull_request: &PullRequest,
    analysis: &AnalysisResult,
) -> Result<ReviewOutcome> {
    let report = &analysis.report;
    if list_signatures(report).is_empty() {
        return Ok(ReviewOutcome::NothingNew);
    }
    let reviews = list_bot_posts(client, &pull_request.format_route("/reviews")).await?;
    if has_review_of_head(&reviews, pull_request) {
        return Ok(ReviewOutcome::NothingNew);
    }
    // Resolved and outdated comments are listed too, so they count as posted.
    let comments = list_bot_posts(client, &pull_request.format_route("/comments")).await?;
    let posted = reviews.iter().chain(&comments).flat_map(Post::parse_fingerprints).counts();
    if !has_unposted_signature(report, &posted) {
        return Ok(ReviewOutcome::NothingNew);
    }
    if !pull_request.is_current(client).await? {
        return Ok(ReviewOutcome::Superseded);
    }
    let hunks = pull_request.fetch_hunks(client).await?;
    let mut max_comments = analysis.settings.max_comments;
    let is_fork = pull_request.head_branch.is_none();
    loop {
        let plan = ReviewPlan::new(report, &posted, &hunks, max_comments);
        let comments = plan
            .comments
            .iter()
            .map(|comment| build_comment(comment, &format_comment(comment, analysis, is_fork)));
        let review = json!({
            "commit_id": pull_request.head.to_string(),
            "event": "COMMENT",
            "body": format_review(&plan, analysis, is_fork)?,
            "comments": comments.collect::<Value>(),
        });
        match post_review_once(client, pull_request, &review).await {
            Ok(()) => return Ok(ReviewOutcome::Posted { comments: plan.comments.len() }),
            Err(Error::Rejected(..)) if !pull_request.is_current(client).await? => {
                return Ok(ReviewOutcome::Superseded);
            }
            // GitHub does not identify the rejected comment, so all move to the summary.
            Err(Error::Rejected(..)) if !plan.comments.is_empty() => max_comments = 0,
            Err(error) => return Err(error.into()),
        }
        tokio::time::sleep(FIRST_RETRY_DELAY).await;
    }
}

fn build_comment(comment: &Comment, body: &str) -> Value {
    let mut json = json!({
        "path": comment.signature.edit.path,
        "body": body,
        "line": comment.lines.end(),
        "side": "RIGHT",
    });
    if comment.lines.start() < comment.lines.end() {
        json["start_line"] = (*comment.lines.start()).into();
        json["start_side"] = "RIGHT".into();
    }
    json
}

async fn post_review_once(
    client: &Client,
    pull_request: &PullRequest,
    review: &Value,
) -> Result<(), Error> {
    let route = pull_request.format_route("/reviews");
    let find_existing = || async {
        let reviews = list_bot_posts(client, &route).await?;
        Ok(has_review_of_head(&reviews, pull_request).then_some(IgnoredAny))
    };
    client.create_once(&route, review, find_existing).await.map(drop)
}

fn has_review_of_head(reviews: &[Post], pull_request: &PullRequest) -> bool {
    let head = pull_request.head.to_string();
    reviews.iter().any(|review| review.commit_id.as_ref() == Some(&head))
}
