//! Modules whose annotations a compiler, an import hook, Robot Framework or a notebook acts on.

use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project, extract_column};

const MODULES: [&str; 3] = ["fast/kernel.py", "fast/table.py", "plain.py"];

/// Annotates `MODULES` beside `files`. Exactly `expected` must be skipped, for a reason with `cause`.
#[track_caller]
fn assert_skipped(files: &[(&str, &str)], expected: &[&str], cause: &str) {
    let project = Project::new(&[("fast/__init__.py", ""), ("hintsmith.toml", "")]);
    for (path, text) in MODULES.map(|path| (path, DOUBLE)).iter().chain(files) {
        project.write_file(path, text);
    }
    let arguments = [&["annotate", "--write", "--format", "json"], &MODULES[..]].concat();
    let report = project.run_hintsmith(&arguments).parse_json();
    assert_eq!(
        extract_column(&report["skipped"], "path"),
        serde_json::json!(expected),
        "{files:?}"
    );
    for skipped in report["skipped"].as_array().unwrap() {
        let reason = skipped["reason"].as_str().unwrap();
        assert!(reason.contains(cause) && reason.contains("stubs"), "{reason}");
    }
    for path in MODULES {
        let is_annotated = project.read_file(path).contains(DOUBLE_ANNOTATED);
        assert_eq!(is_annotated, !expected.contains(&path), "{path} with {files:?}");
    }
}

#[test]
fn modules_that_a_build_script_compiles_are_skipped() {
    let (kernel, package) = (&MODULES[..1], &MODULES[..2]);
    for (call, expected) in [
        ("cythonize('fast/kernel.py')", kernel),
        ("cythonize(['fast/*.py'])", package),
        ("cythonize([Extension('fast.kernel', [os.path.join('fast', 'kernel.py')])])", kernel),
        ("names = []\nnames.append('fast/kernel.py')\nopen('plain.py')\ncythonize(names)", kernel),
        ("cythonize([f'fast/{name}.py' for name in NAMES])", package),
        ("cythonize(discover())", &MODULES),
        ("cythonize('fast/*.pyx')", &[]),
    ] {
        let script = format!("from Cython.Build import cythonize\n{call}\n");
        assert_skipped(&[("setup.py", &script)], expected, "Cython");
    }
    for (call, expected) in [
        ("mypycify(['--strict', 'fast/kernel.py'])", kernel),
        ("mypycify(['-p', 'fast'])", package),
        ("mypycify(['-m', 'fast.kernel'])", kernel),
    ] {
        let script = format!("from mypyc.build import mypycify\n{call}\n");
        assert_skipped(&[("build.py", &script)], expected, "mypyc");
    }
}

#[test]
fn modules_that_build_settings_compile_are_skipped() {
    let hatch = "[tool.hatch.build.targets.wheel.hooks.mypyc]\n\
        include = ['/fast']\nexclude = ['table.py']\n";
    let setuptools = "build-system.requires = ['cython']\n[[tool.setuptools.ext-modules]]\n\
        name = 'fast.kernel'\nsources = ['fast/kernel.py']\n";
    let meson = "py.install_sources('table.py')\n\
        custom_target(input: 'kernel.py', command: [cython, '@INPUT@'])\n";
    let directive = format!("# cython: language_level=3\n{DOUBLE}");
    for (path, text, cause) in [
        ("pyproject.toml", hatch, "mypyc"),
        ("pyproject.toml", setuptools, "Cython"),
        ("fast/meson.build", meson, "Cython"),
        ("Makefile", "all:\n\tpip install cython fast\n\tcythonize -i fast/kernel.py\n", "Cython"),
        ("build.sh", "# mypyc plain.py\nmypyc \\\n  fast/kernel.py\n", "mypyc"),
        ("fast/kernel.pxd", "cdef int limit\n", "Cython"),
        ("fast/kernel.py", &directive, "Cython"),
    ] {
        assert_skipped(&[(path, text)], &["fast/kernel.py"], cause);
    }
    for header in [
        "import cython",
        "import os, cython",
        "x = 1; import cython",
        "try: import cython\nexcept ImportError: pass",
    ] {
        let source = format!("{header}\n{DOUBLE}");
        assert_skipped(&[("fast/kernel.py", &source)], &["fast/kernel.py"], "Cython");
    }
}

