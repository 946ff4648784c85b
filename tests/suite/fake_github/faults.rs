//! Failures and delays, planned or random.

use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use tokio::sync::watch;

use super::api::ApiError;
use super::{GitHub, Request, State, lock_state};
use crate::support::wait_until;

/// Replaces the response to the next request that matches `method` and `path_suffix`.
#[derive(Clone, Default)]
pub struct Fault {
    pub method: Method,
    pub path_suffix: &'static str,
    pub status: u16,
    pub message: &'static str,
    /// Sent as it is, instead of an error with `message`.
    pub body: Option<&'static str>,
    pub headers: Vec<(&'static str, String)>,
    /// Whether the request takes effect despite the error response.
    pub is_applied: bool,
}

impl Fault {
    pub(super) fn to_response(&self) -> Response {
        let headers = AppendHeaders(self.headers.clone());
        match self.body {
            Some(body) => {
                (StatusCode::from_u16(self.status).unwrap(), headers, body).into_response()
            }
            None => (headers, ApiError::new(self.status, self.message)).into_response(),
        }
    }
}

pub(super) struct RandomFaults {
    random: fastrand::Rng,
    probability: f64,
    count: usize,
}

impl State {
    /// From now on, each request gets a 502 or a rate limit with this `probability`.
    pub fn enable_random_faults(&mut self, probability: f64, seed: u64) {
        let random = fastrand::Rng::with_seed(seed);
        self.random_faults = Some(RandomFaults { random, probability, count: 0 });
    }

    pub fn count_random_faults(&self) -> usize {
        self.random_faults.as_ref().map_or(0, |faults| faults.count)
    }

    pub(super) fn take_fault(&mut self, request: &Request) -> Option<Fault> {
        let planned = self
            .faults
            .iter()
            .position(|fault| request.matches_route(&fault.method, fault.path_suffix));
        if let Some(index) = planned {
            return Some(self.faults.remove(index));
        }
        let faults = self.random_faults.as_mut()?;
        if faults.random.f64() >= faults.probability {
            return None;
        }
        faults.count += 1;
        let create_rate_limit = |status| Fault {
            status,
            message: "You have exceeded a secondary rate limit.",
            headers: vec![("retry-after", "1".into())],
            ..Fault::default()
        };
        Some(match faults.random.u8(0..4) {
            0 => create_rate_limit(403),
            1 => create_rate_limit(429),
            kind => Fault { status: 502, is_applied: kind == 2, ..Fault::default() },
        })
    }
}

impl Request {
    fn matches_route(&self, method: &Method, path_suffix: &str) -> bool {
        self.method == method && self.uri.path().ends_with(path_suffix)
    }
}

pub(super) struct BlockedRoute {
    method: Method,
    path_suffix: String,
    body_fragment: &'static str,
    release: watch::Receiver<()>,
}

/// Blocks one request, before it takes effect, until this is dropped.
pub struct RequestBlocker {
    state: Arc<Mutex<State>>,
    release: watch::Sender<()>,
}

impl GitHub {
    /// Blocks the next matching request.
    pub fn block_request(&self, method: Method, path_suffix: &str) -> RequestBlocker {
        self.block_request_with_body(method, path_suffix, "")
    }

    /// Blocks the next matching request whose body contains `body_fragment`.
    pub fn block_request_with_body(
        &self,
        method: Method,
        path_suffix: &str,
        body_fragment: &'static str,
    ) -> RequestBlocker {
        let (sender, release) = watch::channel(());
        self.lock_state().blocked_routes.push(BlockedRoute {
            method,
            path_suffix: path_suffix.to_owned(),
            body_fragment,
            release,
        });
        RequestBlocker { state: Arc::clone(&self.state), release: sender }
    }
}

impl RequestBlocker {
    #[track_caller]
    pub fn wait_until_reached(&self) {
        let receiver = self.release.subscribe();
        wait_until("the held request", || {
            !lock_state(&self.state)
                .blocked_routes
                .iter()
                .any(|route| route.release.same_channel(&receiver))
        });
    }
}

pub(super) async fn wait_while_blocked(state: &Mutex<State>, request: &Request) {
    let route = {
        let routes = &mut lock_state(state).blocked_routes;
        let index = routes.iter().position(|route| {
            request.matches_route(&route.method, &route.path_suffix)
                && String::from_utf8_lossy(&request.body).contains(route.body_fragment)
        });
        index.map(|index| routes.remove(index))
    };
    if let Some(mut route) = route {
        // Nothing is ever sent: this returns when the `RequestBlocker` is dropped.
        route.release.changed().await.ok();
    }
}
