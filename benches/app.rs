//! Measures the App's resource use and latency against the fake GitHub. See tests/README.md.

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/suite"]
mod suite {
    pub mod app {
        pub mod database;
        pub mod server;
    }
    pub mod fake_github;
    pub mod support;
}

use std::path::Path;
use std::time::{Duration, Instant};

use hintsmith_system::paths::PathExt;
use suite::app::database::Database;
use suite::app::server::{Deployment, Server, read_proc_file};
use suite::fake_github::{self, FIRST, GitHub, INSTALLATION};
use suite::support::{self, DOUBLE};

const WARM_RUNS: usize = 5;
const DELIVERY_COUNT: u32 = 4000;
const DELIVERIES_PER_SECOND: u32 = 200;

fn main() {
    let path = std::env::var("HINTSMITH_TEST_REPOSITORY")
        .expect("HINTSMITH_TEST_REPOSITORY must name a repository with branches main and feature");
    for database in [Database::Sqlite, Database::Postgres] {
        println!("{database:?}");
        let github = GitHub::from_repository(&Path::new(&path).to_real_path().unwrap());
        let server = Deployment::new(github, database).start_server();
        // The first poll for failed deliveries also makes the fake GitHub load its API description.
        support::wait_until("the first request", || {
            !server.github.lock_state().requests.is_empty()
        });
        print_idle_memory(&server, "at the start");

        println!("  cold: {}", ReviewMetrics::measure_review(&server));
        let mut warm: Vec<_> =
            (0..WARM_RUNS).map(|_| ReviewMetrics::measure_review(&server)).collect();
        warm.sort_by_key(|review| review.time);
        println!("  warm, median of {WARM_RUNS}: {}", warm[WARM_RUNS / 2]);
        println!("  warm, slowest: {:.2?}", warm[WARM_RUNS - 1].time);
        print_idle_memory(&server, "after those reviews");

        print_webhook_latency(&server);
        println!(
            "  the server's peak memory: {:.0} MB",
            read_megabytes(server.get_pid(), "VmHWM:")
        );
    }
}

/// A size in `/proc/ID/status`, or 0 once the process is gone.
fn read_megabytes(process: u32, field: &str) -> f64 {
    let status = read_proc_file(process, "status");
    let size = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    size.map_or(0.0, |kilobytes| kilobytes.trim().parse::<f64>().unwrap() / 1024.0)
}

/// The CPU time of `process` and of its terminated children.
fn read_cpu_seconds(process: u32) -> [f64; 2] {
    let stat = read_proc_file(process, "stat");
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(4);
    let ticks: Vec<f64> = fields.map(|field| field.parse().unwrap()).collect();
    // Linux reports hundredths of a second.
    [(ticks[0] + ticks[1]) / 100.0, (ticks[2] + ticks[3]) / 100.0]
}

fn print_idle_memory(server: &Server, phase: &str) {
    std::thread::sleep(Duration::from_secs(2));
    let [total, files] =
        ["VmRSS:", "RssFile:"].map(|field| read_megabytes(server.get_pid(), field));
    println!("  idle memory {phase}: {total:.0} MB, of which {files:.0} MB are mapped files");
}

struct ReviewMetrics {
    /// From sending the event until GitHub has the review.
    time: Duration,
    comment_count: usize,
    title: String,
    server_cpu: f64,
    analysis_cpu: f64,
    analysis_megabytes: f64,
}

