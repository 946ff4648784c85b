//! GraphQL: the mutation `updateRefs` and the query `reviewThreads`.

use git2::Oid;
use serde_json::{Value, json};

use super::State;
use super::api::{
    ApiResult, NOT_ACCESSIBLE, build_response, create_unimplemented_error, enforce_rule,
};
use super::auth::Grant;
use super::repository::Repository;

/// On Enterprise Server, it is outside the REST prefix.
pub(super) const PATH: &str = "/api/graphql";
/// Less than a client requests, so that two threads need pagination.
const THREAD_PAGE_SIZE: usize = 1;

impl State {
    /// A failed operation has status 200 and `errors`.
    pub(super) fn route_graphql(&mut self, body: &Value, grant: &Grant) -> ApiResult {
        let (query, variables) = (body["query"].as_str().unwrap(), &body["variables"]);
        let repository = self.get_repository(grant.repository);
        let response = if query.contains("updateRefs(") {
            let input = &variables["input"];
            enforce_rule(input["repositoryId"] == repository.to_json()["node_id"], "unknown node")?;
            match grant.has_permission("contents", true) {
                true => repository.update_refs(&input["refUpdates"])?,
                false => build_error("FORBIDDEN", NOT_ACCESSIBLE),
            }
        } else if query.contains("reviewThreads(") {
            let name = ["owner", "name"].map(|key| variables[key].as_str().unwrap()).join("/");
            enforce_rule(name == repository.name, "unknown repository")?;
            repository.list_threads(variables)
        } else {
            return Err(create_unimplemented_error());
        };
        Ok(build_response(200, response))
    }
}

impl Repository {
    fn update_refs(&mut self, updates: &Value) -> ApiResult<Value> {
        let [update] = &updates.as_array().unwrap()[..] else {
            return Err(create_unimplemented_error());
        };
        let branch = update["name"].as_str().unwrap().strip_prefix("refs/heads/");
        enforce_rule(branch.is_some(), "the ref name must be fully qualified")?;
        let branch = branch.unwrap();
        let parse_id = |key: &str| update[key].as_str().map(|id| id.parse::<Oid>().unwrap());
        let (tip, new_tip) = (self.get_branch(branch), parse_id("afterOid").unwrap());
        // Without `beforeOid`, the mutation even recreates a deleted branch.
        let is_stale = parse_id("beforeOid").is_some_and(|expected| Some(expected) != tip);
        let is_fast_forward = tip.is_none_or(|tip| self.has_ancestor(new_tip, tip));
        if is_stale
            || !(is_fast_forward || update["force"] == true)
            || self.rejects_direct_update(branch, new_tip)
        {
            // The message is undocumented, so a client must not depend on it.
            return Ok(build_error("UNPROCESSABLE", "The ref update failed"));
        }
        self.set_branch(branch, new_tip);
        Ok(json!({"data": {"updateRefs": {"clientMutationId": null}}}))
    }

    fn list_threads(&self, variables: &Value) -> Value {
        let comments = &self.pulls[variables["number"].as_u64().unwrap() as usize - 1].comments;
        let start = variables["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let end = start + THREAD_PAGE_SIZE;
        let nodes = comments.iter().take(end).skip(start).map(|comment| {
            let is_resolved = self.resolved_threads.contains(&comment["id"]);
            json!({"isResolved": is_resolved, "comments": {"nodes": [{"body": comment["body"]}]}})
        });
        let threads = json!({
            "pageInfo": {"hasNextPage": end < comments.len(), "endCursor": end.to_string()},
            "nodes": nodes.collect::<Value>(),
        });
        json!({"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}})
    }
}

fn build_error(error_type: &str, message: &str) -> Value {
    json!({"data": null, "errors": [{"type": error_type, "message": message}]})
}
