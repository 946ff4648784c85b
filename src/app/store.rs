//! SQLite or PostgreSQL, behind the same queries.

mod feedback;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, SqlSafeStr};

pub use feedback::{StoredSuggestion, SuggestionState};

use super::config::read_secret;
use hintsmith_system::paths::PathExt;

/// Must be below GitHub's webhook timeout of 10 s.
const QUERY_TIMEOUT: Duration = Duration::from_secs(4);

/// For SQLite and for PostgreSQL. A released migration never changes: its checksum is stored.
const MIGRATIONS: &[[&str; 2]] = &[
    [
        include_str!("store/migrations/1_sqlite.sql"),
        include_str!("store/migrations/1_postgres.sql"),
    ],
    [include_str!("store/migrations/2_tables.sql"); 2],
];

pub struct Database {
    pub(super) pool: AnyPool,
}

impl Database {
    pub async fn open(data_dir: &Path) -> Result<Self> {
        let url = get_database_url(data_dir);
        let is_sqlite = url.starts_with("sqlite:");
        ensure!(
            is_sqlite || url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "HINTSMITH_DATABASE_URL must start with postgres:// or sqlite:"
        );
        sqlx::any::install_default_drivers();
        // SQLite has one writer, and waiting for the pool is fairer than waiting for its lock.
        let options = AnyPoolOptions::new()
            .max_connections(if is_sqlite { 1 } else { 8 })
            .test_before_acquire(!is_sqlite)
            .acquire_timeout(QUERY_TIMEOUT);
        let pool = options.connect(&url).await.context("cannot open the database")?;
        if is_sqlite {
            sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&pool).await?;
        }
        let migrations = (1..).zip(MIGRATIONS).map(|(version, [sqlite, postgres])| {
            let sql = if is_sqlite { *sqlite } else { *postgres };
            Migration::new(version, "".into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let migrator = Migrator::with_migrations(migrations.collect());
        migrator.run(&pool).await.context("cannot migrate the database")?;
        Ok(Self { pool })
    }

    pub async fn is_reachable(&self) -> bool {
        run_with_timeout(sqlx::query("SELECT 1 FROM jobs LIMIT 1").fetch_optional(&self.pool))
            .await
            .is_ok()
    }
}

fn get_database_url(data_dir: &Path) -> String {
    read_secret("HINTSMITH_DATABASE_URL").unwrap_or_else(|| {
        let file = data_dir.join("hintsmith.sqlite");
        let file = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        format!("sqlite:{file}?mode=rwc")
    })
}

/// The files that hold the database or its credentials. They need not exist.
pub fn list_private_files(data_dir: &Path) -> Vec<PathBuf> {
    let url = get_database_url(data_dir);
    if url.starts_with("sqlite:") {
        let options = url.parse::<SqliteConnectOptions>().ok();
        // SQLite puts its journals beside the target of a symbolic link.
        let file = options.and_then(|options| options.get_filename().to_real_path().ok());
        let add_suffix = |suffix| {
            let mut name = file.clone()?.into_os_string();
            name.push(suffix);
            Some(PathBuf::from(name))
        };
        return ["", "-wal", "-shm", "-journal"].into_iter().filter_map(add_suffix).collect();
    }
    let query = url.split_once('?').map_or("", |(_, query)| query);
    let parameters: Vec<(String, PathBuf)> = serde_urlencoded::from_str(query).unwrap_or_default();
    let keys = parameters.into_iter().filter(|(name, _)| name == "sslkey" || name == "ssl-key");
    let variables = ["PGPASSFILE", "PGSSLKEY"].into_iter().filter_map(env::var_os);
    let defaults = env::home_dir().map(|home| home.join(".pgpass"));
    keys.map(|(_, path)| path).chain(variables.map(PathBuf::from)).chain(defaults).collect()
}

/// An unresponsive database keeps its connections open, so `query` would never fail.
pub async fn run_with_timeout<T>(query: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(QUERY_TIMEOUT, query)
        .await
        .context("the database query timed out")??)
}

pub fn to_milliseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX / 2)
}
