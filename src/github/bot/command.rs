//! `/hintsmith` commands in pull request comments, and the single reply to each.

use std::collections::BTreeSet;

use git2::Oid;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum_macros::{AsRefStr, EnumString};

use super::commit::CommitOutcome;
use super::posts::{Post, list_bot_posts};
use crate::github::api::{Client, Error, PullRequest, encode_url_path};
use crate::github::render::fingerprint::format_marker;
use crate::github::render::message;
use hintsmith_python::project::AnnotationForm;

/// Anyone can comment, and each reply notifies the subscribers and counts against the rate limit.
const MAX_DENIAL_REPLIES: usize = 3;
/// The marker word of a reply to a user without write access.
const DENIAL_MARKER: &str = "refusal";
/// Precedes the id of a commit that `Command::Commit` created, in a marker word.
const COMMIT_MARKER_PREFIX: &str = "commit-";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, AsRefStr, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Command {
    Review,
    Commit,
    Apply,
    Stubs,
    Ignore,
    Unknown,
}

impl Command {
    /// The command must start the comment: later lines may quote or explain one.
    pub fn parse(comment: &str) -> Option<Self> {
        let mut words = comment.trim_start().lines().next()?.split_whitespace();
        words.next().filter(|word| word.eq_ignore_ascii_case("/hintsmith"))?;
        Some(Self::from_name(
            words.next().unwrap_or("").to_ascii_lowercase().trim_end_matches(['.', '!']),
        ))
    }

    pub fn from_name(name: &str) -> Self {
        name.parse().unwrap_or(Self::Unknown)
    }

    /// The form of the follow-up pull request that the command requests.
    pub(super) fn get_form(self) -> Option<AnnotationForm> {
        match self {
            Self::Apply => Some(AnnotationForm::Inline),
            Self::Stubs => Some(AnnotationForm::Stubs),
            Self::Review | Self::Commit | Self::Ignore | Self::Unknown => None,
        }
    }
}

/// The commands in effect on a pull request. The markers of the bot's replies record them, so
/// that the Action needs no database.
#[derive(Default)]
pub(super) struct CommandState {
    pub is_ignored: bool,
    pub forms: BTreeSet<AnnotationForm>,
    /// The commits that `Command::Commit` created.
    pub commits: BTreeSet<Oid>,
}

impl CommandState {
    pub async fn fetch_state(client: &Client, pull_request: &PullRequest) -> Result<Self, Error> {
        let route = format_comments_route(&pull_request.repository, pull_request.number);
        let replies = list_bot_posts(client, &route).await?;
        let (mut state, mut suspended) = (Self::default(), BTreeSet::new());
        for word in replies.iter().filter_map(Post::parse_marker).flatten() {
            state.commits.extend(parse_commit_word(word));
            match Command::from_name(word) {
                Command::Ignore => {
                    state.is_ignored = true;
                    suspended.append(&mut state.forms);
                }
                Command::Review => {
                    state.is_ignored = false;
                    state.forms.append(&mut suspended);
                }
                command => state.forms.extend(command.get_form()),
            }
        }
        Ok(state)
    }
}

fn parse_commit_word(word: &str) -> Option<Oid> {
    word.strip_prefix(COMMIT_MARKER_PREFIX)?.parse().ok()
}

fn format_comments_route(repository: &str, number: u64) -> String {
    format!("/repos/{repository}/issues/{number}/comments")
}

