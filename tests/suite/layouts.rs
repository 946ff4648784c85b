//! Project layouts: import roots, and which files are skipped.

mod versions;

use serde_json::{Value, json};

use crate::support::{DOUBLE, Project, extract_column};

/// The name does not suggest the return type.
const SIZE: &str = "def size() -> bytes:\n    return b''\n";

/// Asserts that `importer` gets the type of `size` from `module`, so the import was resolved.
#[track_caller]
fn assert_import_resolves(files: &[(&str, &str)], importer: &str, module: &str) {
    let project = Project::new(files);
    project
        .write_file(importer, format!("from {module} import size\ndef f():\n    return size()\n"));
    project.run_hintsmith(&["annotate", "--write"]).assert_success();
    assert!(project.read_file(importer).contains("def f() -> bytes:"), "{module} from {importer}");
}

fn list_annotated_paths(project: &Project) -> Value {
    extract_column(
        &project.run_hintsmith(&["annotate", "--format=json"]).parse_json()["patch"],
        "path",
    )
}

#[test]
fn a_src_directory_is_an_import_root() {
    assert_import_resolves(&[("src/shop/__init__.py", SIZE)], "tests/test_shop.py", "shop");
}

#[test]
fn namespace_packages_need_no_init() {
    assert_import_resolves(&[("acme/shop/sizes.py", SIZE)], "acme/web/app.py", "acme.shop.sizes");
    assert_import_resolves(&[("src/acme/shop/__init__.py", SIZE)], "src/acme/web.py", "acme.shop");
}

#[test]
fn packages_of_one_repository_see_each_other() {
    let files = [
        ("libs/core/pyproject.toml", ""),
        ("libs/core/src/core/__init__.py", SIZE),
        ("apps/web/setup.py", ""),
    ];
    assert_import_resolves(&files, "apps/web/web/__init__.py", "core");
}

#[test]
fn a_script_imports_its_siblings() {
    assert_import_resolves(&[("scripts/common.py", SIZE)], "scripts/release-notes.py", "common");
}

#[test]
fn the_settings_can_add_an_import_root() {
    let files =
        [("hintsmith.toml", "import-roots = ['lib/python']"), ("lib/python/sizes.py", SIZE)];
    assert_import_resolves(&files, "app.py", "sizes");
}

#[test]
fn dependencies_are_read_from_the_venv() {
    let files = [
        (".venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.1\n"),
        (".venv/lib/python3.12/site-packages/sizes.py", SIZE),
    ];
    assert_import_resolves(&files, "app.py", "sizes");
}

#[test]
fn a_missing_stub_package_is_named_once() {
    let source = "import django.http\ndef load(zork):\n    zork.quux()\n";
    let project = Project::new(&[
        (".venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.1\n"),
        (".venv/lib/python3.12/site-packages/django/__init__.py", ""),
        (".venv/lib/python3.12/site-packages/django/http.py", "class HttpRequest: ...\n"),
        ("a.py", source),
        ("b.py", source),
    ]);
    let count_mentions = || {
        let mut command = crate::support::build_hintsmith_command();
        let output = command
            .current_dir(&project.root)
            .args(["annotate", "--format", "json"])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).matches("django-stubs").count()
    };
    assert_eq!(count_mentions(), 1);
    project.write_file(".venv/lib/python3.12/site-packages/django-stubs/__init__.pyi", "");
    project.write_file(
        ".venv/lib/python3.12/site-packages/django-stubs/http.pyi",
        "class HttpRequest: ...\n",
    );
    assert_eq!(count_mentions(), 0);
}

#[test]
fn the_environment_of_a_pre_commit_hook_is_not_the_projects() {
    let marker = "home = /usr/bin\nversion = 3.12.1\n";
    let hook = Project::new(&[("pyvenv.cfg", marker), ("lib/python3.12/site-packages/a.py", "")]);
    let project = Project::new(&[
        (".venv/pyvenv.cfg", marker),
        (".venv/lib/python3.12/site-packages/sizes.py", "def size() -> bytes: ...\n"),
        ("app.py", "from sizes import size\ndef f():\n    return size()\n"),
    ]);
    let mut command = crate::support::build_hintsmith_command();
    command.current_dir(&project.root).env("PRE_COMMIT", "1").env("VIRTUAL_ENV", &hook.root);
    crate::support::CommandOutput::from_command(command.args(["annotate", "--write"]))
        .assert_success();
    assert!(project.read_file("app.py").contains("def f() -> bytes:"));
}

