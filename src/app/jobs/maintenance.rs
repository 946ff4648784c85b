//! Periodic maintenance: enqueues scheduled jobs, and prunes the database and the caches.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tracing::error;

use super::schedule;
use crate::app::App;
use hintsmith_system::cache;

const INTERVAL: Duration = Duration::from_secs(60);
/// An Enterprise Server can redeliver for seven days.
const DELIVERY_RETENTION: Duration = Duration::from_hours(8 * 24);

pub async fn run_maintenance_loop(app: Arc<App>) {
    loop {
        let iteration = async {
            schedule::enqueue_due_jobs(&app).await?;
            app.database.prune_expired_rows(DELIVERY_RETENTION).await?;
            trim_caches(&app).await
        };
        if let Err(error) = iteration.await {
            error!("maintenance failed: {error:#}");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Every server runs this, because only one of them processes an uninstallation event.
pub async fn trim_caches(app: &App) -> Result<()> {
    let (known_ids, config) = (app.database.list_repository_ids().await?, app.config.clone());
    let trim_directories = move || {
        cache::remove_unused(&config.get_temp_directory(), |_| true)?;
        let percentages = [
            (config.get_repository_cache(), 50),
            (config.get_dependency_cache(), 40),
            (config.get_checker_cache(), 10),
        ];
        percentages.iter().try_for_each(|(directory, percentage)| {
            // The name of an entry starts with its repository's id.
            let is_known =
                |name: &str| name.split('-').next().is_some_and(|id| known_ids.contains(id));
            cache::remove_unused(directory, |name| !is_known(name))?;
            cache::trim_cache(directory, config.max_cache_bytes / 100 * percentage)
        })
    };
    tokio::task::spawn_blocking(trim_directories).await?
}
