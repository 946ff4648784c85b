//! Property tests on random projects. `HINTSMITH_TEST_SEED` sets the seed.

mod programs;

use std::collections::BTreeSet;
use std::sync::Arc;

use hintsmith_checker::{Checker, Environment};
use hintsmith_python::project::Settings;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, build_hintsmith_command, get_seed};

const PROJECT_COUNT: u64 = 6;
/// Admits low-confidence types, so that the checker rejects some.
const LOW_THRESHOLD: &str = "--min-confidence=0.2";
/// Variants of line endings, BOM, indentation and final newline.
const FILE_FORMATS: &[fn(&str) -> String] = &[
    |text| text.to_owned(),
    |text| text.replace('\n', "\r\n"),
    |text| format!("\u{feff}{text}"),
    |text| text.replace("    ", "\t"),
    |text| text.trim_end().to_owned(),
    |text| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("    ", "\t")),
];

fn iter_seeds() -> impl Iterator<Item = u64> {
    (0..PROJECT_COUNT).map(|index| get_seed() * PROJECT_COUNT + index)
}

/// Adds the files on the feature branch, in `directory`. No signature is long enough to wrap.
fn create_project(seed: u64, directory: &str, format_file: fn(&str) -> String) -> Project {
    let project = Project::with_branches(&[]);
    let settings =
        "[project]\nrequires-python = '>=3.10'\n[tool.black]\nline-length = 300\n[tool.ty]\n";
    project.write_file(&format!("{directory}pyproject.toml"), format_file(settings)).commit_all();
    project.run_git(&["branch", "--force", "main"]);
    for (path, text) in programs::generate_project(seed) {
        project.write_file(&format!("{directory}{path}"), format_file(&text));
    }
    project
}

/// Every annotation of a report, as the slot's name and its type.
fn collect_annotations(report: &Value) -> BTreeSet<String> {
    let entries = report["patch"].as_array().unwrap().iter();
    let entries = entries.flat_map(|file| file["annotations"].as_array().unwrap());
    entries
        .map(|entry| json!([entry["entity"], entry["slot"], entry["type"]]).to_string())
        .collect()
}

/// For each kind of slot, a pattern that captures the `annotation`, and the text without it.
/// The programs have one parameter besides `self`, and no annotation of their own.
const ANNOTATION_PATTERNS: [(&str, &str); 4] = [
    (r"(?m)^(\s*def .*\)) -> (?<annotation>[^:]*):", "$1:"),
    (r"(?m)^(\s*def \w+\((?:self, )?\w+): (?<annotation>[^=\n]*) = ", "$1="),
    (r"(?m)^(\s*def \w+\((?:self, )?\w+): (?<annotation>[^=\n]*)\):", "$1):"),
    (r"(?m)^(\s*[\w.]+): (?<annotation>[^=\n]*) = ", "$1 = "),
];

/// Returns `code` without annotations, and each annotation with its line and pattern index.
fn split_annotations(code: &str) -> (String, BTreeSet<(usize, usize, String)>) {
    let (mut code, mut annotations) = (code.to_owned(), BTreeSet::new());
    for (index, (pattern, replacement)) in ANNOTATION_PATTERNS.into_iter().enumerate() {
        let pattern = Regex::new(pattern).unwrap();
        for captures in pattern.captures_iter(&code) {
            let annotation = captures.name("annotation").unwrap();
            let line = code[..annotation.start()].lines().count();
            annotations.insert((line, index, annotation.as_str().to_owned()));
        }
        code = pattern.replace_all(&code, replacement).into_owned();
    }
    (code, annotations)
}

