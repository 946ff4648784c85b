//! The GitHub App manifest.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use reqwest::Url;
use serde_json::{Map, Value, json};

use hintsmith_system::cache::generate_random_hex;

const MAX_NAME_CHARS: usize = 34;
/// GitHub always sends installation events, and check events to any App that can write checks.
const EVENTS: [&str; 5] = [
    "pull_request",
    "pull_request_review_thread",
    "pull_request_review_comment",
    "issue_comment",
    "push",
];

#[derive(Clone)]
pub struct Manifest {
    pub name: String,
    pub webhook_url: Url,
    pub github_url: Url,
    /// If `None`, the signed-in user owns the App.
    pub organization: Option<String>,
    pub is_public: bool,
    pub is_review_only: bool,
}

pub(super) struct Permission {
    pub name: &'static str,
    pub access: &'static str,
    pub purpose: &'static str,
}

impl Manifest {
    /// App names are globally unique, so GitHub would reject a plain `hintsmith`.
    pub fn generate_default_name(organization: Option<&str>) -> Result<String> {
        let suffix = organization.map_or_else(|| generate_random_hex(3), |name| Ok(name.into()))?;
        Ok(format!("hintsmith-{suffix}").chars().take(MAX_NAME_CHARS).collect())
    }

    /// Rejects the values that GitHub would reject. `webhook_url` defaults to the path `/webhook`.
    pub fn into_validated(mut self) -> Result<Self> {
        let is_login = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        ensure!(
            self.organization.as_deref().is_none_or(is_login),
            "--organization takes the name in the organization's address, such as octo-org"
        );
        ensure!(
            (1..=MAX_NAME_CHARS).contains(&self.name.trim().chars().count()),
            "--name must have 1 to {MAX_NAME_CHARS} characters"
        );
        ensure!(
            self.github_url.path() == "/" && self.github_url.query().is_none(),
            "--github-url takes the server's address with no path, such as https://github.example.com"
        );
        let is_local = |url: &Url| url.host_str().is_some_and(is_loopback);
        ensure!(
            !is_local(&self.webhook_url) || is_local(&self.github_url),
            "GitHub cannot reach {}; give --webhook-url the server's public address",
            self.webhook_url
        );
        if self.webhook_url.path() == "/" {
            self.webhook_url.set_path("/webhook");
        }
        Ok(self)
    }

    pub fn get_server_url(&self) -> String {
        self.github_url.origin().ascii_serialization()
    }

    /// The URL to which the browser posts the manifest.
    pub(super) fn build_form_url(&self, state: &str) -> String {
        let owner = self.organization.as_ref().map(|name| format!("/organizations/{name}"));
        format!(
            "{}{}/settings/apps/new?state={state}",
            self.get_server_url(),
            owner.unwrap_or_default()
        )
    }

    pub(super) fn list_permissions(&self) -> [Permission; 5] {
        let contents = match self.is_review_only {
            true => ("contents", "read", "Fetch the code"),
            false => {
                ("contents", "write", "Fetch the code, push follow-ups, and commit on request")
            }
        };
        [
            ("pull_requests", "write", "Post reviews"),
            ("checks", "write", "Report each review in a check run"),
            contents,
            ("issues", "read", "See commands in comments"),
            ("metadata", "read", "Required of every App"),
        ]
        .map(|(name, access, purpose)| Permission { name, access, purpose })
    }

    pub(super) fn to_json(&self, redirect_url: &str) -> Value {
        let permissions: Map<_, _> = self
            .list_permissions()
            .iter()
            .map(|entry| (entry.name.into(), entry.access.into()))
            .collect();
        let organization = self.organization.as_deref().unwrap_or_default();
        json!({
            "name": self.name.trim(),
            "description": "Suggests checked type annotations on Python pull requests.",
            // The home page is public, so it must not reveal the webhook's address.
            "url": format!("{}/{organization}", self.get_server_url()),
            "hook_attributes": {"url": self.webhook_url.as_str(), "active": true},
            "redirect_url": redirect_url,
            "public": self.is_public,
            "default_permissions": permissions,
            "default_events": EVENTS,
        })
    }
}

pub fn parse_web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an address that starts with https:// or http://")
}

pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.is_loopback())
}
