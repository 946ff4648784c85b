//! The Git Data API: blobs, trees, commits and refs.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, Signature};
use serde_json::{Value, json};

use super::api::{ApiError, ApiResult, build_response, create_unimplemented_error, enforce_rule};
use super::format_timestamp;
use super::repository::Repository;

impl From<git2::Error> for ApiError {
    fn from(error: git2::Error) -> Self {
        Self::new(422, error.message()).with_violation(error.message())
    }
}

fn parse_object_id(sha: &Value) -> ApiResult<Oid> {
    let sha = sha.as_str().unwrap_or("");
    enforce_rule(sha.len() == 40, "The sha parameter must be exactly 40 characters")?;
    Ok(sha.parse()?)
}

impl Repository {
    pub(super) fn route_git_request(
        &mut self,
        method: &str,
        route: &[&str],
        body: &Value,
        user: &Value,
    ) -> ApiResult {
        let name = format!("refs/{}", route[1..].join("/"));
        match (method, route) {
            ("POST", ["blobs"]) => self.create_blob(body),
            ("POST", ["trees"]) => self.create_tree(body),
            ("POST", ["commits"]) => self.create_commit(body, user),
            ("GET", ["commits", sha]) => Ok(build_response(
                200,
                self.build_commit_json(
                    self.resolve_commit(sha).ok_or_else(ApiError::new_not_found)?,
                ),
            )),
            ("GET", ["ref", ..]) => {
                let id = self.git.refname_to_id(&name).map_err(|_| ApiError::new_not_found())?;
                Ok(build_response(200, build_ref_json(&name, id)))
            }
            ("POST", ["refs"]) => self.create_ref(body),
            ("PATCH", ["refs", ..]) => self.update_ref(&name, body),
            ("DELETE", ["refs", ..]) => self.delete_ref(&name),
            _ => Err(create_unimplemented_error()),
        }
    }

    fn create_blob(&self, body: &Value) -> ApiResult {
        let content = body["content"].as_str().unwrap();
        let bytes = match body["encoding"].as_str().unwrap_or("utf-8") {
            "utf-8" => Some(content.as_bytes().to_vec()),
            "base64" => BASE64_STANDARD.decode(content).ok(),
            _ => None,
        };
        enforce_rule(bytes.is_some(), "the content must be utf-8 or base64")?;
        Ok(build_response(201, json!({"sha": self.git.blob(&bytes.unwrap())?.to_string()})))
    }

    /// Without `base_tree`, every file that is not listed is gone.
    fn create_tree(&self, body: &Value) -> ApiResult {
        let base = match body.get("base_tree") {
            Some(sha) => self.git.find_object(parse_object_id(sha)?, None)?.peel_to_tree()?,
            None => self.create_empty_tree(),
        };
        let mut update = TreeUpdateBuilder::new();
        for entry in body["tree"].as_array().unwrap() {
            enforce_rule(entry["path"].is_string(), "Must supply a path")?;
            enforce_rule(entry["mode"].is_string(), "Must supply a valid tree.mode")?;
            let (sha, content) = (entry.get("sha"), entry["content"].as_str());
            enforce_rule(
                sha.is_some() != content.is_some(),
                "Must supply tree.sha or tree.content",
            )?;
            let path = entry["path"].as_str().unwrap();
            let mode = match entry["mode"].as_str().unwrap() {
                "100755" => FileMode::BlobExecutable,
                "120000" => FileMode::Link,
                "040000" => FileMode::Tree,
                "160000" => FileMode::Commit,
                _ => FileMode::Blob,
            };
            match (sha, content) {
                (_, Some(text)) => update.upsert(path, self.git.blob(text.as_bytes())?, mode)?,
                (Some(Value::Null), _) => update.remove(path)?,
                _ => update.upsert(path, parse_object_id(&entry["sha"])?, mode)?,
            };
        }
        Ok(build_response(
            201,
            json!({"sha": update.create_updated(&self.git, &base)?.to_string()}),
        ))
    }

    fn create_commit(&mut self, body: &Value, user: &Value) -> ApiResult {
        let parents = body["parents"].as_array().into_iter().flatten().map(parse_object_id);
        let parents = parents.collect::<ApiResult<Vec<_>>>()?;
        let login = user["login"].as_str().unwrap();
        let email = format!("{login}@users.noreply.github.com");
        let author = Signature::now(
            body["author"]["name"].as_str().unwrap_or(login),
            body["author"]["email"].as_str().unwrap_or(&email),
        )?;
        let (message, tree) = (body["message"].as_str().unwrap(), parse_object_id(&body["tree"])?);
        let id = self.write_commit(&author, message, tree, &parents)?;
        if ["author", "committer", "signature"].iter().all(|field| body.get(field).is_none()) {
            self.signed.insert(id, user.clone());
        }
        Ok(build_response(201, self.build_commit_json(id)))
    }

