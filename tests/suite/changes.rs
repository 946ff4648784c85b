//! Reading a change from a repository or from a diff file.

mod conventions;
mod formats;
mod new_code;
mod repositories;

use std::ops::RangeInclusive;

use hintsmith::git::Change;

use crate::support::{DOUBLE, Project};

fn generate_lines(lines: RangeInclusive<u32>) -> String {
    lines.map(|line| format!("x{line} = {line}\n")).collect()
}

fn describe_change(change: anyhow::Result<Change>) -> Vec<String> {
    let files = change.unwrap().files;
    files
        .iter()
        .map(|file| format!("{} {:?} in {:?}", file.path, file.touched, file.hunks))
        .collect()
}

fn describe_change_since_main(project: &Project) -> Vec<String> {
    describe_change(Change::from_work_tree(&project.root, Some("main")))
}

fn read_change(project: &Project, diff: &[u8]) -> anyhow::Result<Change> {
    Change::from_diff(&project.root, &project.root, diff)
}

/// A staged change with an edit, renames, a deletion, a binary file and unusual names.
fn create_mixed_change() -> Project {
    let project = Project::with_branches(&[
        ("edited.py", &generate_lines(1..=30)),
        ("old name.py", &generate_lines(31..=50)),
        ("only moved.py", &generate_lines(51..=70)),
        ("deleted.py", &generate_lines(71..=90)),
    ]);
    project.write_file(
        "edited.py",
        generate_lines(1..=4) + "y = 0\n" + &generate_lines(5..=19) + &generate_lines(22..=30),
    );
    project.run_git(&["mv", "old name.py", "new name.py"]);
    project.write_file("new name.py", generate_lines(31..=51));
    project.run_git(&["mv", "only moved.py", "moved here.py"]);
    project.run_git(&["rm", "deleted.py"]);
    project
        .write_file("größe \"1\".py", "z = 1")
        .write_file("crlf.py", "\u{feff}a = 1\r\n\r\nb = 2\r\n");
    project
        .write_file("screen shot.png", b"\0\x01")
        .write_file("notes.txt", "a\n")
        .write_file("empty.py", "");
    project.run_git(&["add", "--all"]);
    project
}

const MIXED_CHANGE: [&str; 4] = [
    "crlf.py [1..=3] in [1..=3]",
    "edited.py [5..=5, 20..=20] in [2..=8, 18..=23]",
    "größe \"1\".py [1..=1] in [1..=1]",
    "new name.py [21..=21] in [18..=21]",
];

#[test]
fn renames_deletions_binaries_and_unusual_names_are_read_from_the_work_tree() {
    let project = create_mixed_change();
    assert_eq!(describe_change_since_main(&project), MIXED_CHANGE);
    project.run_git(&["reset"]);
    assert_eq!(describe_change_since_main(&project), MIXED_CHANGE);
    project.commit_all();
    assert_eq!(describe_change_since_main(&project), MIXED_CHANGE);
}

#[test]
fn a_diff_file_reads_the_same_however_it_was_made_and_saved() {
    let project = create_mixed_change();
    project.commit_all();
    let diff = project.run_git(&["diff", "main"]);
    let utf16 = format!("\u{feff}{diff}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 7] = [
        diff.clone().into(),
        format!("\u{feff}{}", diff.replace('\n', "\r\n")).into(),
        utf16,
        diff.trim_end().into(),
        project.run_git(&["diff", "--binary", "main"]).into(),
        project.run_git(&["-c", "core.quotePath=false", "diff", "main"]).into(),
        project.run_git(&["format-patch", "--stdout", "main"]).into(),
    ];
    for bytes in variants {
        assert_eq!(describe_change(read_change(&project, &bytes)), MIXED_CHANGE);
    }
}

#[test]
fn a_diff_without_hunks_is_an_empty_change() {
    let project = Project::with_branches(&[("a b.py", DOUBLE)]);
    project.run_git(&["mv", "a b.py", "c d.py"]);
    for diff in [project.run_git(&["diff", "main"]), String::new()] {
        assert_eq!(describe_change(read_change(&project, diff.as_bytes())), [""; 0]);
    }
}