#[test]
fn a_class_of_a_dependency_is_a_valid_annotation() {
    let project = Project::new(&[
        (".venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.1\n"),
        (".venv/lib/python3.12/site-packages/web.py", "class Response: ...\n"),
        ("app.py", "from web import Response\ndef respond():\n    return Response()\n"),
    ]);
    project.run_hintsmith(&["annotate", "--write"]).assert_success();
    assert!(project.read_file("app.py").contains("def respond() -> Response:"));
}

#[test]
fn an_array_of_any_is_written_without_type_arguments() {
    let numpy = "from typing import Any\nclass dtype[T]: ...\nclass ndarray[S, D]: ...\n\
                 def zeros() -> ndarray[tuple[Any, ...], dtype[Any]]: ...\n";
    let project = Project::new(&[
        (".venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.1\n"),
        (".venv/lib/python3.12/site-packages/numpy/__init__.pyi", numpy),
        ("app.py", "import numpy as np\ndef grid():\n    return np.zeros()\n"),
    ]);
    project.run_hintsmith(&["annotate", "--write", "--min-confidence=0.1"]).assert_success();
    assert!(project.read_file("app.py").contains("def grid() -> np.ndarray:"));
}

#[test]
fn each_package_has_its_own_oldest_python() {
    let sizes = "def f(n: int):\n    return [n]\n";
    let project = Project::new(&[
        ("pyproject.toml", "project.requires-python = '>=3.12'"),
        ("new.py", sizes),
        ("client/pyproject.toml", "project.requires-python = '>=3.8'"),
        ("client/old.py", sizes),
    ]);
    project.run_hintsmith(&["annotate", "--write", "--min-confidence", "0.4"]).assert_success();
    assert!(project.read_file("new.py").contains("-> list[int]:"));
    assert!(project.read_file("client/old.py").contains("-> List[int]:"));
}

#[test]
fn generated_vendored_and_ignored_code_is_skipped() {
    let project = Project::new(&[
        (".gitignore", "/scratch\n/other/pyvenv.cfg\n"),
        ("env/pyvenv.cfg", ""),
        ("other/pyvenv.cfg", ""),
    ]);
    for path in [
        "app/migrations/helpers.py",
        "app/migrations/0001_initial.py",
        "app/_vendor/six.py",
        "app/order_pb2.py",
        "app/stubbed.py",
        "build/lib/app/a.py",
        "env/src/tool.py",
        "other/bin/tool.py",
        "node_modules/gyp/a.py",
        "scratch/a.py",
    ] {
        project.write_file(path, DOUBLE);
    }
    project.write_file("app/stubbed.pyi", "");
    project.write_file("app/parser.py", format!("# Generated by a tool. DO NOT EDIT.\n{DOUBLE}"));
    project.write_file("alembic/versions/a1_users.py", format!("down_revision = 'a0'\n{DOUBLE}"));
    assert_eq!(list_annotated_paths(&project), json!(["app/migrations/helpers.py"]));
}

#[test]
fn exclude_wins_over_include() {
    let settings = "[tool.hintsmith]\nexclude = ['old/', '*_v1.py']\ninclude = ['vendor/ours']";
    let project = Project::new(&[("pyproject.toml", settings)]);
    for path in ["a.py", "old/a.py", "vendor/a.py", "vendor/ours/a.py", "vendor/ours/a_v1.py"] {
        project.write_file(path, DOUBLE);
    }
    assert_eq!(list_annotated_paths(&project), json!(["a.py", "vendor/ours/a.py"]));
}

#[test]
fn a_wrong_setting_is_named() {
    for (settings, expected) in [
        ("excludes = []", "pyproject.toml, line 2: unknown field `excludes`"),
        ("exclude = 'old'", "pyproject.toml, line 2"),
        ("min-confidence = 80", "line 2: min-confidence"),
        ("import-roots = ['..']", "line 2: import-roots names .."),
        ("import-roots = ['lib']", "import-roots names lib"),
        ("include = ['{a']", "line 2: the pattern {a"),
        ("checker = 'pytype'", "line 2: unknown variant `pytype`"),
    ] {
        let project = Project::new(&[("a.py", DOUBLE)]);
        project.write_file("pyproject.toml", format!("[tool.hintsmith]\n{settings}\n"));
        project.run_hintsmith(&["annotate", "--write"]).assert_rejected(expected);
    }
}

#[test]
fn settings_saved_on_windows_are_read() {
    let project = Project::new(&[("a.py", DOUBLE), ("b.py", DOUBLE)]);
    project.write_file("pyproject.toml", "\u{feff}[tool.hintsmith]\r\nexclude = ['b.py']\r\n");
    assert_eq!(list_annotated_paths(&project), json!(["a.py"]));
}
