//! Branches: their protection, ruleset rules and history.

use serde_json::{Value, json};

use super::Request;
use super::api::{ApiError, ApiResult, build_response};
use super::repository::Repository;

impl Repository {
    /// A ruleset sets `protected`, but not `protection.enabled`.
    pub(super) fn get_branch_status(&self, name: &str) -> ApiResult {
        let tip = self.get_branch(name).ok_or_else(|| ApiError::new(404, "Branch not found"))?;
        let has_protection_rule = self.protected_branches.contains(&name);
        let branch = json!({
            "name": name,
            "commit": {"sha": tip.to_string()},
            "protected": has_protection_rule || !self.list_branch_rules(name).is_empty(),
            "protection": {"enabled": has_protection_rule},
        });
        Ok(build_response(200, branch))
    }

    pub(super) fn list_branch_rules(&self, name: &str) -> Vec<Value> {
        let rules = self.branch_rules.iter().filter(|(branch, _)| *branch == name);
        rules.map(|(_, rule_type)| json!({"type": rule_type})).collect()
    }

    /// Whether the branch rejects a fast-forward to a commit that is in no pull request.
    pub(super) fn rejects_direct_update(&self, name: &str, commit: git2::Oid) -> bool {
        let has_rule =
            |rule_type| self.list_branch_rules(name).contains(&json!({"type": rule_type}));
        self.protected_branches.contains(&name)
            || has_rule("pull_request")
            || has_rule("update")
            || (has_rule("required_signatures") && !self.signed.contains_key(&commit))
    }

    /// The newest first.
    pub(super) fn list_history(&self, request: &Request) -> ApiResult<Vec<Value>> {
        let name = request.get_parameter("sha").unwrap_or("main".into());
        let mut walk = self.git.revwalk()?;
        walk.push(self.resolve_commit(&name).ok_or_else(ApiError::new_not_found)?)?;
        let build_item =
            |id: git2::Oid| json!({"sha": id.to_string(), "commit": self.build_commit_json(id)});
        Ok(walk.map(|id| build_item(id.unwrap())).collect())
    }
}
