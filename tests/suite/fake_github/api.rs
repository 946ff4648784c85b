//! REST: routing, permissions and pagination.

use std::sync::Mutex;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::auth::{Caller, build_app_json};
use super::repository::Repository;
use super::{Request, State, graphql, lock_state, openapi};

pub(super) const PREFIX: &str = "/api/v3";
pub(super) const NOT_ACCESSIBLE: &str = "Resource not accessible by integration";

pub(super) type ApiResult<T = Response> = Result<T, ApiError>;

pub(super) struct ApiError {
    status: u16,
    body: Value,
    /// Set if a correct client never gets this error.
    violation: Option<String>,
}

impl ApiError {
    pub fn new(status: u16, message: &str) -> Self {
        Self { status, body: json!({"message": message}), violation: None }
    }

    pub fn new_not_found() -> Self {
        Self::new(404, "Not Found")
    }

    /// A 422 with details, which are strings for some operations and objects for others.
    pub fn new_invalid(message: &str, error: Value) -> Self {
        Self { status: 422, body: json!({"message": message, "errors": [error]}), violation: None }
    }

    pub fn with_violation(self, reason: &str) -> Self {
        Self { violation: Some(reason.to_owned()), ..self }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        build_response(self.status, self.body)
    }
}

/// A rule that only a faulty client breaks.
pub(super) fn enforce_rule(is_satisfied: bool, rule: &str) -> ApiResult<()> {
    let create_error =
        || ApiError::new_invalid("Unprocessable Entity", rule.into()).with_violation(rule);
    is_satisfied.then_some(()).ok_or_else(create_error)
}

pub(super) fn build_response(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

pub(super) fn handle_api_request(state: &Mutex<State>, request: &Request, path: &str) -> Response {
    let validation = match request.uri.path() {
        graphql::PATH => Ok(()),
        _ => openapi::validate_request(request, path),
    };
    let mut state = lock_state(state);
    state.requests.push(format!("{} {path}", request.method));
    let caller = validation.or_else(|rule| enforce_rule(false, &rule)).and_then(|()| {
        if request.get_header("user-agent").is_empty() {
            return Err(ApiError::new(
                403,
                "Please make sure your request has a User-Agent header",
            ));
        }
        state.authenticate_caller(
            request.get_header("authorization").strip_prefix("Bearer ").unwrap_or(""),
        )
    });
    let fault = caller.is_ok().then(|| state.take_fault(request)).flatten();
    if let Some(fault) = fault.as_ref().filter(|fault| !fault.is_applied) {
        return fault.to_response();
    }
    let result = caller.and_then(|caller| state.route_request(request, path, &caller));
    if let Err(ApiError { violation: Some(violation), .. }) = &result {
        state.violations.push(format!("{} {path}: {violation}", request.method));
    }
    fault.map_or_else(|| result.into_response(), |fault| fault.to_response())
}

impl State {
    fn route_request(&mut self, request: &Request, path: &str, caller: &Caller) -> ApiResult {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let route: Vec<_> = path.split('/').skip(1).collect();
        let grant = match (caller, request.method.as_str(), &route[..]) {
            (Caller::App, "GET", ["app"]) => return Ok(build_response(200, build_app_json())),
            (Caller::App, "POST", ["app", "installations", id, "access_tokens"]) => {
                return self.create_token(parse_number(id)?, &request.parse_json());
            }
            (Caller::App, "GET", ["app", "hook", "deliveries"]) => {
                return self.hook.list_deliveries(request);
            }
            (Caller::App, "POST", ["app", "hook", "deliveries", id, "attempts"]) => {
                return self.hook.redeliver_event(parse_number(id)?);
            }
            (Caller::App, ..) | (_, _, ["app", ..]) => {
                return Err(
                    ApiError::new(401, "Bad credentials").with_violation("wrong kind of token")
                );
            }
            (Caller::Token(grant), ..) => grant,
        };
        let (name, route) = match &route[..] {
            ["user"] if grant.user["type"] == "Bot" => {
                return Err(ApiError::new(403, NOT_ACCESSIBLE));
            }
            ["user"] => return Ok(build_response(200, grant.user.clone())),
            ["api", "graphql"] => return self.route_graphql(&request.parse_json(), grant),
            ["repos", owner, name, route @ ..] => (format!("{owner}/{name}"), route),
            _ => return Err(ApiError::new_not_found()),
        };
        let is_write = request.method != "GET";
        let is_creation_disabled = grant.is_workflow && !self.actions_may_create_pulls;
        let repository = self.find_accessible_repository(&name, grant)?;
        if !grant.has_permission(get_required_permission(route), is_write) {
            return Err(ApiError::new(403, NOT_ACCESSIBLE));
        }
        if is_write && repository.is_archived {
            return Err(ApiError::new(403, "Repository was archived so is read-only."));
        }
        if is_creation_disabled && is_write && route == ["pulls"] {
            let message = "GitHub Actions is not permitted to create or approve pull requests.";
            return Err(ApiError::new(403, message));
        }
        repository.route_request(request, route, &grant.user)
    }
}

fn get_required_permission(route: &[&str]) -> &'static str {
    match route {
        ["pulls" | "issues", ..] => "pull_requests",
        ["check-runs", ..] | ["commits", .., "check-runs"] => "checks",
        [] | ["collaborators" | "rules", ..] => "metadata",
        _ => "contents",
    }
}

