//! Fetching dependencies with the real uv, in processes that share a cache.

mod formats;
pub mod index;
mod layouts;
mod locations;
mod sharing;
mod versions;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use hintsmith_checker::dependencies::Fetcher;
use ignore::WalkBuilder;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::support::{CommandOutput, Project, get_installed_environment};
use index::{Index, PASSWORD};

/// An operator's index and cache.
pub struct Server {
    pub index: Index,
    fetcher: Fetcher,
    directory: Project,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FetchResult {
    pub search_path: Vec<PathBuf>,
    pub files: Vec<String>,
    pub notes: Vec<String>,
}

impl Server {
    pub fn new() -> Self {
        let (index, directory) = (Index::start_server(), Project::new(&[]));
        let (cache, index_url) = (directory.root.join("the cache"), Some(index.url.clone()));
        Self {
            fetcher: Fetcher { cache, index_url, timeout: Duration::from_secs(60) },
            index,
            directory,
        }
    }

    /// Publishes versions 1 and 2 of each of `names`.
    fn with_packages(names: &[&str]) -> Self {
        let server = Self::new();
        for (name, version) in names.iter().cartesian_product(["1", "2"]) {
            server.index.publish_package(name, version, &[]);
        }
        server
    }

    /// Runs this test binary in a subprocess, since a fetch depends on environment variables.
    pub fn build_command(&self, project: &Project) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "dependencies::fetch_once", "--ignored", "--nocapture"]);
        command
            .env_clear()
            .env("PATH", get_installed_environment("uv").join("bin"))
            .env("HOME", &self.directory.root);
        command.env("HINTSMITH_TEST_FETCHER", serde_json::to_string(&self.fetcher).unwrap());
        command.env("HINTSMITH_TEST_REPOSITORY", &project.root).env("UV_HTTP_RETRIES", "0");
        command.current_dir(&project.root);
        command
    }

    fn fetch_project(&self, files: &[(&str, &str)]) -> FetchResult {
        FetchResult::from_command(&mut self.build_command(&Project::new(files)))
    }

    fn fetch_requirements(&self, requirements: &str) -> FetchResult {
        self.fetch_project(&[("requirements.txt", requirements)])
    }
}

impl FetchResult {
    pub fn from_command(command: &mut Command) -> Self {
        let output = CommandOutput::from_command(command).assert_success();
        assert!(!format!("{output:?}").contains(PASSWORD), "{output:#?}");
        let line = output.stdout.lines().find_map(|line| line.split_once("fetched: "));
        serde_json::from_str(line.unwrap().1).unwrap()
    }

    /// Asserts the names of the stubs from `Index::publish_package`, and the suffix of each note.
    #[track_caller]
    fn assert_result(&self, stubs: &str, notes: &[&str]) {
        let actual = self.files.iter().map(|file| file.trim_end_matches(".pyi")).join(" ");
        assert_eq!((actual.as_str(), self.notes.len()), (stubs, notes.len()), "{self:#?}");
        assert!(
            self.notes.iter().zip(notes).all(|(note, suffix)| note.ends_with(suffix)),
            "{self:#?}"
        );
    }
}

fn list_files(directory: &Path) -> Vec<String> {
    let entries = WalkBuilder::new(directory).standard_filters(false).build().flatten();
    let paths = entries.map(|entry| entry.into_path()).filter(|path| path.is_file());
    paths.map(|path| path.strip_prefix(directory).unwrap().display().to_string()).sorted().collect()
}

#[test]
#[ignore = "the other tests run it as a process; see also tests/README.md"]
fn fetch_once() {
    let get_variable = |name| env::var(name).expect(name);
    let fetcher: Fetcher = serde_json::from_str(&get_variable("HINTSMITH_TEST_FETCHER")).unwrap();
    let (root, start) = (get_variable("HINTSMITH_TEST_REPOSITORY"), Instant::now());
    let dependencies = fetcher.fetch_dependencies(root.as_ref());
    println!("took {:.1?}", start.elapsed());
    let files =
        dependencies.search_path.iter().flat_map(|directory| list_files(directory)).collect();
    let fetched =
        FetchResult { files, search_path: dependencies.search_path, notes: dependencies.notes };
    println!("fetched: {}", serde_json::to_string(&fetched).unwrap());
}

#[test]
fn only_sources_stubs_and_the_marker_are_kept() {
    let server = Server::new();
    let expected = ["a/__init__.py", "a/fast.pyi", "a/py.typed"];
    let others = ["a.pth", "a/fast.so", "a/data.json", "a/old.pyc", "a-1.data/scripts/run.py"];
    let files = expected.iter().chain(&others).map(|&path| (path, "")).collect_vec();
    server.index.publish_wheel("a", "1", &[], &files);
    let fetched = server.fetch_requirements("a");
    assert_eq!((fetched.files, fetched.notes.len()), (expected.map(String::from).into(), 0));
    let in_cache = list_files(&server.fetcher.cache);
    assert!(!in_cache.iter().any(|path| path.contains("scratch")), "{in_cache:#?}");
}

