//! Code that uses the project, and that validation cannot check.

use serde_json::json;

use super::{MYPY_INI, annotate_project};
use crate::support::Project;

const LIBRARY: &str = "def get_size():\n    return 1\n\n\ndef get_name():\n    return 'a'\n";
const CALLER: &str = "from library import get_size\ntext: str = get_size()\n";
const READER: &str = "import typing, library\nprint(typing.get_type_hints(library.get_size))\n";
const NOTEBOOK: &str = r#"{"cells": [{"cell_type": "code", "metadata": {}, "outputs": [],
"source": ["from library import get_size\n", "text: str = get_size()"]}], "nbformat": 4}"#;

/// Asserts that only `get_name` is annotated, and that the reason names `user_path`.
#[track_caller]
fn assert_protected(project: &Project, library_path: &str, user_path: &str) {
    let report = annotate_project(project, &[library_path]);
    assert_eq!(project.read_file(library_path), LIBRARY.replace("name()", "name() -> str"));
    let reason = report["protected"][0]["reason"].as_str().unwrap();
    assert!(reason.starts_with(&format!("{user_path} may use it")), "{reason}");
}

#[test]
fn a_sibling_directory_under_the_same_settings_gets_no_error() {
    let project = Project::with_branches(&[
        ("mypy.ini", "[mypy]\nfiles = core, app\nmypy_path = core\n"),
        ("core/pyproject.toml", ""),
        ("core/library.py", LIBRARY),
        ("app/user.py", CALLER),
    ]);
    assert_protected(&project, "core/library.py", "../app/user.py");
}

#[test]
fn a_notebook_counts_only_for_a_checker_that_reads_it() {
    let files = [("library.py", LIBRARY), ("user.ipynb", NOTEBOOK)];
    let project = Project::new(&files);
    assert_protected(project.write_file("pyrefly.toml", ""), "library.py", "user.ipynb");
    let project = Project::new(&[files[0], files[1], MYPY_INI]);
    annotate_project(&project, &[]);
    assert!(project.read_file("library.py").contains("get_size() -> int"));
}

#[test]
fn a_script_that_the_settings_name_gets_no_error() {
    let project = Project::new(&[
        ("mypy.ini", "[mypy]\nfiles = library.py, bin/tool\nscripts_are_modules = true\n"),
        ("library.py", LIBRARY),
        ("bin/tool", &format!("#!/usr/bin/env python3\n{CALLER}")),
    ]);
    assert_protected(&project, "library.py", "bin/tool");
}

#[test]
fn a_script_can_read_annotations() {
    for path in ["scripts/tool", "tool.pyw"] {
        let script = format!("#!/usr/bin/env python3\n{READER}");
        let project = Project::new(&[("library.py", LIBRARY), (path, &script)]);
        assert_protected(&project, "library.py", path);
    }
}

#[test]
fn a_package_may_read_what_a_script_or_a_notebook_passes_to_it() {
    for package in ["pydantic", "not_installed"] {
        let code = format!(
            "import {package}\nfrom library import get_name, get_size\n\
             help(len)\n{package}.wrap(get_size)\nprint(get_name())\n"
        );
        let source = Vec::from_iter(code.split_inclusive('\n'));
        let cells = json!([
            {"cell_type": "code", "source": source, "outputs": [{"text": "get_type_hints"}]},
            {"cell_type": "markdown", "source": "get_name"},
        ]);
        let files = [
            ("scripts/tool", format!("#!/usr/bin/env python3\n{code}")),
            ("user.ipynb", json!({"cells": cells, "nbformat": 4}).to_string()),
        ];
        for (path, text) in files {
            for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
                let project = Project::new(&[("library.py", LIBRARY), (path, &text)]);
                assert_protected(&project, "library.py", path);
            }
        }
    }
}

#[test]
fn a_module_in_an_unsupported_encoding_gets_no_error() {
    let project = Project::new(&[MYPY_INI, ("library.py", LIBRARY)]);
    project.write_file("user.py", [b"# coding: cp932\n# \x87\x90\n", CALLER.as_bytes()].concat());
    assert_protected(&project, "library.py", "user.py");
}