#[test]
fn removing_the_annotations_restores_the_original_bytes() {
    let added = Regex::new(r#"^\s*(from [\w.]+ import .*|if TYPE_CHECKING:|\w+ = TypeVar.*|)\s*$"#);
    let added = added.unwrap();
    for (seed, format_file) in iter_seeds().zip(FILE_FORMATS) {
        let project = create_project(seed, "", *format_file);
        let report = project
            .run_hintsmith(&["annotate", "--write", "--format=json", LOW_THRESHOLD])
            .parse_json();
        assert!(collect_annotations(&report).len() > 15, "seed {seed}: {report:#}");
        for (path, text) in programs::generate_project(seed) {
            let (before, after) = (format_file(&text), project.read_file(&path));
            let [(old_head, old_body), (head, body)] =
                [&before, &after].map(|source| source.split_once(programs::BODY_MARKER).unwrap());
            assert_eq!(split_annotations(body).0, old_body, "seed {seed}");
            let mut old_lines = old_head.split_inclusive('\n').peekable();
            for line in head.split_inclusive('\n') {
                assert!(old_lines.next_if_eq(&line).is_some() || added.is_match(line), "{after}");
            }
            assert_eq!(old_lines.next(), None, "seed {seed}: {after}");
        }
    }
}

/// ty's errors with `accepted` applied. Each replaces one line, so line numbers are stable.
fn collect_errors(checker: &mut Checker, accepted: &[&Value]) -> BTreeSet<(String, usize, String)> {
    let project = checker.project.clone();
    let texts = project.iter_files().map(|file| {
        let mut lines: Vec<_> = project.get_text(file).lines().collect();
        for suggestion in accepted.iter().filter(|entry| entry["path"] == project[file].path) {
            assert_eq!(suggestion["start_line"], suggestion["end_line"]);
            let line = suggestion["start_line"].as_u64().unwrap() as usize;
            lines[line - 1] = suggestion["replacement"].as_str().unwrap();
        }
        (file, lines.join("\n") + "\n")
    });
    let texts: Vec<_> = texts.collect();
    texts.iter().for_each(|(file, text)| checker.set_text(*file, text));
    let mut diagnostics = BTreeSet::new();
    for (file, text) in &texts {
        for error in checker.take_snapshot().check_file(*file) {
            let line = text[..error.range.start].matches('\n').count() + 1;
            diagnostics.insert((project[*file].path.clone(), line, error.code));
        }
    }
    diagnostics
}

#[test]
fn no_subset_of_the_suggestions_adds_an_error() {
    let mut withheld_count = 0;
    for seed in iter_seeds() {
        let project = create_project(seed, "", FILE_FORMATS[0]);
        let report =
            project.run_hintsmith(&["review", "--format=json", LOW_THRESHOLD]).parse_json();
        let suggestions: Vec<_> = report["suggestions"].as_array().unwrap().iter().collect();
        assert!(suggestions.len() > 5, "seed {seed}: {report:#}");
        withheld_count += report["withheld"].as_array().unwrap().len();
        let check_subsets = || {
            let files =
                hintsmith_python::project::Project::from_root(&project.root, &Settings::default())?;
            let checker = &mut Checker::new(Arc::new(files), &Environment::default())?;
            let (before, mut random) =
                (collect_errors(checker, &[]), fastrand::Rng::with_seed(seed));
            let singletons = suggestions.iter().map(|entry| vec![*entry]);
            let subsets =
                (0..40).map(|_| suggestions.iter().copied().filter(|_| random.bool()).collect());
            for accepted in singletons.chain(subsets).chain([suggestions.clone()]) {
                let new = &collect_errors(checker, &accepted) - &before;
                assert!(new.is_empty(), "seed {seed}: {new:?} with {accepted:#?}");
            }
            Ok(())
        };
        hintsmith_engine::run_in_thread_pool(1, check_subsets).unwrap();
    }
    assert!(withheld_count > 0, "no type was rejected, so the test is vacuous");
}

#[test]
fn the_output_is_independent_of_the_thread_count() {
    for (seed, command) in iter_seeds().zip(["review", "annotate"].into_iter().cycle()) {
        let project = create_project(seed, "", FILE_FORMATS[0]);
        let [single_threaded, multi_threaded] = ["1", "7"].map(|threads| {
            let mut process = build_hintsmith_command();
            process.current_dir(&project.root).env("RAYON_NUM_THREADS", threads);
            CommandOutput::from_command(process.args([command, "--format=json", LOW_THRESHOLD]))
                .parse_json()
        });
        assert!(
            collect_annotations(&single_threaded).len() > 15,
            "seed {seed}: {single_threaded:#}"
        );
        assert_eq!(single_threaded, multi_threaded, "seed {seed}");
    }
}

#[test]
fn types_are_independent_of_line_endings_bom_and_indentation() {
    let run_review = |directory: &str, format_file| {
        let project = create_project(get_seed(), directory, format_file);
        collect_annotations(
            &project
                .run_hintsmith(&["review", "--format=json", &format!("./{directory}")])
                .parse_json(),
        )
    };
    let expected = run_review("", FILE_FORMATS[0]);
    assert!(expected.len() > 5, "{expected:?}");
    for (index, format_file) in FILE_FORMATS.iter().enumerate() {
        assert_eq!(run_review("мой проект/", *format_file), expected, "file format {index}");
    }
}

#[test]
fn repeated_runs_preserve_annotations_and_converge() {
    for seed in iter_seeds().take(3) {
        let project = create_project(seed, "", FILE_FORMATS[0]);
        let read_bodies = || {
            Vec::from_iter(programs::generate_project(seed).iter().map(|(path, _)| {
                let text = project.read_file(path);
                split_annotations(text.split_once(programs::BODY_MARKER).unwrap().1)
            }))
        };
        let has_converged = (0..10).any(|_| {
            let before = read_bodies();
            let report =
                project.run_hintsmith(&["annotate", "--write", "--format=json"]).parse_json();
            for (before, after) in before.iter().zip(read_bodies()) {
                let is_preserved = before.0 == after.0 && before.1.is_subset(&after.1);
                assert!(is_preserved, "seed {seed}: {before:?}\nbecame\n{after:?}");
            }
            collect_annotations(&report).is_empty()
        });
        assert!(has_converged, "seed {seed}");
        let annotation_count: usize = read_bodies().iter().map(|body| body.1.len()).sum();
        assert!(annotation_count > 5, "seed {seed}: only {annotation_count} annotations");
    }
}