    pub(super) fn build_commit_json(&self, id: Oid) -> Value {
        let commit = self.git.find_commit(id).unwrap();
        let build_author_json = |signature: Signature| {
            let date = format_timestamp(signature.when().seconds());
            json!({"name": signature.name().unwrap(), "email": signature.email().unwrap(), "date": date})
        };
        let parents: Value = commit.parent_ids().map(|id| json!({"sha": id.to_string()})).collect();
        let is_signed = self.signed.contains_key(&id);
        json!({
            "sha": id.to_string(),
            "message": commit.message().unwrap(),
            "tree": {"sha": commit.tree_id().to_string()},
            "parents": parents,
            "author": build_author_json(commit.author()),
            "committer": build_author_json(commit.committer()),
            "verification": {
                "verified": is_signed, "reason": if is_signed { "valid" } else { "unsigned" },
            },
        })
    }

    /// `author` is null for an address that belongs to no account.
    pub(super) fn get_commit(&self, name: &str) -> ApiResult {
        let id = self
            .resolve_commit(name)
            .ok_or_else(|| ApiError::new(422, "No commit found for SHA"))?;
        let commit = self.build_commit_json(id);
        let (sha, parents, author) = (&commit["sha"], &commit["parents"], self.signed.get(&id));
        Ok(build_response(
            200,
            json!({"sha": sha, "commit": commit, "parents": parents, "author": author}),
        ))
    }

    fn create_ref(&mut self, body: &Value) -> ApiResult {
        let name = body["ref"].as_str().unwrap();
        let branch = parse_branch_name(name)?;
        if self.get_branch(branch).is_some() {
            return Err(ApiError::new(422, "Reference already exists"));
        }
        let id = self.git.find_commit(parse_object_id(&body["sha"])?)?.id();
        // A branch name cannot also be a directory of branches.
        let created = self.git.reference(name, id, false, "").map(drop);
        created.map_err(|_| ApiError::new(422, "Reference update failed"))?;
        Ok(build_response(201, build_ref_json(name, id)))
    }

    fn find_existing_branch<'a>(&self, name: &'a str) -> ApiResult<(&'a str, Oid)> {
        let branch = parse_branch_name(name)?;
        let id = self
            .get_branch(branch)
            .ok_or_else(|| ApiError::new(422, "Reference does not exist"))?;
        Ok((branch, id))
    }

    fn update_ref(&mut self, name: &str, body: &Value) -> ApiResult {
        let (branch, old) = self.find_existing_branch(name)?;
        let new = self.git.find_commit(parse_object_id(&body["sha"])?)?.id();
        if body["force"] != true && !self.has_ancestor(new, old) {
            return Err(ApiError::new(422, "Update is not a fast forward"));
        }
        self.set_branch(branch, new);
        Ok(build_response(200, build_ref_json(name, new)))
    }

    /// Closes pull requests from or to the branch. If it was merged, those to it are retargeted.
    fn delete_ref(&mut self, name: &str) -> ApiResult {
        let (branch, _) = self.find_existing_branch(name)?;
        enforce_rule(branch != "main", "Cannot delete the default branch")?;
        self.git.find_reference(name)?.delete()?;
        let merged = self.pulls.iter().rfind(|pull| pull.is_merged && pull.is_from(branch));
        let target = merged.map(|pull| pull.base_branch.clone());
        for pull in self.pulls.iter_mut().filter(|pull| pull.is_open) {
            match &target {
                Some(target) if pull.base_branch == branch => pull.base_branch.clone_from(target),
                _ if pull.base_branch == branch || pull.is_from(branch) => pull.is_open = false,
                _ => continue,
            }
            pull.bump_updated_at();
        }
        Ok(StatusCode::NO_CONTENT.into_response())
    }
}

fn parse_branch_name(name: &str) -> ApiResult<&str> {
    let is_branch = name.starts_with("refs/heads/") && git2::Reference::is_valid_name(name);
    enforce_rule(is_branch, "the ref is not a valid name of a branch")?;
    Ok(&name["refs/heads/".len()..])
}

fn build_ref_json(name: &str, id: Oid) -> Value {
    json!({"ref": name, "object": {"type": "commit", "sha": id.to_string()}})
}
