//! `--format github`, `sarif` and `rdjson`.

use serde_json::{Value, json};

use crate::support::{CommandOutput, DOUBLE, Project, build_hintsmith_command};

const PATH: &str = "api/café 1,2.py";
/// `double` gets a fix, `get_root` needs an import, and `describe` stays partial.
const SOURCE: &str = "from helper import make_path


def double(n: int, unit: str = 'é𐐀'):  # é𐐀
    return n * 2


def negate(
    flag=False,
):  # é𐐀
    return not flag


def get_root():
    return make_path()


def describe(unknown):
    return 'text'
";
const HELPER: &str = "from pathlib import Path\n\n\ndef make_path() -> Path:\n    return Path()\n";

/// A project in `api`, whose branch adds `source`.
fn create_project(source: &str) -> Project {
    let project = Project::with_branches(&[("api/pyproject.toml", ""), ("api/helper.py", HELPER)]);
    project.write_file(PATH, source);
    project
}

fn list_variants() -> [String; 2] {
    [SOURCE.to_owned(), format!("\u{feff}{}", SOURCE.trim_end().replace('\n', "\r\n"))]
}

fn annotate_signatures(source: &str) -> String {
    (source.replace("'é𐐀'):", "'é𐐀') -> int:").replace("flag=False", "flag: bool = False"))
        .replace("\n):", "\n) -> bool:")
}

/// The byte offset of a position whose column counts `count_units` for each character.
fn find_offset(text: &str, line: &Value, column: &Value, count_units: fn(char) -> usize) -> usize {
    let lines = text.split_inclusive('\n').take(line.as_u64().unwrap() as usize - 1);
    let (mut offset, mut unit_count) = (lines.map(str::len).sum::<usize>(), 1);
    while unit_count != column.as_u64().unwrap() as usize {
        let character = text[offset..].chars().next().unwrap();
        offset += character.len_utf8();
        unit_count += count_units(character);
    }
    offset
}

fn apply_edits(text: &str, mut edits: Vec<(usize, usize, &str)>) -> String {
    edits.sort();
    let mut text = text.to_owned();
    for (start, end, replacement) in edits.into_iter().rev() {
        text.replace_range(start..end, replacement);
    }
    text
}

#[test]
fn sarif_fixes_count_utf16_units_and_need_no_import() {
    for (source, command) in list_variants().iter().zip(["review", "annotate"]) {
        let project = create_project(source);
        let log = project.run_hintsmith(&[command, "api", "--format", "sarif"]).parse_json();
        assert_eq!(log["version"], "2.1.0");
        assert_eq!(log["runs"][0]["columnKind"], "utf16CodeUnits");
        let (mut edits, mut unfixed) = (Vec::new(), String::new());
        for result in log["runs"][0]["results"].as_array().unwrap() {
            let artifact = &result["locations"][0]["physicalLocation"]["artifactLocation"];
            assert_eq!(artifact["uri"], "api/caf%C3%A9%201%2C2.py");
            let change = &result["fixes"][0]["artifactChanges"][0];
            if change.is_null() {
                unfixed += result["message"]["text"].as_str().unwrap();
                continue;
            }
            assert_eq!(change["artifactLocation"], *artifact);
            let replacement = &change["replacements"][0];
            let region = &replacement["deletedRegion"];
            let [start, end] =
                [["startLine", "startColumn"], ["endLine", "endColumn"]].map(|[line, column]| {
                    find_offset(source, &region[line], &region[column], char::len_utf16)
                });
            edits.push((start, end, replacement["insertedContent"]["text"].as_str().unwrap()));
        }
        assert_eq!(apply_edits(source, edits), annotate_signatures(source), "{log:#}");
        for expected in ["Types for get_root", "from pathlib import Path", "Types for describe"] {
            assert!(unfixed.contains(expected), "{log:#}");
        }
    }
}

#[test]
fn rdjson_suggestions_count_bytes_and_omit_partial_signatures() {
    for (source, command) in list_variants().iter().zip(["annotate", "review"]) {
        let project = create_project(source);
        let log = project.run_hintsmith(&[command, "api", "--format", "rdjson"]).parse_json();
        let diagnostics = log["diagnostics"].as_array().unwrap();
        assert_eq!(diagnostics.len(), 3, "{log:#}");
        assert!(diagnostics.iter().all(|entry| entry["location"]["path"] == PATH), "{log:#}");
        let suggestions =
            diagnostics.iter().flat_map(|entry| entry["suggestions"].as_array().unwrap());
        let edits = suggestions.map(|suggestion| {
            let [start, end] = ["start", "end"].map(|key| {
                let position = &suggestion["range"][key];
                find_offset(source, &position["line"], &position["column"], char::len_utf8)
            });
            (start, end, suggestion["text"].as_str().unwrap())
        });
        assert_eq!(apply_edits(source, edits.collect()), annotate_signatures(source), "{log:#}");
    }
}

#[test]
fn rdjson_paths_start_from_the_current_directory_and_columns_follow_a_bom() {
    let project = create_project(&format!("\u{feff}{DOUBLE}"));
    project.write_file("web/index.html", "");
    let mut command = build_hintsmith_command();
    command.current_dir(project.root.join("web")).args(["review", "../api", "--format=rdjson"]);
    let log = CommandOutput::from_command(&mut command).parse_json();
    let range = json!({"start": {"line": 1, "column": 4}, "end": {"line": 1, "column": 23}});
    let expected = json!({"path": format!("../{PATH}"), "range": range});
    assert_eq!(log["diagnostics"][0]["location"], expected);
}

#[test]
fn github_output_has_repository_text_only_in_commands() {
    let project = create_project(SOURCE);
    project.write_file("api/##[error]broken.py", "def (");
    let output = project.run_hintsmith(&["review", "api", "--format", "github", "--check"]);
    assert_eq!(output.status, Some(1), "{output:#?}");
    let expected = "::notice file=api/café 1%2C2.py,line=4,title=Types for double::-> int";
    assert!(output.stdout.contains(expected), "{output:#?}");
    assert!(output.stdout.contains("::warning title=hintsmith::Skipped api/##"), "{output:#?}");
    assert!(output.stdout.lines().all(|line| line.starts_with("::")), "{output:#?}");
    assert!(!output.stderr.contains(".py"), "{output:#?}");
}

#[test]
fn written_files_get_no_fixes_and_an_empty_report_is_valid() {
    let project = Project::new(&[("a.py", DOUBLE)]);
    let log = project.run_hintsmith(&["annotate", "--format", "sarif", "--write"]).parse_json();
    let result = &log["runs"][0]["results"][0];
    assert!(result["ruleId"] == "missing-annotation" && result["fixes"].is_null(), "{log:#}");
    let log = project.run_hintsmith(&["annotate", "--format", "sarif"]).parse_json();
    assert_eq!(log["runs"][0]["results"], json!([]));
    project.run_hintsmith(&["annotate", "--format=sarif", "--guards"]).assert_rejected("--guards");
}
