//! A review gives mypy only the code that its annotations can affect.

use serde_json::{Value, json};

use super::{MYPY_INI, get_checkers_prefix, get_report, run_with_path};
use crate::support::{DOUBLE, Project};

const MAKE: &str = "def make():\n    return 'x'\n";

/// A function in which only mypy reports an error, once `value` is known to be a string.
fn create_user(header: &str, value: &str) -> String {
    format!("{header}\n    size = 1\n    size = {value}\n    print(size)\n")
}

fn list_patched_paths(report: &Value) -> Vec<&str> {
    let files = report["patch"].as_array().unwrap();
    files.iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn an_error_is_found_wherever_a_type_propagates() {
    let create_typed_user =
        |imports: &str, value| create_user(&format!("{imports}\ndef use() -> None:"), value);
    // The edited module, its text, a module in between, and the module with the error.
    let cases = [
        (
            "variable",
            MAKE,
            "from variable import make as build\nLABEL = build()\n",
            create_typed_user("from variable_link import *", "LABEL"),
        ),
        (
            "attribute",
            "class Box:\n    def __init__(self):\n        self.label = 'x'\n",
            "import attribute\nclass Crate(attribute.Box): ...\n\
             def get_crate() -> 'Crate':\n    return Crate()\n",
            create_typed_user("import attribute_link", "attribute_link.get_crate().label"),
        ),
        (
            "inferred",
            "def make_label():\n    return 'x'\n",
            "class Tag:\n    def __init__(self) -> None:\n        \
             from inferred import make_label\n        self.label = make_label()\n",
            create_typed_user("from inferred_link import Tag", "Tag().label"),
        ),
        (
            "negation",
            "class Sign:\n    def __neg__(self):\n        return 'x'\n",
            "from negation import Sign\nSIGNS: list[Sign] = []\n",
            create_typed_user("from negation_link import SIGNS", "-SIGNS[0]"),
        ),
        (
            "untyped",
            MAKE,
            "",
            create_user(
                "# mypy: check-untyped-defs\nfrom untyped import make\ndef use():",
                "make()",
            ),
        ),
        (
            "comment",
            MAKE,
            "",
            create_user("from comment import make\ndef use():\n    # type: () -> None", "make()"),
        ),
    ];
    let mut files = vec![(MYPY_INI.0.to_owned(), MYPY_INI.1)];
    for (name, _, link, user) in &cases {
        files.extend([(format!("{name}_link.py"), *link), (format!("{name}_user.py"), &**user)]);
    }
    let project =
        Project::with_branches(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, *text))));
    for (name, text, ..) in &cases {
        project.write_file(&format!("{name}.py"), text);
    }
    project.write_file("unused.py", DOUBLE);

    let report = get_report(&project, &["review"]);
    assert_eq!(list_patched_paths(&report), ["unused.py"], "{report:#}");
    for (name, ..) in cases {
        let expected = format!("mypy would report at {name}_user.py");
        assert!(report["withheld"].to_string().contains(&expected), "{name}: {report:#}");
    }
}

#[test]
fn unaffected_files_and_bodies_are_not_checked() {
    let user = "from a import double\n\
                def skip() -> None:\n    print('unaffected',\n        1);\n\
                def check() -> None:\n    print('affected', double(1))\n";
    let project =
        Project::with_branches(&[MYPY_INI, ("user.py", user), ("other.py", "import a\n")]);
    project.write_file("a.py", DOUBLE);
    let programs = Project::new(&[]);
    let script = format!(
        "cp user.py {0:?}; for list; do :; done; cp \"${{list#@}}\" {0:?}; exec {1:?} \"$@\"",
        programs.root,
        get_checkers_prefix().join("bin/mypy"),
    );
    programs.write_program("mypy", &script);

    let report = run_with_path(&programs.root, &project, &["review"]).parse_json();
    assert_eq!(report["checkers"], json!(["ty", "mypy"]), "{report:#}");
    assert_eq!(list_patched_paths(&report), ["a.py"]);
    assert_eq!(programs.read_file("modules"), "--module=a\n--module=user");
    let expected = user.replace("print('unaffected',\n        1)", "assert(\nFalse)");
    assert_eq!(programs.read_file("user.py"), expected);
}

#[test]
fn a_file_that_only_a_function_imports_is_checked() {
    let user = create_user("from a import make\ndef use() -> None:", "make()");
    let project = Project::with_branches(&[
        ("mypy.ini", "[mypy]\nfiles = main.py\n"),
        ("main.py", "def start():\n    import user\n"),
        ("user.py", &user),
    ]);
    project.write_file("a.py", MAKE);
    let report = get_report(&project, &["review"]);
    assert_eq!(report["patch"], json!([]), "{report:#}");
    assert!(report["withheld"].to_string().contains("mypy would report at user.py"), "{report:#}");
}
