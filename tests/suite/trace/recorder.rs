//! What the recorder observes, on each supported way of hooking into Python.

use super::*;

const CALLS: &str = include_str!("programs/calls.py");

#[test]
fn arguments_returns_and_yields_are_recorded() {
    let accepted = "None | dict[str, list[bytes]] | list | list[None | int] | set[] | tuple[int] | \
                    collections:deque[float] | (int, str) | type[shop.library:Shelf] | function";
    for python in list_pythons() {
        let project = create_project(CALLS);
        let output = trace_script(&project, &python).assert_success();
        assert_eq!(output.stderr, "Wrote the types of 17 functions to hintsmith-trace.json.\n");
        assert_eq!(
            list_signatures(&project, LIBRARY_PATH),
            [
                &format!("accept(value: {accepted}) -> {accepted}"),
                "collect(first: list[int], key: None, options: bool, rest: int | str) -> None",
                "parse(text: str) -> int",
                "is_missing(value: None | int) -> bool",
                "count(limit: int) yields int | str -> None",
                "pause(value: int) yields int",
                "fetch(size: int) -> list[float]",
                "stream(size: bytes) yields bytes -> None",
                "Suspend.__await__() yields str -> None",
                "Base.__init__() -> None",
                "Base.add(__item: str) -> None",
                "Base.size() -> float",
                "Base.size(size: float) -> None",
                "Shelf.__init__(row: dict[str, int | str]) -> None",
                "Point.__init__(x: int) -> None",
                "repeat_none() yields None -> None",
            ],
            "{python:?}"
        );
    }
}

#[test]
fn variables_attributes_and_classes_are_recorded_without_values() {
    for python in list_pythons() {
        let project = create_project(CALLS);
        trace_script(&project, &python).assert_success();
        let (trace, text) = (load_trace(&project), project.read_file(LIBRARY_PATH));
        let module = trace.select_module(LIBRARY_PATH, &ModuleIndex::new(&text));
        for (path, expected) in [
            ("LIMIT", "int"),
            ("REGISTRY", "dict[str, shop.library:Shelf]"),
            ("Base.kind", "str"),
            ("Base.items", "list[] | list[str]"),
            ("Base.__size", "float | int"),
            ("Base.dynamic", "float"),
            ("Shelf.colour", "str"),
            ("Point.x", "int"),
        ] {
            assert_eq!(format_union(module.find_variable(path)), expected, "{path} {python:?}");
        }
        let list_attributes = |class| module.list_attributes(class).join(" ");
        assert_eq!(list_attributes("Base"), "__size dynamic items kind");
        assert_eq!(list_attributes("Shelf"), "colour label");
        let shelf = trace.find_class(&"shop.library:Shelf".into()).unwrap();
        assert_eq!(shelf.bases, ["shop.library:Base".into(), "builtins:object".into()]);
        let deque = trace.find_class(&"collections:deque".into()).unwrap();
        assert_eq!(deque.protocols, ["__iter__", "__len__", "__getitem__", "__contains__"]);

        let json = project.read_file(TRACE_PATH);
        for value in ["secret", "password", "book", "mock", project.root.to_str().unwrap()] {
            assert!(!json.contains(value), "{value} is in {json}");
        }
        trace_script(&project, &python).assert_success();
        assert_eq!(project.read_file(TRACE_PATH), json);
    }
}

#[test]
fn recording_has_no_side_effects() {
    for python in list_pythons() {
        let project = create_project(include_str!("programs/side_effects.py"));
        trace_script(&project, &python).assert_success();
        let signatures = list_signatures(&project, "main.py").join("\n");
        for expected in ["main:Items[int]", "type[main:Proxy]", "run_last(value: float) -> float"] {
            assert!(signatures.contains(expected), "{python:?}: {signatures}");
        }
    }
}

#[test]
fn a_hot_function_is_observed_again_in_each_test() {
    let tests = "from shop.library import accept\n\n\
                 def test_value(value):\n    for _ in range(5000):\n        accept(value)\n";
    let script = "from tests import *\nfor value in (1, None, 1, ''):\n    test_value(value)\n";
    for python in list_pythons() {
        let project = create_project(script);
        trace_script(project.write_file("tests/__init__.py", tests), &python).assert_success();
        assert_eq!(
            list_signatures(&project, LIBRARY_PATH),
            ["accept(value: None | int | str) -> None | int | str"]
        );
    }
}

#[test]
fn threads_and_child_processes_are_recorded() {
    for python in list_pythons() {
        let project = create_project(include_str!("programs/processes.py"));
        trace_script(&project, &python).assert_success();
        assert_eq!(
            list_signatures(&project, LIBRARY_PATH),
            ["accept(value: bytes | float | int | str) -> bytes | float | int | str"]
        );
    }
}

#[test]
fn xdist_workers_are_recorded_beside_coverage() {
    let tests = "from shop.library import *\n\n\
                 def test_accept():\n    accept(1)\n\ndef test_parse():\n    parse('1')\n";
    let project = create_project("");
    project.write_file("test_shop.py", tests);
    let mut command = build_trace_command(&project);
    command.arg(get_python("3.14")).args(["-m", "pytest", "-n", "2", "--cov"]);
    let output = CommandOutput::from_command(&mut command).assert_success();
    let coverage = output.stdout.lines().find(|line| line.starts_with("test_shop.py  "));
    assert!(coverage.unwrap().ends_with("100%"), "{output:#?}");
    assert!(!output.stdout.contains("_hintsmith") && !output.stdout.contains("sitecustomize"));
    assert_eq!(
        list_signatures(&project, LIBRARY_PATH),
        ["accept(value: int) -> int", "parse(text: str) -> int"]
    );
}

#[test]
fn an_installed_copy_counts_only_if_it_is_identical() {
    let site_packages = ".venv/lib/python3.9/site-packages";
    let script = format!(
        "import sys\nsys.path.insert(0, '{site_packages}')\n\
         import dependency, shop.library\nshop.library.accept(dependency.run())\n"
    );
    let project = create_project(&script);
    let copy_path = format!("{site_packages}/{LIBRARY_PATH}");
    project
        .write_file(".venv/pyvenv.cfg", "")
        .write_file(&format!("{site_packages}/dependency.py"), "def run():\n    return 1\n")
        .write_file(&format!("{site_packages}/shop/__init__.py"), "")
        .write_file(&copy_path, project.read_file(LIBRARY_PATH));
    trace_script(&project, &get_python("3.9")).assert_success();
    assert_eq!(list_signatures(&project, LIBRARY_PATH), ["accept(value: int) -> int"]);
    assert!(!project.read_file(TRACE_PATH).contains("dependency"));

    project.write_file(&copy_path, "def accept(value):\n    return value\n");
    let output = trace_script(&project, &get_python("3.9")).assert_success();
    assert!(
        output.stderr.contains("installed copy that differs from shop/library.py"),
        "{output:?}"
    );
}
