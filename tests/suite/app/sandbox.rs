//! What an analysis and its checkers can access under Landlock.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;

use super::database::Database;
use super::server::{Deployment, Server, read_proc_file};
use super::{
    assert_check_run, assert_reviewed_once, create_deployment, create_deployment_with, open_pull,
    open_pull_in,
};
use crate::dependencies::index::Index;
use crate::fake_github::{FIRST, INSTALLATION};
use crate::support::{CommandOutput, DOUBLE, Project, get_installed_environment, wait_until};

const MYPY_SETTINGS: (&str, &str) = ("mypy.ini", "[mypy]\n");

/// The checker `mypy` evaluates each line of `bin/probes` inside the sandbox, writes those that
/// succeed to `allowed` in its temporary directory, and waits until that file is deleted.
fn install_probe(deployment: &Deployment) {
    let script = format!(
        r#"PATH=/usr/bin:/bin
while read -r probe; do
    if (eval "$probe") >/dev/null 2>&1 </dev/null; then echo "$probe"; fi
done <"${{0%/*}}/probes" >"$TMPDIR/partial"
mv "$TMPDIR/partial" "$TMPDIR/allowed"
while [ -e "$TMPDIR/allowed" ]; do sleep 0.1; done
exec "{}" "$@""#,
        get_installed_environment("checkers").join("bin/mypy").display()
    );
    deployment.directory.write_program("bin/mypy", &script);
}

fn wait_for_data_file(server: &Server, name: &str) -> PathBuf {
    let find_file = || server.list_data_files().into_iter().find(|path| path.ends_with(name));
    wait_until(name, || find_file().is_some());
    find_file().unwrap()
}

/// Starts the review of `FIRST`, and returns the `probes` that succeed in its checker.
fn run_probes(server: &Server, probes: &[String]) -> Vec<String> {
    server
        .directory
        .write_file("bin/probes", probes.iter().map(|probe| format!("{probe}\n")).join(""));
    server.send_pull_event(FIRST, "opened");
    let allowed = fs::read_to_string(wait_for_data_file(server, "allowed")).unwrap();
    allowed.lines().map(str::to_owned).collect()
}

/// Probes with the key, the env file and the data directory in `directory`. `bin` is on `PATH`.
fn assert_secrets_are_denied(directory: &str, sandbox_mode: &str) {
    let deployment = create_deployment_with(&[MYPY_SETTINGS], Database::Sqlite);
    install_probe(&deployment);
    let (root, base) =
        (deployment.directory.root.clone(), deployment.directory.root.join(directory));
    deployment.directory.write_file(&format!("{directory}/app.env"), "HINTSMITH_WORKERS=1\n");
    deployment.directory.write_file("bin/public.txt", "text").write_file("private.txt", "text");
    fs::rename(root.join("key.pem"), base.join("app.pem")).unwrap();
    symlink(base.join("app.pem"), root.join("bin/symbolic-link")).unwrap();
    fs::hard_link(base.join("app.pem"), base.join("hard-link")).unwrap();
    let server = deployment
        .with_variable("HINTSMITH_PRIVATE_KEY_FILE", format!("{directory}/app.pem"))
        .with_variable("HINTSMITH_DATA_DIR", base.join("data"))
        .with_variable("HINTSMITH_SANDBOX", sandbox_mode)
        .start_server_with(|command| {
            command.arg("--env-file").arg(format!("{directory}/app.env"));
        });
    let other = open_pull_in(&server, "example/other", INSTALLATION);
    server.run_review(other, "opened");
    let other_job =
        hintsmith_system::cache::Entry::open_entry(&base.join("data/scratch"), "other").unwrap();
    fs::write(other_job.get_path().join("b.py"), DOUBLE).unwrap();

    let expand_placeholders = |probe: &&str| {
        probe
            .replace("ROOT", root.to_str().unwrap())
            .replace("BASE", base.to_str().unwrap())
            .replace("SERVER", &server.get_pid().to_string())
            .replace("OWN", &FIRST.repository.to_string())
            .replace("OTHER", &other.repository.to_string())
    };
    let allowed = [
        "cat ROOT/bin/public.txt",
        "cat BASE/data/repositories/OWN/content/HEAD",
        "touch BASE/data/dependencies/OWN/content/new",
        r#"touch "$TMPDIR/new""#,
    ];
    let denied = [
        "cat BASE/app.pem",
        "cat BASE/hard-link",
        "cat ROOT/bin/symbolic-link",
        r#"ln BASE/app.pem "$TMPDIR/link""#,
        "cat BASE/app.env",
        "cat BASE/data/hintsmith.sqlite",
        "cat BASE/data/hintsmith.sqlite-wal",
        "ls BASE/data/scratch",
        "cat BASE/data/scratch/other/content/b.py",
        "cat BASE/data/repositories/OTHER/content/HEAD",
        "ls BASE/data/dependencies/OTHER/content",
        "touch BASE/data/repositories/OWN/content/new",
        "touch ROOT/bin/new",
        "cat ROOT/private.txt",
        "cat /proc/SERVER/cmdline",
        "cat /proc/SERVER/status",
        "ls /proc/SERVER",
    ];
    let probes = allowed.iter().chain(&denied).map(expand_placeholders).collect_vec();
    let expected = if sandbox_mode == "on" { &probes[..allowed.len()] } else { &probes[..] };
    assert_eq!(run_probes(&server, &probes), expected);
}

