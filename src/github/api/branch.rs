//! A user's branch: its protection, its recent commits, and a conditional update.

use git2::Oid;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Client, encode_url_path};
use super::commits::{GitObject, object_id};
use super::error::Error;

/// The types of ruleset rules that a signed fast-forward commit cannot violate.
const ALLOWED_RULE_TYPES: &[&str] = &[
    "branch_name_pattern",
    "copilot_code_review",
    "creation",
    "deletion",
    "non_fast_forward",
    "required_linear_history",
    "required_signatures",
];

pub(crate) struct BranchStatus {
    pub tip: Oid,
    /// Also if the token may bypass the protection, because the requesting user may not.
    pub is_protected: bool,
}

/// Returns `None` if there is no such branch.
pub(crate) async fn fetch_branch_status(
    client: &Client,
    repository: &str,
    name: &str,
) -> Result<Option<BranchStatus>, Error> {
    #[derive(Deserialize)]
    struct Branch {
        commit: GitObject,
        /// Set by a branch protection rule and by any ruleset.
        protected: bool,
        protection: Option<Protection>,
    }
    #[derive(Deserialize)]
    struct Protection {
        enabled: Option<bool>,
    }
    #[derive(Deserialize)]
    struct Rule {
        r#type: String,
    }
    // With a literal slash, a name such as `a/protection` would select another endpoint.
    let name = encode_url_path(name).replace('/', "%2F");
    let route = format!("/repos/{repository}/branches/{name}");
    let Some(branch) = client.get_optional::<Branch>(&route).await? else { return Ok(None) };
    let route = format!("/repos/{repository}/rules/branches/{name}");
    let rules: Vec<Rule> = match client.get_all(&route).await {
        // The repository's plan has no rulesets.
        Err(Error::Forbidden(..)) => Vec::new(),
        rules => rules?,
    };
    let has_only_rulesets = !rules.is_empty()
        && branch.protection.and_then(|protection| protection.enabled) == Some(false);
    let is_protected = (branch.protected && !has_only_rulesets)
        || rules.iter().any(|rule| !ALLOWED_RULE_TYPES.contains(&rule.r#type.as_str()));
    Ok(Some(BranchStatus { tip: branch.commit.sha, is_protected }))
}

/// A commit in a list of commits.
#[derive(Deserialize)]
pub(crate) struct ListedCommit {
    #[serde(with = "object_id")]
    pub sha: Oid,
    pub commit: CommitMetadata,
}

#[derive(Deserialize)]
pub(crate) struct CommitMetadata {
    pub message: String,
    author: Option<CommitAuthor>,
}

#[derive(Deserialize)]
struct CommitAuthor {
    name: Option<String>,
}

impl CommitMetadata {
    pub fn get_author_name(&self) -> Option<&str> {
        self.author.as_ref()?.name.as_deref()
    }
}

/// The response to the creation of a commit.
#[derive(Deserialize)]
pub(crate) struct CreatedCommit {
    #[serde(with = "object_id")]
    pub sha: Oid,
    #[serde(flatten)]
    pub metadata: CommitMetadata,
}

/// The latest 100 commits that are reachable from `tip`.
pub(crate) async fn list_recent_commits(
    client: &Client,
    repository: &str,
    tip: Oid,
) -> Result<Vec<ListedCommit>, Error> {
    client.get_json(&format!("/repos/{repository}/commits?sha={tip}&per_page=100")).await
}

/// Fails unless the tip is `expected_tip`. A REST update has no such precondition: it accepts any
/// fast-forward, and so would restore the commits that a concurrent force-push has removed.
pub(crate) async fn fast_forward_branch(
    client: &Client,
    repository: &str,
    name: &str,
    expected_tip: Oid,
    new_tip: Oid,
) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Repository {
        node_id: String,
    }
    const MUTATION: &str =
        "mutation($input: UpdateRefsInput!) { updateRefs(input: $input) { clientMutationId } }";
    let Repository { node_id } = client.get_json(&format!("/repos/{repository}")).await?;
    let update = json!({
        "name": format!("refs/heads/{name}"),
        "beforeOid": expected_tip.to_string(),
        "afterOid": new_tip.to_string(),
        "force": false,
    });
    let variables = json!({"input": {"repositoryId": node_id, "refUpdates": [update]}});
    client.send_graphql::<IgnoredAny>(MUTATION, variables, "/updateRefs").await.map(drop)
}
