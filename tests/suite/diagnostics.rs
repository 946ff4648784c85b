//! How the diagnostics of external checkers are identified and attributed to slots.

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, DOUBLE, DOUBLE_ANNOTATED, Project, build_hintsmith_command, extract_column,
    get_installed_environment,
};

const MYPY_INI: (&str, &str) = ("mypy.ini", "[mypy]\n");
const FUNCTION_COUNT: usize = 40;

/// Runs hintsmith with the real checkers or, given `fake_mypy`, with that shell script as mypy.
fn run_hintsmith(project: &Project, fake_mypy: Option<&str>, args: &[&str]) -> CommandOutput {
    let programs = Project::new(&[]);
    let mut directory = get_installed_environment("checkers").join("bin");
    if let Some(script) = fake_mypy {
        programs.write_program("mypy", &format!("{FAKE_MYPY_PRELUDE}{script}\nfinish"));
        directory = programs.root.clone();
    }
    let mut command = build_hintsmith_command();
    command.env("PATH", format!("{}:/usr/bin:/bin", directory.display()));
    CommandOutput::from_command(command.current_dir(&project.root).args(args))
}

/// Sets `$run` to the number of the run and `$is_cached`, and defines functions for the script.
const FAKE_MYPY_PRELUDE: &str = r#"
echo >> "$0.runs"; run=$(wc -l < "$0.runs"); count=0
while [ $# -gt 0 ] && [ "$1" != --cache-dir ]; do shift; done
[ -f "$2/marker" ] && is_cached=true || is_cached=false; mkdir -p "$2"; touch "$2/marker"
is_annotated() { grep -q -e "def $1(.*->" a.py; }
report() { echo "$1: error: $2  [misc]"; count=$((count + 1)); }
crash() { echo 'INTERNAL ERROR' >&2; exit 2; }
finish() {
    [ $count = 0 ] && exec echo 'Success: no issues'
    echo "Found $count errors in 1 file"; exit 1
}
"#;

/// `a.py` has the functions `f0` to `f39`. `b.py` imports it, and `c.py` does not.
fn create_project() -> Project {
    let functions = (0..FUNCTION_COUNT).map(|index| DOUBLE.replace("double", &format!("f{index}")));
    let importer = "import a\n".to_owned() + &"print(1)\n".repeat(FUNCTION_COUNT);
    let library = functions.collect::<String>();
    Project::new(&[MYPY_INI, ("a.py", &library), ("b.py", &importer), ("c.py", "print(1)\n")])
}

/// Asserts that all functions are annotated but `expected_withheld`, and returns the report.
#[track_caller]
fn assert_withheld(fake_mypy: &str, expected_withheld: &[usize]) -> Value {
    let report = run_hintsmith(&create_project(), Some(fake_mypy), &["annotate", "--format=json"])
        .parse_json();
    let names: Vec<_> = expected_withheld.iter().map(|index| format!("f{index}")).collect();
    assert_eq!(extract_column(&report["withheld"], "entity"), json!(names), "{fake_mypy}");
    assert_eq!(report["checkers"], json!(["ty", "mypy"]));
    let annotation_count = report["patch"][0]["annotations"].as_array().unwrap().len();
    assert_eq!(annotation_count, FUNCTION_COUNT - names.len());
    report
}

#[test]
fn error_that_mypy_rewords_from_its_cache_is_not_new() {
    // mypy omits the first parameter of `sha256` from the message in every run but the first.
    let hashers = "import hashlib\n\nimport a\n\n\nclass Base:\n    digest = hashlib.sha256\n\n\n\
                   class Plain(Base):\n    digest = None\n\n\nprint(a.double(1))\n";
    let project = Project::with_branches(&[MYPY_INI, ("hashers.py", hashers)]);
    project.write_file("a.py", DOUBLE);
    let report = run_hintsmith(&project, None, &["review", "--format=json"]).parse_json();
    assert_eq!(report["checkers"], json!(["ty", "mypy"]));
    assert_eq!(extract_column(&report["suggestions"], "entity"), json!(["double"]), "{report:#}");
}

#[test]
fn strict_mypy_accepts_partial_signature_unless_error_count_rises() {
    let code = "import json\n\n\ndef greet(name, zq):\n    print(name.upper(), zq)\n\n\n\
                def lookup(key, zq):\n    print(key.upper())\n    return zq.zork\n\n\n\
                greet('a', json.loads('1'))\nlookup('a', json.loads('1'))\n";
    let project = Project::new(&[("mypy.ini", "[mypy]\nstrict = true\n"), ("a.py", code)]);
    let report =
        run_hintsmith(&project, None, &["annotate", "--write", "--format=json"]).parse_json();
    // `lookup(key: str, zq)` has two no-untyped-def errors, for `zq` and for the return type.
    let expected = code.replace("greet(name, zq):", "greet(name: str, zq) -> None:");
    assert_eq!(project.read_file("a.py"), expected, "{report:#}");
    assert_eq!(extract_column(&report["withheld"], "entity"), json!(["lookup"]));
}

#[test]
fn error_whose_message_names_an_inferred_type_is_not_new() {
    let user = "from a import double\n\nsize: str = (double(1), 1)\n";
    for checker in ["mypy", "pyright", "pyrefly"] {
        let project = Project::new(&[("a.py", DOUBLE), ("b.py", user)]);
        let args = ["annotate", "a.py", "--write", "--min-confidence=0.3", "--checker", checker];
        let run = run_hintsmith(&project, None, &args).assert_success();
        assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED, "{run:#?}");
    }
}

#[test]
fn second_error_with_same_rule_and_location_is_new() {
    let script = "is_annotated f7 && report b.py:2 Second; report b.py:2 Unchanged";
    let report = assert_withheld(script, &[7]);
    assert_eq!(report["withheld"][0]["reason"], "mypy would report at b.py:2: Second");
}

