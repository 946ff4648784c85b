//! git's smart HTTP protocol on reqwest, as a transport for libgit2, which is built without TLS.

use std::cell::RefCell;
use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::{panic, thread};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use git2::transport::{self, Service, SmartSubtransport, SmartSubtransportStream, Transport};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Response, Url};
use tokio::runtime::Runtime;

use super::client::{DEFAULT_RATE_LIMIT_WAIT, MAX_REDIRECTS, TIMEOUT, get_header, is_parse_error};
use super::error::Error;
use super::token::Token;

const SCHEME: &str = "hintsmith";
/// Some servers speak the smart protocol only to an agent that starts with `git/`.
const GIT_USER_AGENT: &str = concat!("git/2.0 (hintsmith ", env!("CARGO_PKG_VERSION"), ")");

thread_local! {
    /// libgit2 passes a transport's factory nothing but the remote.
    static SESSION: RefCell<Option<SharedSession>> = const { RefCell::new(None) };
}

static REGISTRATION: LazyLock<Result<(), git2::Error>> = LazyLock::new(|| {
    // SAFETY: every transport of this process is created after this initialization.
    unsafe {
        transport::register(SCHEME, |remote| {
            let session = SESSION.with_borrow(Clone::clone);
            Transport::smart(remote, true, session.expect("run_with_remote sets the session"))
        })
    }
});

