//! Headless Chromium, driven through chromedriver's WebDriver.

use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use super::http::{ChildProcess, build_request, send_request};

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1000,950",
];

pub struct Browser {
    url: String,
    _driver: ChildProcess,
}

impl Browser {
    /// `None` if chromedriver is missing after provisioning.
    pub fn start_session() -> Option<Self> {
        crate::support::provision_resource("chromium");
        Command::new("chromedriver").arg("--version").output().ok()?;
        let mut driver = ChildProcess::spawn_command(
            Command::new("chromedriver").arg("--port=0").stderr(Stdio::null()),
        );
        let port = driver.read_line_after("successfully on port ");
        let url = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let mut browser = Self { url, _driver: driver };
        // SAFETY: it has no arguments and cannot fail.
        let is_root = unsafe { libc::geteuid() } == 0;
        // Chromium does not start as root with its sandbox.
        let flags = Vec::from_iter(FLAGS.iter().chain(is_root.then_some(&"--no-sandbox")));
        let capabilities =
            json!({"goog:chromeOptions": {"args": flags}, "timeouts": {"implicit": 30_000}});
        let session = browser.post_json("", json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        Some(browser)
    }

    pub fn open_url(&self, url: &str) {
        self.post_json("/url", json!({"url": url}));
    }

    pub fn click_element(&self, selector: &str) {
        self.post_json(&format!("{}/click", self.find_element(selector)), json!({}));
    }

    pub fn get_text(&self, selector: &str) -> String {
        self.get_string(&format!("{}/text", self.find_element(selector)))
    }

    pub fn get_href(&self, selector: &str) -> String {
        self.get_string(&format!("{}/property/href", self.find_element(selector)))
    }

    /// Saves a screenshot in `target/tmp`, for manual inspection.
    pub fn save_screenshot(&self, name: &str) {
        let png = BASE64_STANDARD.decode(self.get_string("/screenshot")).unwrap();
        std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), png).unwrap();
    }

    /// Waits for the element, and returns its WebDriver route.
    fn find_element(&self, selector: &str) -> String {
        let element =
            self.post_json("/element", json!({"using": "css selector", "value": selector}));
        let id = element.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", id.as_str().unwrap())
    }

    fn get_string(&self, route: &str) -> String {
        self.send_command(Method::GET, route, String::new()).as_str().unwrap().to_owned()
    }

    fn post_json(&self, route: &str, body: Value) -> Value {
        self.send_command(Method::POST, route, body.to_string())
    }

    fn send_command(&self, method: Method, route: &str, body: String) -> Value {
        let (status, response) =
            send_request(build_request(method, &format!("{}{route}", self.url)).body(body))
                .unwrap();
        assert_eq!(status, 200, "{route}: {response}");
        serde_json::from_str::<Value>(&response).unwrap()["value"].take()
    }
}

impl Drop for Browser {
    /// Killing only the driver would leave Chromium running.
    fn drop(&mut self) {
        send_request(build_request(Method::DELETE, &self.url)).ok();
    }
}
