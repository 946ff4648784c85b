//! The API and git fetches over TLS. The fixture is a self-signed certificate for 127.0.0.1.

use std::io::ErrorKind;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::create_deployment;
use super::database::Database;
use crate::action::Job;
use crate::fake_github::{FIRST, GitHub};

const CERTIFICATE_PATH: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/certificate.pem");
const KEY_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/key.pem");

/// Returns an HTTPS URL of `github`.
fn start_tls_proxy(github: &GitHub) -> String {
    let certificate = CertificateDer::from_pem_file(CERTIFICATE_PATH).unwrap();
    let key = PrivateKeyDer::from_pem_file(KEY_PATH).unwrap();
    #[expect(deprecated, reason = "it selects ring, the only provider that is built")]
    let config = ServerConfig::builder().with_no_client_auth();
    let acceptor =
        TlsAcceptor::from(Arc::new(config.with_single_cert(vec![certificate], key).unwrap()));
    let target = github.url.trim_start_matches("http://").to_owned();
    github.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (handshake, target) = (acceptor.accept(client), target.clone());
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(target).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut server).await
                });
            }
        });
        url
    })
}

/// The job fetches from `server_url`, and calls the API without TLS.
fn create_job(github: &GitHub, server_url: &str) -> Job {
    let event = github.lock_state().build_pull_event(FIRST, "opened");
    let mut job = Job::from_event(github, event.name, &event.body);
    job.command.env("GITHUB_SERVER_URL", server_url);
    job
}

#[test]
fn the_certificate_variables_are_used_and_the_proxy_variables_are_not() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let certificate_directory = CERTIFICATE_PATH.trim_end_matches("/certificate.pem");
    for (name, path) in
        [("SSL_CERT_FILE", CERTIFICATE_PATH), ("SSL_CERT_DIR", certificate_directory)]
    {
        let github = create_deployment(Database::Sqlite).github;
        let url = start_tls_proxy(&github);
        let mut job = create_job(&github, &url);
        job.command.env("GITHUB_API_URL", format!("{url}/api/v3")).env(name, path);
        job.command.env("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
        job.run_action().assert_success();
        assert_eq!(github.count_posts(), (1, 1));
    }
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_fetch_rejects_an_untrusted_certificate_and_one_for_another_host() {
    let github = create_deployment(Database::Sqlite).github;
    let url = start_tls_proxy(&github);
    create_job(&github, &url).run_action().assert_rejected("invalid peer certificate");

    let mut job = create_job(&github, &url.replace("127.0.0.1", "localhost"));
    job.command.env("SSL_CERT_FILE", CERTIFICATE_PATH);
    job.run_action().assert_rejected("not valid for name");
    assert!(github.lock_state().pack_sizes.is_empty());
}