#[test]
fn error_that_annotations_do_not_cause_removes_none() {
    for file in ["b.py", "c.py"] {
        for condition in ["$is_cached", "[ $run -gt 1 ]", "[ $run = 2 ]"] {
            let script = format!(
                "{condition} && report {file}:1 Unstable; is_annotated f3 && report b.py:2 Real"
            );
            let report = assert_withheld(&script, &[3]);
            assert_eq!(report["withheld"][0]["reason"], "mypy would report at b.py:2: Real");
        }
    }
}

#[test]
fn error_with_many_independent_causes_removes_only_those() {
    let script = "for n in 2 9 17 18 25 31 38; do is_annotated f$n && found=1; done\n\
                  [ -n \"$found\" ] && report b.py:2 No";
    assert_withheld(script, &[2, 9, 17, 18, 25, 31, 38]);
}

#[test]
fn error_that_needs_two_annotations_removes_one() {
    assert_withheld("is_annotated f5 && is_annotated f30 && report b.py:2 No", &[5]);
}

#[test]
fn many_unexplained_errors_share_runs() {
    let script = "[ $run -gt 22 ] && crash\n\
                  for n in $(seq 1 3 39); do is_annotated f$n && report b.py:$((n + 1)) No; done";
    assert_withheld(script, &Vec::from_iter((1..FUNCTION_COUNT).step_by(3)));
}

#[test]
fn long_chain_of_errors_removes_only_its_functions() {
    // Removing a function's annotation causes an error in the next one.
    let script = "is_annotated f0 && report a.py:2 No\n\
                  grep -q -e '->' a.py && for n in $(seq 1 15); do\n\
                  is_annotated f$n && ! is_annotated f$((n - 1)) && report a.py:$((2 * n + 2)) No\n\
                  done";
    assert_withheld(script, &Vec::from_iter(0..=15));
}

#[test]
fn crash_removes_only_the_annotation_that_causes_it() {
    let report = assert_withheld("is_annotated f21 && crash", &[21]);
    assert!(report["withheld"][0]["reason"].as_str().unwrap().ends_with("INTERNAL ERROR"));
    assert_withheld("$is_cached && crash", &[]);
}

#[test]
fn checker_that_stops_working_fails_the_run() {
    let run = run_hintsmith(&create_project(), Some("[ $run -gt 1 ] && crash"), &["annotate"]);
    run.assert_rejected("mypy failed on the unmodified project");
    run.assert_rejected("--checker none");
}

#[test]
fn blocking_error_does_not_hide_other_errors() {
    let script = "if is_annotated f12; then report b.py:3 Blocking\n\
                  echo 'Found 1 error in 1 file (errors prevented further checking)'; exit 2; fi\n\
                  is_annotated f33 && report b.py:2 Real";
    let report = assert_withheld(script, &[12, 33]);
    let expected = ["mypy would report at b.py:3: Blocking", "mypy would report at b.py:2: Real"];
    assert_eq!(extract_column(&report["withheld"], "reason"), json!(expected));
}

#[test]
fn error_in_another_file_removes_only_the_guard_that_causes_it() {
    let code = "def first(one) -> str:\n    return one.upper()\n\n\n\
                def second(two) -> str:\n    return two.upper()\n\n\n\
                first('a')\nfirst('b')\nsecond('a')\nsecond('b')\n";
    let project = Project::new(&[MYPY_INI, ("a.py", code), ("b.py", "import a\n")]);
    let script = "grep -q 'isinstance(two' a.py && report b.py:1 No";
    let args = ["annotate", "--guards", "--write", "--min-confidence=0.4"];
    run_hintsmith(&project, Some(script), &args).assert_success();
    let result = project.read_file("a.py");
    assert!(result.contains("assert isinstance(one, str)"), "{result}");
    assert!(result.contains("two: str") && !result.contains("isinstance(two"), "{result}");
}

#[test]
fn error_in_stub_user_keeps_same_named_function_that_it_cannot_import() {
    let project = Project::new(&[MYPY_INI, ("a.py", DOUBLE), ("other.py", DOUBLE)]);
    project.write_file("b.py", "from a import double\n\nprint(double(1))\n");
    // The unchanged error has the same rule and location as the new one.
    let script = "report b.py:3 Unchanged; grep -qs -e '-> int' a.pyi && report b.py:3 Second";
    run_hintsmith(&project, Some(script), &["stubs"]).assert_success();
    assert!(!project.read_file("a.pyi").contains("-> int"));
    assert!(project.read_file("other.pyi").contains("def double(n: int) -> int"));
}

#[test]
fn error_that_stubs_do_not_cause_withholds_no_stub() {
    for file in ["b.py", "c.py"] {
        let project = create_project();
        let script = format!("[ $run -gt 1 ] && report {file}:1 Unstable");
        let run = run_hintsmith(&project, Some(&script), &["stubs"]).assert_success();
        assert_eq!(
            project.read_file("a.pyi").matches("-> int").count(),
            FUNCTION_COUNT,
            "{run:#?}"
        );
        assert!(project.root.join("b.pyi").exists() && project.root.join("c.pyi").exists());
    }
}

#[test]
fn error_in_unrelated_file_withholds_only_the_stub_that_causes_it() {
    let project = create_project();
    let script = "[ -f b.pyi ] && report tests/test_c.py:1 No";
    project.write_file("tests/test_c.py", "print(1)\n");
    run_hintsmith(&project, Some(script), &["stubs"]).assert_success();
    let stubs = ["a.pyi", "b.pyi", "c.pyi"].map(|path| project.root.join(path).exists());
    assert_eq!(stubs, [true, false, true]);
}