#[test]
fn modules_that_mypyc_code_imports_are_skipped() {
    let kernel = format!("import plain\n{DOUBLE}");
    let files = [("setup.py", "mypycify(['fast/kernel.py'])\n"), ("fast/kernel.py", &kernel)];
    assert_skipped(&files, &["fast/kernel.py", "plain.py"], "mypyc");
}

#[test]
fn packages_under_an_import_hook_are_skipped() {
    for (path, text) in [
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--typeguard-packages=fast -q'\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\nbeartype_packages = [\n'fast',\n]\n"),
        ("pytest.ini", "[pytest]\ntypeguard-packages =\n    other\n    fast\ntestpaths = plain\n"),
        ("tox.ini", "[testenv]\ncommands = pytest --jaxtyping-packages=fast,beartype.beartype\n"),
        (".github/workflows/ci.yml", "- run: pytest --beartype-packages='other,fast'\n"),
        ("noxfile.py", "session.run('pytest', '--typeguard-packages', 'fast')\n"),
        ("conftest.py", "import typeguard\ntypeguard.install_import_hook(['fast'])\n"),
        ("fast/__init__.py", "from beartype import claw\nclaw.beartype_this_package()\n"),
    ] {
        assert_skipped(&[(path, text)], &MODULES[..2], "import hook");
    }
    for (path, text) in [
        ("pytest.ini", "[pytest]\ntypeguard-packages = :all:\n"),
        ("noxfile.py", "session.run('pytest', f'--typeguard-packages={package}')\n"),
        ("conftest.py", "install_import_hook(PACKAGES)\n"),
        ("conftest.py", "beartype_all()\n"),
    ] {
        assert_skipped(&[(path, text)], &MODULES, "import hook");
    }
}

#[test]
fn robot_libraries_are_skipped() {
    for import in [
        "Library    fast/kernel.py",
        "Library\t${CURDIR}${/}fast${/}kernel.py    argument",
        "| Library | fast.kernel.Calculator |",
    ] {
        let suite = format!("*** Settings ***\r\n{import}\r\n");
        assert_skipped(&[("tests/sum.robot", &suite)], &MODULES[..1], "Robot");
    }
    // A function that the library imports is a keyword, but only a call converts arguments.
    let library = ("keywords.py", "from plain import double\n");
    let settings = "*** Settings ***\nLibrary    keywords.py\n";
    assert_skipped(&[library, ("sum.robot", settings)], &[], "Robot");
    let suite = format!("{settings}*** Test Cases ***\nSum\n    When Double    007\n");
    assert_skipped(&[library, ("sum.robot", &suite)], &["plain.py"], "Robot");
}

#[test]
fn marimo_notebooks_are_skipped() {
    let notebook = format!("import marimo\n\napp = marimo.App()\n\n\n{DOUBLE}");
    assert_skipped(&[("plain.py", &notebook)], &["plain.py"], "marimo");
}

#[test]
fn notebooks_get_annotations_but_no_imports() {
    let optional = "def find(n: int):\n    if n:\n        return n\n    return None\n";
    for header in ["# Databricks notebook source\n", "# %% [markdown]\n# Title\n\n# %%\n"] {
        let project = Project::new(&[
            ("pyproject.toml", "project.requires-python = '>=3.8'\n"),
            ("notebook.py", &format!("{header}{DOUBLE}\n\n{optional}")),
        ]);
        project.run_hintsmith(&["annotate", "--write"]).assert_success();
        let text = project.read_file("notebook.py");
        assert!(text.starts_with(&format!("{header}{DOUBLE_ANNOTATED}")), "{text}");
        assert!(!text.contains("import"), "{text}");
    }
}

#[test]
fn a_skipped_module_still_gets_a_stub() {
    let project = Project::new(&[("setup.py", "mypycify(['kernel.py'])\n"), ("kernel.py", DOUBLE)]);
    project.run_hintsmith(&["stubs"]).assert_success();
    assert!(project.read_file("kernel.pyi").contains("def double(n: int) -> int"));
}

#[test]
fn a_script_beside_a_module_that_hides_a_standard_one_gets_no_import() {
    let script = "def get_size(text: str):\n    return len(text) if text else None\n";
    let settings = ("pyproject.toml", "project.requires-python = '>=3.8'\n");
    for (sibling, is_imported) in [("types.py", false), ("kinds.py", true)] {
        let project = Project::new(&[settings, ("tool.py", script), (sibling, "TOKEN = 1\n")]);
        project.run_hintsmith(&["annotate", "--write"]).assert_success();
        assert_eq!(project.read_file("tool.py").contains("import"), is_imported, "{sibling}");
    }
}