impl ReviewMetrics {
    /// Pushes a commit and clears the earlier comments, so that every suggestion is posted again.
    fn measure_review(server: &Server) -> Self {
        let mut state = server.github.lock_state();
        state.get_pull(FIRST).reviews.clear();
        state.get_pull(FIRST).comments.clear();
        let previous_head = state.get_pull(FIRST).get_head().to_string();
        state.push_commit(FIRST, &[("earlier-head.txt", &previous_head)]);
        let event = state.build_pull_event(FIRST, "synchronize");
        drop(state);

        let (cpu_before, start) = (read_cpu_seconds(server.get_pid()), Instant::now());
        server.deliver_event(&event);
        let mut peak = 0.0;
        while server.github.count_posts().0 == 0 {
            let runs = server.github.list_head_check_runs(FIRST);
            let has_ended = runs.iter().any(|run| run["status"] == "completed");
            assert!(!has_ended || server.github.count_posts().0 > 0, "no review: {runs:#?}");
            peak = server
                .list_analysis_pids()
                .iter()
                .map(|id| read_megabytes(*id, "VmHWM:"))
                .fold(peak, f64::max);
            std::thread::sleep(Duration::from_millis(10));
        }
        let time = start.elapsed();
        server.wait_for_empty_queue();
        let cpu = read_cpu_seconds(server.get_pid());
        Self {
            time,
            comment_count: server.github.count_posts().1,
            title: server.get_completed_check_run(FIRST)["output"]["title"].to_string(),
            server_cpu: cpu[0] - cpu_before[0],
            analysis_cpu: cpu[1] - cpu_before[1],
            analysis_megabytes: peak,
        }
    }
}

impl std::fmt::Display for ReviewMetrics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { time, comment_count, title, server_cpu, analysis_cpu, analysis_megabytes } =
            self;
        write!(
            f,
            "{time:.2?} to a review with {comment_count} comments ({title}); the analysis took \
             {analysis_cpu:.2} CPU s and {analysis_megabytes:.0} MB, the server {server_cpu:.2} CPU s"
        )
    }
}

/// Sends push events for small pull requests while the large one is reviewed repeatedly.
fn print_webhook_latency(server: &Server) {
    let run = server.get_completed_check_run(FIRST);
    let mut state = server.github.lock_state();
    let small = state.add_repository("other/small", INSTALLATION + 1, &[]);
    let pulls: Vec<_> =
        (0..200).map(|_| state.open_from_fork(small, &[("a.py", DOUBLE)])).collect();
    let reruns: Vec<_> = (0..100)
        .map(|_| state.build_check_run_event(FIRST.repository, &run, "rerequested"))
        .collect();
    let pushes = pulls.iter().cycle().take(DELIVERY_COUNT as usize);
    let (http, url) = (&support::build_http_client(), server.get_webhook_url());
    let requests: Vec<_> = pushes
        .map(|pull| state.build_pull_event(*pull, "synchronize").build_request(http, &url))
        .collect();
    drop(state);
    reruns.iter().for_each(|event| server.deliver_event(event));

    let count_jobs = || server.get_metric("hintsmith_job_seconds_count").unwrap();
    let (jobs_before, cpu_before) = (count_jobs(), read_cpu_seconds(server.get_pid())[1]);
    // On the fake GitHub's runtime, the latencies would include its waits for git and its lock.
    let sender = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut times = sender.block_on(send_on_schedule(requests));
    let (jobs, cpu) =
        (count_jobs() - jobs_before, read_cpu_seconds(server.get_pid())[1] - cpu_before);
    times.sort();
    let get_percentile = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
    println!(
        "  {DELIVERY_COUNT} deliveries at {DELIVERIES_PER_SECOND} a second: p50 {:.1?}, p99 {:.1?}, \
         slowest {:.1?}; meanwhile {jobs} jobs ended, whose analyses took {cpu:.1} CPU s",
        get_percentile(50),
        get_percentile(99),
        get_percentile(100),
    );
}

/// Measures each latency from the scheduled time, to avoid coordinated omission.
async fn send_on_schedule(requests: Vec<reqwest::RequestBuilder>) -> Vec<Duration> {
    let start = tokio::time::Instant::now();
    let mut responses = tokio::task::JoinSet::new();
    for (index, request) in (0..).zip(requests) {
        let scheduled = start + index * Duration::from_secs(1) / DELIVERIES_PER_SECOND;
        tokio::time::sleep_until(scheduled).await;
        responses.spawn(async move {
            assert_eq!(request.send().await.unwrap().status(), 202);
            scheduled.elapsed()
        });
    }
    responses.join_all().await
}
