//! Reading traces: bad files, merging, and code that has changed since.

use serde_json::{Value, json};

use super::*;
use crate::support::DOUBLE;

const ORIGINAL: &str = r#"SIZES = []

def scale(size, *rest, factor=2, **options):
    label, total = 'size', None
    return size * factor, f'{label}'

if SIZES:
    def convert(value):
        return value
else:
    def convert(value):
        return value

SIZES.append(scale(convert(1))[0])
"#;
const SIGNATURES: [&str; 2] =
    ["scale(factor: int, size: int) -> (int, str)", "convert(value: int) -> int"];

fn trace_original() -> Project {
    let project = create_project(ORIGINAL);
    trace_script(&project, &get_python("3.9")).assert_success();
    project
}

fn format_sizes_type(project: &Project) -> String {
    let text = project.read_file("main.py");
    let trace = load_trace(project);
    format_union(trace.select_module("main.py", &ModuleIndex::new(&text)).find_variable("SIZES"))
}

#[test]
fn annotations_and_layout_do_not_invalidate_a_trace() {
    let project = trace_original();
    let edited = ORIGINAL
        .replace("SIZES = []", "import typing\n\nSIZES: list[int] = [\n]")
        .replace("size, *rest, factor=2, **options):", "\n    size: int,  # A comment.\n    *rest: int,\n    factor: int = 2,\n    **options: str,\n) -> tuple[int, str]:\n    \"\"\"A docstring.\"\"\"\n    total: int | None")
        .replace("size * factor, f'{label}'", "((size*factor), f\"{label}\")")
        .replace('\n', "\r\n");
    project.write_file("main.py", edited);
    assert_eq!(list_signatures(&project, "main.py"), SIGNATURES);
    assert_eq!(format_sizes_type(&project), "list[int]");
}

#[test]
fn changed_functions_and_variables_are_left_out() {
    let project = trace_original();
    for (old, new) in [
        ("size * factor", "size / factor"),
        ("factor=2", "factor=2.0"),
        ("'size'", "b'size'"),
        ("def scale", "async def scale"),
        ("def scale", "@cache\ndef scale"),
    ] {
        project.write_file("main.py", ORIGINAL.replace(old, new));
        assert_eq!(list_signatures(&project, "main.py"), SIGNATURES[1..], "{new}");
    }
    project.write_file("main.py", ORIGINAL.replace("SIZES = []", "SIZES = {}"));
    assert_eq!(format_sizes_type(&project), "");
}

/// Users keep traces, so neither the format nor a digest may change.
#[test]
fn the_format_and_its_digests_are_stable() {
    let document: Value = serde_json::from_str(&trace_original().read_file(TRACE_PATH)).unwrap();
    let int = "builtins:int";
    assert_eq!((&document["format"], &document["version"]), (&json!("hintsmith-trace"), &json!(1)));
    assert_eq!(
        document["files"],
        json!({"main.py": {
            "functions": [
                {"name": "convert", "digest": "1a948d3c1d674f68", "types": {
                    "parameters": {"value": [int]}, "returns": [int],
                }},
                {"name": "scale", "digest": "e514a00b8e5bb30f", "types": {
                    "parameters": {"factor": [int], "size": [int]},
                    "returns": [{"tuple": [int, "builtins:str"]}],
                }},
            ],
            "variables": [{"name": "SIZES", "digest": "6376f8d227f80ae7", "types": [
                {"instance": "builtins:list", "arguments": [[int]]},
            ]}],
        }})
    );
}

#[test]
fn several_traces_are_merged() {
    let project = trace_original();
    let json = project.read_file(TRACE_PATH);
    project.write_file("other.json", format!("\u{feff}{}\r\n", json.replace(":int", ":float")));
    let paths = [TRACE_PATH, "other.json", TRACE_PATH].map(|path| project.root.join(path));
    project.write_file(TRACE_PATH, Trace::load_files(&paths).unwrap().into_json().unwrap());
    assert_eq!(
        list_signatures(&project, "main.py")[1],
        "convert(value: float | int) -> float | int"
    );
}

#[test]
fn a_bad_trace_gets_one_error_that_names_the_cause() {
    let project = trace_original();
    let json = project.write_file("a.py", DOUBLE).read_file(TRACE_PATH);
    let assert_rejected = |path, cause| {
        let output = project.run_hintsmith(&["annotate", "--trace", path, "a.py"]);
        output.assert_rejected(&format!("cannot read the trace {path}: {cause}"));
    };
    let nested = format!("{}{}", "{\"tuple\":[".repeat(20), "]}".repeat(20));
    for (text, cause) in [
        (json[..json.len() / 2].to_owned(), "it is truncated"),
        (String::new(), "it is truncated"),
        ("SQLite format 3\0".into(), "it is not the JSON output of `hintsmith trace`"),
        ("[]".into(), "it is not the output of `hintsmith trace`"),
        ("{\"version\": 1}".into(), "it is not the output of `hintsmith trace`"),
        (json.replace("\"version\":1", "\"version\":2"), "its format version 2 is newer"),
        (json.replace(":int", ":int`\\u001b"), "it is malformed"),
        (json.replacen("\"builtins:int\"", &nested, 1), "it is malformed"),
    ] {
        project.write_file("bad.json", text);
        assert_rejected("bad.json", cause);
    }
    std::fs::File::create(project.root.join("large.json")).unwrap().set_len(1 << 30).unwrap();
    assert_rejected("large.json", "its size exceeds the limit of 100 MB");
    assert_rejected("missing.json", "No such file");
}

#[test]
fn a_changed_trace_repeats_the_last_write() {
    let project = trace_original();
    project.write_file("a.py", DOUBLE);
    let cache = Project::new(&[]);
    let is_skipped = || {
        let mut command = build_hintsmith_command();
        command.current_dir(&project.root).env("XDG_CACHE_HOME", &cache.root);
        // The Action passes its input as one argument, with line ends.
        command.args(["annotate", "--write", "--trace=hintsmith-trace.json\n", "a.py"]);
        CommandOutput::from_command(&mut command)
            .assert_success()
            .stderr
            .contains("nothing has changed")
    };
    assert!(!is_skipped() && is_skipped());
    project.write_file(TRACE_PATH, project.read_file(TRACE_PATH).replace(":int", ":float"));
    assert!(!is_skipped());
}
