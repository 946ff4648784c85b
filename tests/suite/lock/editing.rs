//! The text that `hintsmith lock` writes. The checkers here are scripts that report no error.

use crate::support::{CommandOutput, DOUBLE_ANNOTATED, Project, build_hintsmith_command};

/// Locks `b.py` and `d.py`. `diff` has the lines of the file `name`, each after ` `, `-` or `+`.
#[track_caller]
fn assert_edit(checker: &str, name: &str, diff: &str) {
    let programs = Project::new(&[]);
    programs.write_program("mypy", "echo 'Success: no issues'");
    programs.write_program("pyright", r#"echo '{"generalDiagnostics": []}'"#);
    programs.write_program("pyrefly", r#"echo '{"errors": []}'"#);
    let [before, after] = ['+', '-'].map(|other_marker| {
        let lines = diff.lines().skip(1).filter(|line| !line.starts_with(other_marker));
        String::from_iter(lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())))
    });
    let as_saved_on_windows =
        |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let variants =
        [[before.clone(), after.clone()], [&before, &after].map(|text| as_saved_on_windows(text))];
    for [text, expected] in variants.into_iter().take(if before.is_empty() { 1 } else { 2 }) {
        let project = Project::new(&[
            ("setup.py", ""),
            ("b.py", DOUBLE_ANNOTATED),
            ("d.py", DOUBLE_ANNOTATED),
        ]);
        if !text.is_empty() {
            project.write_file(name, text);
        }
        for _ in 0..2 {
            let mut command = build_hintsmith_command();
            command.env("PATH", &programs.root).current_dir(&project.root);
            CommandOutput::from_command(command.args(["lock", "--checker", checker]))
                .assert_success();
            assert_eq!(project.read_file(name), expected);
        }
    }
}

#[test]
fn a_new_mypy_list_follows_the_other_mypy_settings() {
    assert_edit(
        "mypy",
        "pyproject.toml",
        r#"
 [tool.mypy]
 pretty = true  # Why.
 # strict = true
+
+[[tool.mypy.overrides]]
+module = ["b", "d"]
+disallow_untyped_defs = true

 # The linter.
 [tool.ruff]"#,
    );
    assert_edit(
        "mypy",
        "setup.cfg",
        "
 [mypy]
 [mypy-other]
 disallow_untyped_defs = True
 ignore_missing_imports = True
+
+[mypy-b,d]
+disallow_untyped_defs = True

 [flake8]",
    );
    assert_edit(
        "mypy",
        "pyproject.toml",
        r#"
 [tool.mypy]
 overrides = [
   { module = "a", ignore_errors = true },
+  { module = ["b", "d"], disallow_untyped_defs = true },
 ]"#,
    );
    assert_edit(
        "mypy",
        "mypy.ini",
        "
+[mypy]
+
+[mypy-b,d]
+disallow_untyped_defs = True",
    );
}

#[test]
fn an_existing_mypy_list_is_extended_in_its_own_style() {
    assert_edit(
        "mypy",
        "pyproject.toml",
        "
 [[tool.mypy.overrides]]
 module = [
   'a',  # First.
+  'b',
   # The core.
-  'c.*'
+  'c.*',
+  'd',
 ]
 disallow_untyped_defs = true",
    );
    assert_edit(
        "mypy",
        "pyproject.toml",
        r#"
 [[tool.mypy.overrides]]
-module = "c"  # Done.
+module = ["b", "c", "d"]  # Done.
 disallow_untyped_defs = true
 warn_return_any = true"#,
    );
    assert_edit(
        "mypy",
        "pyproject.toml",
        r#"
 [[tool.mypy.overrides]]
 module = ["z",  # Unsorted.
-          "a"]
+          "a", "b", "d"]
 disallow_untyped_defs = true"#,
    );
}

#[test]
fn a_module_keeps_the_options_of_its_own_ini_section() {
    assert_edit(
        "mypy",
        ".mypy.ini",
        "
 [mypy]

 [mypy-a,b]
 ; Why.
 warn_no_return = False
+
+[mypy-b]
+; Why.
+warn_no_return = False
+disallow_untyped_defs = True

 [mypy-d]
 warn_unreachable = True
+disallow_untyped_defs = True",
    );
}

#[test]
fn a_module_leaves_a_list_of_exemptions() {
    assert_edit(
        "mypy",
        "pyproject.toml",
        r#"
 [tool.mypy]
 strict = true

 [[tool.mypy.overrides]]
 module = [
     "a",
-    "b",
 ]
 disallow_untyped_defs = false
-
-[[tool.mypy.overrides]]
-module = "d"
-ignore_errors = true"#,
    );
    assert_edit(
        "mypy",
        "mypy.ini",
        "
 [mypy]

-[mypy-a,b]
+[mypy-a]
 ignore_errors = True
+
+[mypy-b,d]
+disallow_untyped_defs = True",
    );
}

#[test]
fn a_module_with_a_conflicting_override_is_left_out() {
    assert_edit(
        "mypy",
        "pyproject.toml",
        r#"
 [[tool.mypy.overrides]]
 module = ["b"]
 warn_return_any = false

 [[tool.mypy.overrides]]
-module = ["c"]
+module = ["c", "d"]
 disallow_untyped_defs = true
 warn_return_any = true"#,
    );
}

#[test]
fn pyright_gets_a_strict_key_in_each_form_of_its_settings() {
    assert_edit(
        "pyright",
        "pyproject.toml",
        r#"
 [tool.pyright]
 pythonVersion = "3.11"
+strict = ["b.py", "d.py"]

 [[tool.pyright.executionEnvironments]]
 root = ".""#,
    );
    assert_edit(
        "pyright",
        "pyproject.toml",
        r#"
 [tool]
 pyright.pythonVersion = "3.11"
+pyright.strict = ["b.py", "d.py"]
 ruff.line-length = 100"#,
    );
    assert_edit(
        "pyright",
        "pyproject.toml",
        r#"
 [project]
 name = "shop"
+
+[tool.pyright]
+strict = ["b.py", "d.py"]"#,
    );
    assert_edit(
        "pyright",
        "pyrightconfig.json",
        r#"
 {
     // Why.
-    "pythonVersion": "3.11"
+    "pythonVersion": "3.11",
+    "strict": [
+        "b.py",
+        "d.py"
+    ]
 }"#,
    );
    assert_edit(
        "pyright",
        "pyrightconfig.json",
        r#"
+{
+  "strict": [
+    "b.py",
+    "d.py"
+  ]
+}"#,
    );
}

#[test]
fn pyrefly_gets_one_table_for_each_module() {
    assert_edit(
        "pyrefly",
        "pyproject.toml",
        r#"
 [[tool.pyrefly.sub-config]]
 matches = "b.py"
 [tool.pyrefly.sub-config.errors]
 bad-return = false
+implicit-any-parameter = true
+unannotated-return = true
+
+[[tool.pyrefly.sub-config]]
+matches = "d.py"
+errors = { implicit-any-parameter = true, unannotated-return = true }

 [tool.ruff]"#,
    );
}