#[test]
fn an_unavailable_package_does_not_affect_the_others() {
    let server = Server::new();
    let index = &server.index;
    index.publish_package("a", "1", &["b", "source"]);
    for name in ["b", "c", "huge"] {
        index.publish_package(name, "1", &[]);
    }
    index.publish_package("c", "2", &[]);
    index.publish_source("source", "");
    index.publish_source("other_source", "");
    index.publish_package("conflicting", "1", &["c==2"]);
    index.lock_state().sizes.insert("huge-1-py3-none-any.whl".into(), 100_000_001);
    index.lock_state().files.insert("corrupt-1-py3-none-any.whl".into(), b"no archive".into());
    index.publish_wheel(
        "odd",
        "1",
        &[],
        &[("odd-1.dist-info/entry_points.txt", "[console_scripts]\nx = !")],
    );

    server
        .fetch_requirements("c==1\nabsent\na\nother-source\nconflicting\ncorrupt\nhuge\nodd\nc==2")
        .assert_result(
            "a_1 b_1 c_1",
            &[
                "no compatible wheel: absent, conflicting, corrupt, other-source, source",
                "too large: huge",
                "unpacked: odd",
            ],
        );
    assert!(!index.lock_state().requests.iter().any(|path| path.ends_with(".tar.gz")));
}

#[test]
fn the_project_itself_is_not_fetched_from_the_index() {
    let server = Server::new();
    server.index.publish_package("my_app", "1", &[]);
    server.index.publish_package("plugin", "1", &["my-app"]);
    let pyproject =
        "[project]\nname = 'My.App'\noptional-dependencies.all = ['my-app[x]', 'plugin']";
    server.fetch_project(&[("pyproject.toml", pyproject)]).assert_result("plugin_1", &[]);
}

#[test]
fn urls_in_the_repository_or_a_wheel_are_never_requested() {
    let (server, other) = (Server::new(), Index::start_server());
    let url = &other.url;
    server.index.publish_package("a", "1", &[]);
    server.index.publish_package("b", "1", &[&format!("c @ {url}/c-1-py3-none-any.whl")]);
    server.index.publish_package("fork", "1", &[]);
    let requirements = format!(
        "--index-url {url}\n--extra-index-url={url}\n-f {url}\n--no-binary :all:\n-r {url}/more.txt\n\
         a --config-settings=x=y\nb\nfork @ {url}/fork.zip\n-e git+{url}/repo#egg=cloned\n\
         {url}/bare.whl\n-e .\n./local.whl\nd-1-py3-none-any.whl\n"
    );
    let settings = format!("index-url = '{url}'\n");
    let fetched = server.fetch_project(&[
        ("requirements.txt", &requirements),
        ("uv.toml", &settings),
        ("pyproject.toml", &format!("[tool.uv]\n{settings}")),
        (".python-version", "2.7"),
    ]);
    let notes = ["wheel: b", "index: cloned, d, fork", "requirements.txt could be used"];
    fetched.assert_result("a_1", &notes);
    assert_eq!(other.lock_state().requests, [""; 0]);
}

#[test]
fn a_missing_uv_python_or_index_is_reported_in_a_note() {
    let server = Server::new();
    let fetch_with_path = |requirements, directory: &Path| {
        let project = Project::new(&[("requirements.txt", requirements)]);
        FetchResult::from_command(server.build_command(&project).env("PATH", directory))
    };
    let programs = &server.directory.root;
    fetch_with_path("", programs).assert_result("", &[]);
    fetch_with_path("a", programs)
        .assert_result("", &["because uv is not installed on the server"]);
    std::os::unix::fs::symlink(get_installed_environment("uv").join("bin/uv"), programs.join("uv"))
        .unwrap();
    fetch_with_path("a", programs)
        .assert_result("", &["because uv needs a Python, and the server has none"]);
    std::os::unix::fs::symlink("/bin/false", programs.join("python3")).unwrap();
    fetch_with_path("a", programs)
        .assert_result("", &["because uv cannot use the server's Python"]);
    server.index.lock_state().is_down = true;
    server
        .fetch_requirements("b\nc\nd")
        .assert_result("", &["because the package index could not be reached"]);
}

#[test]
fn the_timeout_and_input_limits_are_enforced() {
    let mut server = Server::new();
    let many = (0..1001).map(|number| format!("p{number}")).join("\n");
    server.fetch_requirements(&many).assert_result("", &["count 1001 exceeds the limit of 1000"]);
    let nested = format!("a; {}os_name == 'posix'", "(".repeat(100_000));
    for unreadable in [&"a\n".repeat(5_000_001), &nested, "a->=1", "-r ../requirements.txt"] {
        server
            .fetch_requirements(unreadable)
            .assert_result("", &["not all of requirements.txt could be used"]);
    }
    assert_eq!(server.index.lock_state().requests, [""; 0]);

    server.index.lock_state().is_stalled = true;
    server.fetcher.timeout = Duration::from_secs(1);
    server.fetch_requirements("a").assert_result("", &["took more than 1 s"]);
}