/// Calls `fetch` with a remote URL through which libgit2 reaches `url`. An HTTP failure replaces
/// the error of `fetch`, in which libgit2 keeps only a message.
pub(super) fn run_with_remote(
    url: &str,
    token: &Token,
    fetch: impl FnOnce(&str) -> Result<()> + Send,
) -> Result<()> {
    REGISTRATION.as_ref().map_err(|error| anyhow!("cannot register a git transport: {error}"))?;
    let run_session = || {
        let session = SharedSession(Arc::new(Mutex::new(Session::new(url, token)?)));
        SESSION.set(Some(session.clone()));
        let result = fetch(&format!("{SCHEME}://remote"));
        SESSION.take();
        result.map_err(|error| session.lock_session().error.take().unwrap_or(error))
    };
    // The calling thread may be in a tokio runtime, where it cannot block on another.
    let result = thread::scope(|scope| scope.spawn(run_session).join());
    result.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// The requests of one fetch.
struct Session {
    http: reqwest::Client,
    runtime: Runtime,
    /// As configured, for messages.
    remote_url: String,
    /// The repository's URL with a final slash, after any redirect.
    base_url: Url,
    authorization: HeaderValue,
    error: Option<anyhow::Error>,
}

impl Session {
    fn new(url: &str, token: &Token) -> Result<Self> {
        let base_url = Url::parse(&format!("{}/", url.trim_end_matches('/')))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .with_context(|| format!("cannot fetch from {url}: it is not an HTTP or HTTPS URL"))?;
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{}", token.secret));
        let mut authorization = HeaderValue::try_from(format!("Basic {credentials}"))?;
        authorization.set_sensitive(true);
        Ok(Self {
            http: build_http_client(&base_url)?,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            remote_url: url.to_owned(),
            base_url,
            authorization,
            error: None,
        })
    }

    fn send_request(&mut self, service: Service, body: Vec<u8>) -> Result<Response> {
        let (request, content_type) = match service {
            Service::UploadPackLs => (
                self.http.get(self.base_url.join("info/refs?service=git-upload-pack")?),
                "application/x-git-upload-pack-advertisement",
            ),
            _ => (
                (self.http.post(self.base_url.join("git-upload-pack")?).body(body))
                    .header(CONTENT_TYPE, "application/x-git-upload-pack-request"),
                "application/x-git-upload-pack-result",
            ),
        };
        let request = request.header(ACCEPT, content_type);
        // A public repository never asks for credentials, and GitHub throttles anonymous fetches.
        let request = request.header(AUTHORIZATION, &self.authorization);
        let response = self.runtime.block_on(async { request.send().await });
        let response = response.map_err(|error| self.classify_transport_error(error))?;
        if response.status() != StatusCode::OK {
            return Err(self.classify_status(response.status()));
        }
        let actual_type = get_header(response.headers(), "content-type").unwrap_or("missing");
        if actual_type != content_type {
            let reason = self.format_reason(&format!("invalid content-type: {actual_type}"));
            return Err(Error::InvalidResponse(reason).into());
        }
        if service == Service::UploadPackLs {
            // GitHub redirects `info/refs` of a renamed repository.
            self.base_url = response.url().join("..")?;
        }
        Ok(response)
    }

    /// Empty at the end of the body.
    fn read_chunk(&self, response: &mut Response) -> Result<Vec<u8>> {
        loop {
            match self.runtime.block_on(response.chunk()) {
                Ok(Some(chunk)) if chunk.is_empty() => {}
                Ok(chunk) => return Ok(chunk.unwrap_or_default().into()),
                Err(error) => return Err(self.classify_transport_error(error)),
            }
        }
    }

    fn format_reason(&self, message: &str) -> String {
        format!("cannot fetch from {}: {message}", self.remote_url)
    }

    fn classify_status(&self, status: StatusCode) -> anyhow::Error {
        let code = status.as_u16();
        let reason = self.format_reason(&match code {
            300..=399 => format!("cannot redirect to another origin, or in a loop (status {code})"),
            401 => "the token was rejected; it needs `contents: read`".into(),
            _ => format!("unexpected http status code: {code}"),
        });
        match code {
            300..=399 => Error::InvalidResponse(reason).into(),
            403 => Error::Forbidden(status, reason).into(),
            429 => Error::RateLimited(DEFAULT_RATE_LIMIT_WAIT).into(),
            500.. => Error::Unavailable(reason).into(),
            _ => anyhow!(reason),
        }
    }

    fn classify_transport_error(&self, error: reqwest::Error) -> anyhow::Error {
        let error = anyhow::Error::new(error);
        let message = error.root_cause().to_string();
        let reason = self.format_reason(&message);
        if is_parse_error(&error) {
            Error::InvalidResponse(reason).into()
        // rustls's error is inside an `io::Error`, which omits it from the chain.
        } else if message.starts_with("invalid peer certificate") {
            anyhow!(reason)
        } else {
            Error::Unavailable(reason).into()
        }
    }
}

/// Like the API's client, it uses no proxy. It trusts the system's certificates, or on Linux those
/// of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
fn build_http_client(url: &Url) -> Result<reqwest::Client> {
    // This fails only if a provider is already installed.
    #[expect(deprecated, reason = "octocrab uses ring too")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let mut builder = reqwest::Client::builder()
        .user_agent(GIT_USER_AGENT)
        .no_proxy()
        .redirect(Policy::custom(select_redirect_action))
        .connect_timeout(TIMEOUT)
        .read_timeout(TIMEOUT);
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build().context("cannot load the root certificates")
}

/// A redirect must not carry the token to another origin.
fn select_redirect_action(attempt: Attempt) -> Action {
    let previous_urls = attempt.previous();
    let is_allowed =
        previous_urls.len() <= MAX_REDIRECTS && previous_urls[0].origin() == attempt.url().origin();
    if is_allowed { attempt.follow() } else { attempt.stop() }
}

#[derive(Clone)]
struct SharedSession(Arc<Mutex<Session>>);

impl SharedSession {
    fn lock_session(&self) -> MutexGuard<'_, Session> {
        self.0.lock().expect("the mutex is not poisoned")
    }
}

impl SmartSubtransport for SharedSession {
    fn action(
        &self,
        _url: &str,
        service: Service,
    ) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let (request_body, response, chunk) = Default::default();
        Ok(Box::new(Exchange { session: self.clone(), service, request_body, response, chunk }))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// One request and its response. The first read sends what has been written.
struct Exchange {
    session: SharedSession,
    service: Service,
    request_body: Vec<u8>,
    response: Option<Response>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let mut session = self.session.lock_session();
            let mut read_next_chunk = || {
                let response = match self.response.take() {
                    Some(response) => response,
                    None => session.send_request(self.service, self.request_body.split_off(0))?,
                };
                session.read_chunk(self.response.insert(response))
            };
            self.chunk = Cursor::new(read_next_chunk().map_err(|error| {
                session.error = Some(error);
                io::Error::other("the HTTP request failed")
            })?);
        }
        self.chunk.read(buffer)
    }
}

impl Write for Exchange {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request_body.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
