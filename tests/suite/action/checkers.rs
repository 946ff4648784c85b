//! Where the Action gets the project's checker, and what it does without one.

use std::os::unix::fs::symlink;

use super::Job;
use crate::dependencies::index::Index;
use crate::fake_github::GitHub;
use crate::support::{DOUBLE, Project, get_installed_environment};
use hintsmith_system::paths::PathExt;

/// A job for a project that uses mypy. `PATH` has only Python, and pip only `index`.
fn create_job(index: &Index) -> (GitHub, Job) {
    let project = Project::with_branches(&[("mypy.ini", "[mypy]\n")]);
    project.write_file("a.py", DOUBLE).commit_all();
    let github = GitHub::from_repository(&project.root);
    let mut job = Job::new(&github);
    let python = get_installed_environment("uv").join("bin/python").to_real_path().unwrap();
    symlink(python, job.runner.root.join("python3")).unwrap();
    job.command.env("PATH", &job.runner.root).env("RUNNER_TEMP", &job.runner.root);
    job.command.env("PIP_CONFIG_FILE", "/dev/null").env("PIP_INDEX_URL", &index.url);
    (github, job)
}

#[test]
fn a_missing_checker_is_installed() {
    let index = Index::start_server();
    let files = [
        ("mypy/__init__.py", ""),
        ("mypy/pyinfo.py", ""),
        ("mypy/__main__.py", "print('Success: no issues')\n"),
        ("mypy-1.dist-info/entry_points.txt", "[console_scripts]\nmypy = mypy.__main__:main\n"),
    ];
    index.publish_wheel("mypy", "1", &[], &files);
    let (github, mut job) = create_job(&index);
    job.run_action().assert_success();
    assert_eq!(github.count_posts(), (1, 1));
    assert!(job.runner.read_file("summary").contains("Checked by ty, mypy."));
}

#[test]
fn without_a_working_checker_nothing_is_posted_and_the_cause_is_reported() {
    let index = Index::start_server();
    let (github, mut job) = create_job(&index);
    let log = job.run_action().assert_success().stdout;
    assert!(log.starts_with("::warning title=hintsmith::No suggestion was posted"), "{log}");
    let summary = job.runner.read_file("summary");
    assert!(summary.contains("mypy is missing, and cannot be installed"), "{summary}");
    assert!(summary.contains("--checker none") && !summary.contains("-> int"), "{summary}");
    assert_eq!(job.runner.read_file("output"), "annotations=0\n");
    assert_eq!(github.count_posts(), (0, 0));
}

#[test]
fn an_untracked_environment_in_the_workspace_runs_only_on_an_unprivileged_event() {
    let index = Index::start_server();
    for (event, expected_posts) in [("pull_request", (1, 1)), ("pull_request_target", (0, 0))] {
        let (github, mut job) = create_job(&index);
        std::fs::remove_file(job.runner.root.join("python3")).unwrap();
        let mut python =
            std::process::Command::new(get_installed_environment("uv").join("bin/python"));
        python.args(["-m", "venv", "--without-pip"]).arg(job.workspace.root.join(".venv"));
        crate::support::CommandOutput::from_command(&mut python).assert_success();
        let site_packages = crate::confirm::find_site_packages(&job.workspace.root.join(".venv"));
        for (name, text) in [("pyinfo.py", ""), ("__main__.py", "print('Success: no issues')")] {
            job.workspace.write_file(site_packages.join("mypy").join(name).to_str().unwrap(), text);
        }
        let interpreter = job.workspace.root.join(".venv/bin/python");
        job.workspace.write_file(".venv/bin/mypy", format!("#!{}\n", interpreter.display()));
        job.command.env("GITHUB_EVENT_NAME", event);
        job.run_action().assert_success();
        assert_eq!(github.count_posts(), expected_posts, "{event}");
    }
}

#[test]
fn the_checkers_cache_is_kept_for_a_pull_request_and_cannot_change_the_result() {
    let project = Project::with_branches(&[("mypy.ini", "[mypy]\n")]);
    project.write_file("a.py", DOUBLE).commit_all();
    let (github, temporary) = (GitHub::from_repository(&project.root), Project::new(&[]));
    let run_job = |event| {
        let mut job = Job::new(&github);
        job.command.env("PATH", get_installed_environment("checkers").join("bin"));
        job.command.env("RUNNER_TEMP", &temporary.root).env("GITHUB_EVENT_NAME", event);
        job.run_action().assert_success();
        job.runner.read_file("summary")
    };
    let list_cache_files = || {
        let walk = ignore::WalkBuilder::new(&temporary.root).standard_filters(false).build();
        Vec::from_iter(walk.flatten().map(|entry| entry.into_path()).filter(|path| path.is_file()))
    };
    let expected = run_job("pull_request_target");
    assert!(expected.contains("Checked by ty, mypy.") && list_cache_files().is_empty());

    assert_eq!(run_job("pull_request"), expected);
    assert!(list_cache_files().iter().any(|path| path.metadata().unwrap().len() > 100_000));
    assert_eq!(run_job("pull_request"), expected);
    list_cache_files().iter().for_each(|path| std::fs::write(path, "damaged").unwrap());
    assert_eq!(run_job("pull_request"), expected);
}