pub async fn has_write_access(
    client: &Client,
    repository: &str,
    login: &str,
) -> Result<bool, Error> {
    #[derive(Deserialize)]
    struct Access {
        permission: String,
    }
    let user = encode_url_path(login);
    match client.get_json(&format!("/repos/{repository}/collaborators/{user}/permission")).await {
        Ok(Access { permission }) => Ok(matches!(permission.as_str(), "admin" | "write")),
        Err(Error::Forbidden(..)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// A command with its author and pull request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandRequest {
    pub command: Command,
    pub number: u64,
    pub author: String,
    /// Unique among the requests on the pull request.
    pub id: String,
}

/// An `issue_comment` event.
#[derive(Deserialize)]
pub struct CommentEvent {
    action: String,
    issue: Issue,
    comment: Comment,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    #[serde(flatten)]
    post: Post,
}

impl CommentEvent {
    /// Comments by bots are ignored, so that two bots cannot form a reply loop.
    pub fn into_request(self) -> Option<CommandRequest> {
        let Self { action, issue, comment: Comment { id, post } } = self;
        if action != "created" || issue.pull_request.is_none() || post.is_by_bot() {
            return None;
        }
        let command = Command::parse(post.body.as_deref()?)?;
        Some(CommandRequest {
            command,
            number: issue.number,
            author: post.user?.login,
            id: id.to_string(),
        })
    }
}

impl CommandRequest {
    /// Returns whether to execute the command. If not, it replies with the reason.
    pub(super) async fn authorize_command(
        &self,
        client: &Client,
        repository: &str,
    ) -> Result<bool, Error> {
        if !has_write_access(client, repository, &self.author).await? {
            let replies =
                list_bot_posts(client, &format_comments_route(repository, self.number)).await?;
            let words = replies.iter().filter_map(Post::parse_marker).flatten();
            if words.filter(|word| *word == DENIAL_MARKER).count() < MAX_DENIAL_REPLIES {
                let text =
                    "Only people with write access to this repository can give hintsmith commands.";
                self.post_reply(client, repository, text, Some(DENIAL_MARKER)).await?;
            }
        } else if self.command == Command::Unknown {
            let text = "That is not a command. `/hintsmith` takes `commit`, `apply`, `stubs`, \
                        `review` or `ignore`.";
            self.post_reply(client, repository, text, None).await?;
        } else {
            return Ok(true);
        }
        Ok(false)
    }

    pub(super) async fn post_confirmation(
        &self,
        client: &Client,
        repository: &str,
        text: &str,
    ) -> Result<(), Error> {
        self.post_reply(client, repository, text, Some(self.command.as_ref())).await
    }

    pub(super) async fn post_commit_reply(
        &self,
        client: &Client,
        repository: &str,
        outcome: &CommitOutcome,
    ) -> Result<(), Error> {
        let word = match outcome {
            CommitOutcome::Committed { id, .. } => format!("{COMMIT_MARKER_PREFIX}{id}"),
            CommitOutcome::Fork => Command::Apply.as_ref().into(),
            CommitOutcome::Unchanged(_) => self.command.as_ref().into(),
        };
        self.post_reply(client, repository, &outcome.format_reply(), Some(&word)).await
    }

    /// Whether an earlier execution of this request has reported a commit.
    pub(super) async fn has_commit_reply(
        &self,
        client: &Client,
        repository: &str,
    ) -> Result<bool, Error> {
        self.has_reply(client, repository, |word| parse_commit_word(word).is_some()).await
    }

    pub async fn post_error_reply(
        &self,
        client: &Client,
        repository: &str,
        error: &str,
    ) -> Result<(), Error> {
        let text = format!("That did not work: {}", message::format_error(error));
        self.post_reply(client, repository, &text, None).await
    }

    /// Idempotent: posts one reply, however often the command is executed.
    async fn post_reply(
        &self,
        client: &Client,
        repository: &str,
        text: &str,
        recorded_word: Option<&str>,
    ) -> Result<(), Error> {
        let route = format_comments_route(repository, self.number);
        let tag = self.format_reply_tag();
        let find_existing = || async {
            // The error reply of an earlier attempt lacks `recorded_word`, so it does not match.
            let is_recorded = |word: &str| recorded_word.is_none_or(|recorded| recorded == word);
            Ok(self.has_reply(client, repository, is_recorded).await?.then_some(IgnoredAny))
        };
        if find_existing().await?.is_none() {
            let marker = format_marker([tag.as_str()].into_iter().chain(recorded_word));
            let comment = json!({"body": format!("{text}\n\n{marker}")});
            client.create_once(&route, &comment, find_existing).await?;
        }
        Ok(())
    }

    /// Whether a reply to this request has a marker word that satisfies `matches_word`.
    async fn has_reply(
        &self,
        client: &Client,
        repository: &str,
        matches_word: impl Fn(&str) -> bool,
    ) -> Result<bool, Error> {
        let posts = list_bot_posts(client, &format_comments_route(repository, self.number)).await?;
        let tag = self.format_reply_tag();
        let markers = posts.iter().filter_map(Post::parse_marker);
        Ok(markers.filter(|words| words.contains(&tag.as_str())).flatten().any(matches_word))
    }

    fn format_reply_tag(&self) -> String {
        format!("reply-{}", self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_comment_parses_and_only_its_first_two_words_form_the_command() {
        let words = "/hintsmith|/HintSmith|/|apply|STUBS|ignore|review";
        let characters = " | |\t|\n|\r\n|\u{a0}|\u{2028}|\0|.|!|>|`|é|İ|🦀";
        let fragments = Vec::from_iter(words.split('|').chain(characters.split('|')));
        let pattern = regex::Regex::new(r"\A\s*(?i-u:/hintsmith)(?:[^\S\n]+(\S+)|\s|\z)").unwrap();
        let (mut random, mut command_count) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let comment: String = (0..random.usize(..7))
                .map(|_| fragments[random.usize(..fragments.len())])
                .collect();
            let expected = pattern.captures(&comment).map(|captures| {
                let word = captures.get(1).map_or("", |group| group.as_str());
                Command::from_name(&word.trim_end_matches(['.', '!']).to_ascii_lowercase())
            });
            assert_eq!(Command::parse(&comment), expected, "{comment:?}");
            command_count +=
                usize::from(expected.is_some_and(|command| command != Command::Unknown));
        }
        assert!(command_count > 100, "{command_count}");
    }
}
