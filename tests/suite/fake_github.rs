//! A strict, stateful fake GitHub on loopback: repositories, pull requests, and one App.

mod api;
mod auth;
mod branches;
mod checks;
mod contents;
mod deliveries;
mod diff;
mod events;
mod faults;
mod git_data;
mod graphql;
mod issues;
mod openapi;
mod pulls;
mod repository;
mod reviews;
mod transport;
mod user_actions;
mod workflow;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use auth::{APP_ID, CLIENT_ID, get_private_key, get_workflow_token};
pub use deliveries::{WEBHOOK_SECRET, compute_signature};
pub use events::Event;
pub use faults::Fault;
pub use openapi::get_example_events;
pub use pulls::PullId;

/// The repository that `GitHub::serve` makes, its installation, and its pull request.
pub const REPOSITORY: &str = "example/project";
pub const INSTALLATION: u64 = 70;
pub const FIRST: PullId = PullId { repository: 9_000_000_000, number: 1 };

pub struct GitHub {
    pub url: String,
    state: Arc<Mutex<State>>,
    pub http: reqwest::Client,
    runtime: Runtime,
}

#[derive(Default)]
pub struct State {
    pub repositories: BTreeMap<u64, repository::Repository>,
    /// The permissions of each installation that is not uninstalled.
    pub installations: BTreeMap<u64, Value>,
    /// Whether the workflow's token may write, and who it acts as.
    pub can_write: bool,
    pub user: Value,
    /// The setting "Allow GitHub Actions to create and approve pull requests".
    pub actions_may_create_pulls: bool,
    pub tokens: auth::Tokens,
    pub hook: deliveries::Webhook,
    pub faults: Vec<Fault>,
    random_faults: Option<faults::RandomFaults>,
    blocked_routes: Vec<faults::BlockedRoute>,
    /// Release assets by `tag/name`.
    pub assets: Vec<(String, Vec<u8>)>,
    /// Each API request, as `METHOD path`.
    pub requests: Vec<String>,
    pub anonymous_git_request_count: usize,
    /// The size of each pack that git served.
    pub pack_sizes: Vec<usize>,
    /// The client's API violations. Any that remains at drop fails the test.
    pub violations: Vec<String>,
}

struct Request {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

impl Request {
    fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn parse_query(&self) -> Vec<(String, String)> {
        serde_urlencoded::from_str(self.uri.query().unwrap_or("")).unwrap()
    }

    fn get_parameter(&self, name: &str) -> Option<String> {
        self.parse_query().into_iter().find(|pair| pair.0 == name).map(|pair| pair.1)
    }

    fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl GitHub {
    /// With no repository yet.
    pub fn new() -> Self {
        // Before any client can time out waiting for the download.
        crate::support::provision_resource("github-api");
        let state = Arc::new(Mutex::new(State {
            can_write: true,
            user: json!({"login": "github-actions[bot]", "type": "Bot"}),
            actions_may_create_pulls: true,
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let handler = move |method, uri, headers, body| async move {
            let request = Request { method, uri, headers, body };
            faults::wait_while_blocked(&shared, &request).await;
            tokio::task::spawn_blocking(move || handle_request(&shared, &request)).await.unwrap()
        };
        let router = axum::Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, router).await });
        let http = crate::support::build_http_client();
        let github = Self { url, state, http, runtime };
        github.start_redelivery_task();
        github
    }

    pub fn lock_state(&self) -> MutexGuard<'_, State> {
        lock_state(&self.state)
    }

    /// `Send`, as a server that spawns these futures needs it.
    pub fn block_on<T>(&self, future: impl Future<Output = T> + Send) -> T {
        self.runtime.block_on(future)
    }

    /// The prefix of Enterprise Server, which is the harder case for a client.
    pub fn get_api_url(&self) -> String {
        format!("{}{}", self.url, api::PREFIX)
    }

    pub fn list_reviews(&self, id: PullId) -> Vec<Value> {
        self.lock_state().get_pull(id).reviews.clone()
    }

    pub fn list_comments(&self, id: PullId) -> Vec<Value> {
        self.lock_state().get_pull(id).comments.clone()
    }

    /// The numbers of reviews and of comments, on all pull requests.
    pub fn count_posts(&self) -> (usize, usize) {
        let state = self.lock_state();
        let pulls = state.repositories.values().flat_map(|repository| &repository.pulls);
        pulls.fold((0, 0), |sum, pull| (sum.0 + pull.reviews.len(), sum.1 + pull.comments.len()))
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.lock_state().violations, [""; 0]);
            assert!(!self.state.is_poisoned(), "the fake GitHub panicked");
        }
    }
}

/// Ignores poisoning, so that panics in request handlers do not hide the failed assertion.
fn lock_state(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn handle_request(state: &Mutex<State>, request: &Request) -> Response {
    let path = request.uri.path();
    if let Some(path) = path.strip_prefix(api::PREFIX) {
        api::handle_api_request(state, request, path)
    } else if path == graphql::PATH {
        api::handle_api_request(state, request, path)
    } else if let Some((repository, service)) = path[1..].split_once(".git/") {
        transport::handle_git_request(state, request, repository, service)
    } else {
        let name = path.strip_prefix(&format!("/{REPOSITORY}/releases/download/"));
        let state = lock_state(state);
        let asset = state.assets.iter().find(|asset| Some(asset.0.as_str()) == name);
        asset.map(|asset| asset.1.clone()).ok_or(StatusCode::NOT_FOUND).into_response()
    }
}

/// Ids exceed 32 bits, as GitHub's do.
fn generate_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT_ID: AtomicU64 = AtomicU64::new(5_000_000_000);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn format_timestamp(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).unwrap().to_string()
}