#[test]
fn secrets_and_other_jobs_are_denied() {
    assert_secrets_are_denied(".", "on");
}

#[test]
fn secrets_are_denied_below_a_directory_that_checkers_need() {
    assert_secrets_are_denied("bin", "on");
    assert_secrets_are_denied("bin/nested/settings", "on");
}

/// The control: each probe fails only because of the sandbox.
#[test]
fn every_probe_succeeds_without_the_sandbox() {
    assert_secrets_are_denied(".", "off");
}

#[test]
fn extra_read_paths_exclude_secrets() {
    let deployment = create_deployment_with(&[MYPY_SETTINGS], Database::Sqlite);
    install_probe(&deployment);
    deployment.directory.write_file("notes.txt", "text");
    let (root, tools) =
        (deployment.directory.root.clone(), Project::new(&[("plugin.txt", "text")]));
    let paths = format!("{}:{}", root.display(), tools.root.display());
    let server = deployment.with_variable("HINTSMITH_SANDBOX_READ_PATHS", paths).start_server();
    let files = [root.join("notes.txt"), tools.root.join("plugin.txt"), root.join("key.pem")];
    let probes = files.map(|file| format!("cat {}", file.display()));
    assert_eq!(run_probes(&server, &probes), probes[..2]);
}

#[test]
fn a_sandboxed_checker_does_not_outlive_the_server() {
    let deployment = create_deployment_with(&[MYPY_SETTINGS], Database::Sqlite);
    install_probe(&deployment);
    let mut server = deployment.start_server();
    run_probes(&server, &[r#"sleep 600 & echo $! >"$TMPDIR/sleep-id""#.into()]);
    let id = fs::read_to_string(wait_for_data_file(&server, "sleep-id")).unwrap();
    let is_running = || !read_proc_file(id.trim().parse().unwrap(), "cmdline").is_empty();
    assert!(is_running());
    server.kill_process();
    wait_until("the checker's child to exit", || !is_running());
}

/// The data directory is inside a repository with settings files, none of which can be opened.
fn assert_checker_confirms(name: &str, settings: (&str, &str)) {
    let deployment = create_deployment_with(&[settings], Database::Sqlite);
    let directory = &deployment.directory;
    directory.run_git(&["init"]);
    for file in [".gitconfig", ".gitignore", ".config/git/ignore", "pyproject.toml", "setup.cfg"] {
        directory.write_file(file, "");
    }
    let path = format!(
        "{}:{}",
        get_installed_environment("checkers").join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let home = directory.root.clone();
    let server = deployment.with_variable("PATH", path).with_variable("HOME", home).start_server();
    let run = server.run_review(FIRST, "opened");
    assert_check_run(&run, "success", &[&format!("Checked by ty, {name}.")]);
    assert!(!run.to_string().contains("denied"), "{run}");
    assert_eq!(server.github.count_posts(), (1, 1));
}

#[test]
fn mypy_runs_in_the_sandbox() {
    assert_checker_confirms("mypy", MYPY_SETTINGS);
}

#[test]
fn pyright_runs_in_the_sandbox() {
    assert_checker_confirms("pyright", ("pyrightconfig.json", "{}"));
    assert_checker_confirms("basedpyright", ("pyproject.toml", "[tool.basedpyright]\n"));
}

#[test]
fn pyrefly_runs_in_the_sandbox() {
    assert_checker_confirms("pyrefly", ("pyrefly.toml", ""));
}

#[test]
fn mypy_linked_from_another_installation_rejects_an_annotation() {
    let deployment = create_deployment_with(&[MYPY_SETTINGS], Database::Sqlite);
    symlink(
        get_installed_environment("checkers").join("bin/mypy"),
        deployment.directory.root.join("bin/mypy"),
    )
    .unwrap();
    let server = deployment.start_server();
    // ty lets a name change its type, and mypy does not once the function is annotated.
    let rebinding = "def show():\n    size = 1\n    size = 'one'\n    print(size)\n";
    let pull = open_pull(&server, "b.py", &format!("{rebinding}\n\n{DOUBLE}"));
    assert_check_run(&server.run_review(pull, "opened"), "success", &["Checked by ty, mypy."]);
    let comments = server.github.list_comments(pull);
    assert!(comments.len() == 1 && comments[0].to_string().contains("def double"), "{comments:#?}");

    // A fork's pull request has a cache of its own.
    let caches = server.get_data_directory().join("checker-caches");
    let files = server.list_data_files().into_iter().filter(|path| path.ends_with("CACHEDIR.TAG"));
    let names =
        files.filter_map(|path| Some(path.strip_prefix(&caches).ok()?.iter().next()?.to_owned()));
    assert_eq!(names.collect_vec(), [&*format!("{}-{}", pull.repository, pull.number)]);
}

#[test]
fn a_configured_checker_that_is_missing_blocks_suggestions() {
    let deployment = create_deployment_with(&[MYPY_SETTINGS], Database::Sqlite);
    let server = deployment.with_variable("HINTSMITH_RETRY_SECONDS", "3000").start_server();
    assert_check_run(&server.run_review(FIRST, "opened"), "neutral", &["mypy is not installed"]);
    assert_eq!(server.github.count_posts(), (0, 0));
}

#[test]
fn uv_fetches_dependencies_in_the_sandbox() {
    let index = Index::start_server();
    index.publish_wheel("clock", "1", &[], &[("clock.pyi", "def read() -> complex: ...\n")]);
    let files = [("requirements.txt", "clock\n"), ("hintsmith.toml", "min-confidence = 0.3\n")];
    let deployment = create_deployment_with(&files, Database::Sqlite);
    let home = deployment.directory.root.clone();
    let server = (deployment
        .with_variable("PATH", get_installed_environment("uv").join("bin"))
        .with_variable("HOME", home))
    .with_variable("HINTSMITH_INDEX_URL", &index.url)
    .start_server();
    let pull =
        open_pull(&server, "b.py", "import clock\n\n\ndef sample():\n    return clock.read()\n");
    let run = server.run_review(pull, "opened");
    assert!(format!("{:?}", server.github.list_comments(pull)).contains("-> complex"), "{run}");

    let has_stub = || server.list_data_files().iter().any(|path| path.ends_with("clock.pyi"));
    assert!(has_stub());
    let event = server.github.lock_state().uninstall_app(INSTALLATION);
    server.deliver_event(&event);
    wait_until("the dependencies to be deleted", || !has_stub());
}

/// Simulates a kernel without `system_call` for the process of `command`.
fn remove_system_call(command: &mut Command, system_call: libc::c_long) {
    let create_instruction =
        |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        create_instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        create_instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, system_call as u32),
        create_instruction(
            libc::BPF_RET | libc::BPF_K,
            0,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        ),
        create_instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: two system calls, which are safe between fork and exec; `program` outlives them.
    unsafe {
        command.pre_exec(move || {
            let program =
                libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            match libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        });
    }
}

#[test]
fn without_landlock_the_server_starts_only_if_the_sandbox_is_off() {
    let deployment = create_deployment(Database::Sqlite);
    let system_calls = [
        libc::SYS_landlock_create_ruleset,
        libc::SYS_landlock_add_rule,
        libc::SYS_landlock_restrict_self,
    ];
    for system_call in system_calls {
        let mut command = deployment.build_command();
        remove_system_call(&mut command, system_call);
        let run = CommandOutput::from_command(&mut command);
        run.assert_rejected("Landlock");
        run.assert_rejected("HINTSMITH_SANDBOX=off");
    }
    let server = (deployment.with_variable("HINTSMITH_SANDBOX", "off"))
        .start_server_with(|command| remove_system_call(command, system_calls[0]));
    assert!(server.read_log().contains("analyses can read the private key"));
    server.send_pull_event(FIRST, "opened");
    assert_reviewed_once(&server);
}

#[test]
fn the_start_up_log_names_the_sandbox_and_missing_checkers() {
    let server = create_deployment(Database::Sqlite).start_server();
    let lines = server.read_log_lines();
    assert!(lines.iter().any(|line| line["landlock_abi"].as_u64() >= Some(2)));
    assert!(lines.iter().any(|line| line["checkers"] == "mypy, pyright, basedpyright, pyrefly"));
}
