//! The GitHub App: it stores each event as a job in a queue, from which workers claim jobs.

mod config;
mod jobs;
mod metrics;
mod queue;
mod sandbox;
pub mod setup;
mod store;
mod webhook;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tracing::info;
use tracing_subscriber::EnvFilter;

pub(crate) use config::Config;
pub(crate) use sandbox::run_job;

use self::metrics::Metrics;
use self::store::Database;
use crate::github::Credentials;
use hintsmith_system::paths::PathExt;

struct App {
    config: Config,
    uploads: webhook::UploadReader,
    credentials: Credentials,
    database: Database,
    batcher: webhook::DeliveryBatcher,
    metrics: Metrics,
    /// Wakes this server's workers before their next poll of the queue.
    new_job: Notify,
    /// Once cancelled, nothing new is started.
    shutdown: CancellationToken,
}

pub(crate) fn serve_app(config: Config) -> Result<()> {
    let filter = EnvFilter::try_from_env("HINTSMITH_LOG");
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false)
        .with_env_filter(filter.unwrap_or_else(|_| "error,hintsmith=info".into()))
        .with_writer(std::io::stderr)
        .init();
    config.build_llm_endpoint()?;
    sandbox::disable_process_dumps();
    // Two threads suffice: analyses run in child processes.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(run_server(config));
    // A fetch cannot be interrupted, and its job is back in the queue by now.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

async fn run_server(mut config: Config) -> Result<()> {
    let webhook_secret = config::read_webhook_secret()?;
    let key_file = &config.private_key_file;
    let pem = std::fs::read(key_file)
        .with_context(|| format!("cannot read the private key {}", key_file.display()))?;
    let credentials = Credentials::new(&config.get_api_url(), &config.app_id, &pem)?;
    // Mode 0700: the directory holds the code of private repositories.
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&config.data_dir);
    config.data_dir =
        (created.and_then(|()| config.data_dir.to_real_path())).with_context(|| {
            format!("cannot create the data directory {}", config.data_dir.display())
        })?;
    let database = Database::open(&config.data_dir).await?;
    sandbox::check_host(&config)?;
    let listener = (TcpListener::bind(&config.listen).await)
        .with_context(|| format!("cannot listen on {}", config.listen))?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    info!(address = %listener.local_addr()?, workers = config.get_worker_count(), "listening");

    let app = Arc::new(App {
        uploads: webhook::UploadReader::new(&webhook_secret, config.data_dir.clone()),
        config,
        credentials,
        database,
        batcher: webhook::DeliveryBatcher::default(),
        metrics: Metrics::new(),
        new_job: Notify::new(),
        shutdown: CancellationToken::new(),
    });
    let routes = webhook::build_router(app.clone());
    let server = tokio::spawn(webhook::serve_connections(listener, routes, app.shutdown.clone()));
    let workers = tokio::spawn(jobs::run_worker_loop(app.clone()));
    tokio::spawn(webhook::run_recovery_loop(app.clone()));
    tokio::spawn(jobs::run_maintenance_loop(app.clone()));

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("stopping");
    app.shutdown.cancel();
    // The timeout covers a client that never finishes its request.
    let (workers, _) = tokio::join!(workers, tokio::time::timeout(app.config.grace_period, server));
    Ok(workers?)
}