impl Repository {
    fn route_request(
        &mut self,
        request: &Request,
        route_request: &[&str],
        user: &Value,
    ) -> ApiResult {
        let body = &request.parse_json();
        match (request.method.as_str(), route_request) {
            ("GET", []) => Ok(build_response(200, self.to_json())),
            ("GET", ["pulls"]) => Ok(paginate_items(request, &self.list_pulls(request)?)),
            ("POST", ["pulls"]) => self.create_pull(body, user),
            (method, [kind @ ("pulls" | "issues"), pull, route @ ..]) => {
                let pull = parse_number(pull)?;
                let pull_request = self.pulls.iter().find(|candidate| candidate.number == pull);
                let pull_request = pull_request.ok_or_else(ApiError::new_not_found)?;
                match (method, *kind, route) {
                    ("GET", "pulls", []) => Ok(build_response(200, self.read_pull(pull))),
                    ("PATCH", "pulls", []) => self.update_pull(pull, body),
                    ("GET", "pulls", ["files"]) => {
                        Ok(paginate_items(request, &self.list_files_json(pull)))
                    }
                    ("GET", "pulls", ["commits"]) => {
                        Ok(paginate_items(request, &self.list_commits(pull)))
                    }
                    ("GET", "pulls", ["reviews"]) => {
                        Ok(paginate_items(request, &pull_request.reviews))
                    }
                    ("GET", "pulls", ["comments"]) => {
                        Ok(paginate_items(request, &pull_request.comments))
                    }
                    ("POST", "pulls", ["reviews"]) => self.create_review(pull, body, user),
                    ("GET", "issues", ["comments"]) => {
                        Ok(paginate_items(request, &pull_request.conversation))
                    }
                    ("POST", "issues", ["comments"]) => self.create_comment(pull, body, user),
                    _ => Err(create_unimplemented_error()),
                }
            }
            ("GET", ["collaborators", login, "permission"]) => Ok(self.get_permission(login)),
            ("GET", ["contents", path @ ..]) => self.get_contents(request, &path.join("/")),
            ("POST", ["check-runs"]) => self.create_check_run(body),
            ("PATCH", ["check-runs", id]) => self.update_check_run(parse_number(id)?, body),
            ("GET", ["commits", name @ .., "check-runs"]) => {
                self.list_check_runs(request, &name.join("/"))
            }
            ("GET", ["branches", name @ ..]) => self.get_branch_status(&name.join("/")),
            ("GET", ["rules", "branches", name @ ..]) => {
                Ok(paginate_items(request, &self.list_branch_rules(&name.join("/"))))
            }
            ("GET", ["commits"]) => Ok(paginate_items(request, &self.list_history(request)?)),
            ("GET", ["commits", name @ ..]) => self.get_commit(&name.join("/")),
            ("GET", ["compare", range @ ..]) => self.compare_commits(&range.join("/")),
            (method, ["git", route @ ..]) => self.route_git_request(method, route, body, user),
            _ => Err(create_unimplemented_error()),
        }
    }
}

pub(super) fn create_unimplemented_error() -> ApiError {
    ApiError::new_not_found().with_violation("the fake GitHub does not implement this operation")
}

fn parse_number(text: &str) -> ApiResult<u64> {
    text.parse().map_err(|_| ApiError::new_not_found())
}

pub(super) fn get_page_size(request: &Request) -> usize {
    request.get_parameter("per_page").map_or(30, |size| size.parse().unwrap()).min(100)
}

/// The header that leads to the same list, with one parameter changed.
pub(super) fn build_next_link(
    request: &Request,
    name: &str,
    value: String,
) -> (&'static str, String) {
    let mut query = request.parse_query();
    query.retain(|pair| pair.0 != name);
    query.push((name.to_owned(), value));
    let (host, path) = (request.get_header("host"), request.uri.path());
    let query = serde_urlencoded::to_string(query).unwrap();
    ("link", format!(r#"<http://{host}{path}?{query}>; rel="next""#))
}

fn paginate_items(request: &Request, items: &[Value]) -> Response {
    paginate_wrapped(request, items, |items| items)
}

pub(super) fn paginate_wrapped(
    request: &Request,
    items: &[Value],
    wrap_items: impl Fn(Value) -> Value,
) -> Response {
    let size = get_page_size(request);
    let page: usize = request.get_parameter("page").map_or(1, |page| page.parse().unwrap());
    let next = (page * size < items.len())
        .then(|| build_next_link(request, "page", (page + 1).to_string()));
    let items = items.iter().skip((page - 1) * size).take(size).cloned().collect();
    (AppendHeaders(next), Json(wrap_items(items))).into_response()
}