#[test]
fn a_deletion_without_context_touches_the_line_before_it() {
    let project = Project::with_branches(&[("a.py", &generate_lines(1..=9))]);
    project.write_file("a.py", generate_lines(2..=5) + &generate_lines(7..=9));
    let diff = project.run_git(&["diff", "-U0"]);
    assert_eq!(
        describe_change(read_change(&project, diff.as_bytes())),
        ["a.py [1..=1, 4..=4] in []"]
    );
}

#[test]
fn later_work_on_the_base_and_ignored_files_are_not_part_of_the_change() {
    let project = Project::with_branches(&[("a.py", "x = 1\n"), (".gitignore", "build/\n")]);
    project.run_git(&["checkout", "main"]);
    project.write_file("a.py", "x = 2\n").commit_all();
    project.run_git(&["checkout", "feature"]);
    project.write_file("build/b.py", DOUBLE).write_file("new/deep/c.py", DOUBLE);
    assert_eq!(describe_change_since_main(&project), ["new/deep/c.py [1..=2] in [1..=2]"]);
}

#[test]
fn a_project_in_a_subdirectory_has_relative_paths_and_the_base_settings() {
    let settings = "[tool.hintsmith]\nmax-comments = 3\n";
    let project = Project::with_branches(&[("app/pyproject.toml", settings)]);
    project.write_file("app/pyproject.toml", settings.replace('3', "4"));
    project.write_file("app/a.py", DOUBLE).write_file("other/b.py", DOUBLE).commit_all();
    let root = project.root.join("app");
    let expected = ["a.py [1..=2] in [1..=2]"];

    let change = Change::from_work_tree(&root, None).unwrap();
    assert_eq!(change.settings.max_comments, 3);
    assert_eq!(describe_change(Ok(change)), expected);
    for args in [&["diff", "main"][..], &["diff", "--relative=app", "main"]] {
        let diff = project.run_git(args);
        assert_eq!(describe_change(Change::from_diff(&root, &root, diff.as_bytes())), expected);
    }
}

#[test]
fn the_default_base_is_the_remotes_main_branch_or_else_the_last_commit() {
    let project = Project::with_branches(&[]);
    project.write_file("a.py", DOUBLE).commit_all();
    project.write_file("b.py", DOUBLE);
    let count_changed_files = || Change::from_work_tree(&project.root, None).unwrap().files.len();
    project.run_git(&["branch", "-m", "main", "stable"]);
    assert_eq!(count_changed_files(), 1);
    project.run_git(&["update-ref", "refs/remotes/origin/stable", "stable"]);
    project.run_git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/stable"]);
    assert_eq!(count_changed_files(), 2);
}

#[test]
fn a_malformed_diff_is_rejected_with_the_cause() {
    let project = Project::with_branches(&[("a.py", "x = 1\n")]);
    project.write_file("a.py", "x = 2\n");
    let get_error =
        |diff: String| read_change(&project, diff.as_bytes()).err().unwrap().to_string();
    assert!(get_error(project.run_git(&["diff", "--color=always"])).contains("colour codes"));
    assert!(get_error(project.run_git(&["diff"]).replace('\n', "\r")).contains("carriage returns"));
}

/// The default of Git for Windows.
#[test]
fn a_checkout_with_autocrlf_has_only_its_real_changes() {
    let project = Project::with_branches(&[("a.py", DOUBLE), ("b.py", "x: int = 1\n")]);
    project.run_git(&["config", "core.autocrlf", "true"]);
    let crlf_text = DOUBLE.replace('\n', "\r\n");
    project.write_file("a.py", &crlf_text).write_file("b.py", format!("x: int = 1\r\n{crlf_text}"));
    let change = describe_change_since_main(&project);
    assert!(matches!(&change[..], [file] if file.starts_with("b.py [2")), "{change:?}");
}
