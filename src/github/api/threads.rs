//! The state of review threads, which only GraphQL has.

use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use super::error::Error;
use super::pull_request::PullRequest;

const MAX_THREAD_PAGES: usize = 100;
const THREADS_QUERY: &str = "
    query($owner: String!, $name: String!, $number: Int!, $cursor: String) {
      repository(owner: $owner, name: $name) { pullRequest(number: $number) {
        reviewThreads(first: 100, after: $cursor) {
          pageInfo { hasNextPage endCursor }
          nodes { isResolved comments(first: 1) { nodes { body } } }
        }
      } }
    }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadPage {
    page_info: PageInfo,
    nodes: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    is_resolved: bool,
    comments: CommentPage,
}

#[derive(Deserialize)]
struct CommentPage {
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    body: String,
}

impl PullRequest {
    /// The body of the first comment of each resolved thread.
    pub(crate) async fn list_resolved_comments(
        &self,
        client: &Client,
    ) -> Result<Vec<String>, Error> {
        let (owner, name) = self.repository.split_once('/').unwrap_or_default();
        let (mut bodies, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_THREAD_PAGES {
            let variables =
                json!({"owner": owner, "name": name, "number": self.number, "cursor": cursor});
            let pointer = "/repository/pullRequest/reviewThreads";
            let page: ThreadPage = client.send_graphql(THREADS_QUERY, variables, pointer).await?;
            let resolved = page.nodes.into_iter().filter(|thread| thread.is_resolved);
            let comments = resolved.flat_map(|thread| thread.comments.nodes);
            bodies.extend(comments.map(|comment| comment.body));
            if !page.page_info.has_next_page {
                return Ok(bodies);
            }
            cursor = page.page_info.end_cursor;
        }
        Err(Error::LimitExceeded(format!("more than {MAX_THREAD_PAGES} pages of review threads")))
    }
}
