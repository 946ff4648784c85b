//! The output of `stubs --out` is complete without the sources.

use std::process::Command;

use crate::support::{CommandOutput, DOUBLE, Project, get_installed_environment};

const INIT: &str = "from . import _speedups\nfrom ._vendor.parser import Parser\n\
    from ._version import version\nfrom .hidden import *\nfrom .manual import Unit\n\n\
    __all__ = ['Parser', 'Secret', 'Unit', '_speedups', 'version']\n";
const MANUAL_STUB: &str = "from .units import Base\n\n# A comment.\nclass Unit(Base): ...\n";

fn write_tree(project: &Project, path: &str) -> CommandOutput {
    project.run_hintsmith(&["stubs", path, "--out", "typings"]).assert_success()
}

#[test]
fn every_imported_module_of_the_project_has_a_stub() {
    let project = Project::new(&[
        (".gitignore", "_version.py\n"),
        ("shop/__init__.py", INIT),
        ("shop/_vendor/__init__.py", ""),
        ("shop/_vendor/lexer.py", "class Lexer: ...\n"),
        ("shop/_vendor/parser.py", "from .lexer import Lexer\n\nclass Parser(Lexer): ...\n"),
        ("shop/_version.py", "version = '1.0'\n"),
        ("shop/hidden.py", "# hintsmith: ignore\nclass Secret: ...\n"),
        ("shop/manual.py", "class Unit: ...\n"),
        ("shop/manual.pyi", MANUAL_STUB),
        ("shop/units.py", "class Base: ...\n\ndef load():\n    from . import unrelated\n"),
        ("shop/unrelated.py", DOUBLE),
    ]);
    write_tree(&project, "shop/__init__.py");
    assert!(project.read_file("typings/shop/_vendor/lexer.pyi").ends_with("class Lexer: ...\n"));
    assert!(project.read_file("typings/shop/hidden.pyi").contains("Secret: Incomplete\n"));
    assert!(project.read_file("typings/shop/_speedups.pyi").contains("def __getattr__("));
    assert!(project.read_file("typings/shop/_version.pyi").contains("version: Incomplete\n"));
    assert!(!project.root.join("typings/shop/unrelated.pyi").exists());
    let mut mypy = Command::new(get_installed_environment("checkers").join("bin/mypy"));
    mypy.current_dir(project.root.join("typings")).args(["--package", "shop"]);
    CommandOutput::from_command(&mut mypy).assert_success();

    // A fresh clone lacks the files that git ignores.
    std::fs::remove_file(project.root.join("shop/_version.py")).unwrap();
    assert_eq!(write_tree(&project, "shop/__init__.py").stdout, "No stubs to write.\n");
    project.write_file("shop/__init__.py", "");
    write_tree(&project, "shop");
    assert!(!project.root.join("typings/shop/_speedups.pyi").exists());
}

#[test]
fn the_copy_of_a_hand_written_stub_follows_it_until_the_copy_is_edited() {
    let project = Project::new(&[
        ("shop/__init__.py", ""),
        ("shop/_native.pyi", "def run() -> int: ...\n"),
        ("shop/a.py", DOUBLE),
        ("shop/a.pyi", "def double(n: complex) -> complex: ...\n"),
    ]);
    let is_copied = |path: &str| {
        project.read_file(&format!("typings/{path}")).ends_with(&project.read_file(path))
    };
    assert_eq!(write_tree(&project, ".").stderr, "");
    assert!(is_copied("shop/a.pyi") && is_copied("shop/_native.pyi"));

    project.write_file("shop/a.pyi", "def double(n: float) -> float: ...\n");
    std::fs::remove_file(project.root.join("shop/_native.pyi")).unwrap();
    let check = project.run_hintsmith(&["stubs", "--out", "typings", "--check"]);
    assert_eq!(check.stdout, "out of date: shop/a.pyi\nobsolete: shop/_native.pyi\n");
    write_tree(&project, ".");
    assert!(is_copied("shop/a.pyi"));

    let edited = project.read_file("typings/shop/a.pyi") + "LIMIT: int\n";
    let run = write_tree(project.write_file("typings/shop/a.pyi", &edited), "shop");
    assert!(run.stderr.contains("edited by hand"), "{run:#?}");
    assert_eq!(project.read_file("typings/shop/a.pyi"), edited);
}

#[test]
fn a_function_that_its_decorator_replaces_does_not_cost_the_module_its_stub() {
    let source = format!("from somewhere import task\n\n@task\ndef job(): ...\n\n{DOUBLE}");
    let project = Project::new(&[
        ("shop/__init__.py", ""),
        ("shop/a.py", &source),
        ("tests/test_a.py", "from shop.a import job\n\njob.delay()\n"),
    ]);
    write_tree(&project, ".");
    let stub = project.read_file("typings/shop/a.pyi");
    assert!(stub.contains("job: Incomplete\n") && stub.contains("(n: int) -> int"), "{stub}");
}
