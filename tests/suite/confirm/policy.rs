//! The diagnostics of ty that reject a type in a project without a checker.

use serde_json::json;

use super::{Environment, annotate_project};
use crate::support::{Project, extract_column};

const PYPROJECT: (&str, &str) = ("pyproject.toml", "project.requires-python = '>=3.10'\n");
const LIBRARY: &str = "\
from web import Field, Model, Request


class Tag(Model):
    name = Field()


class Shelf:
    size = 1
    cached_title: str | None = None

    def get_title(self):
        return self.cached_title


def find_name(names: dict[int, str]):
    return names.get(1)


def parse_size(text: str):
    return int(text) if text.isdigit() else text


def create_request():
    return Request()


def create_tag():
    return Tag()


def create_shelf():
    return Shelf()


def measure(shelf):
    return shelf.size + 1


measure(Shelf())
";
const FRAMEWORK: &str = "\
class Request:
    method = 'GET'
class Field: ...
class ModelBase(type): ...
class Model(metaclass=ModelBase): ...
";

fn install_framework() -> Environment {
    let environment = Environment::new();
    environment.install_file("web/__init__.py", FRAMEWORK);
    environment.install_file("web/sessions.py", "def attach(request):\n    request.session = {}\n");
    environment
}

/// Asserts for each line of code in `path` whether `signature` in `LIBRARY` is then written. With
/// `[tool.ty]` it must not be, which shows that ty reports a diagnostic.
#[track_caller]
fn assert_classifications(path: &str, cases: &[(&str, &str, bool)]) {
    let environment = install_framework();
    // The low threshold leaves the decision to validation.
    let arguments = ["shop.py", "--python", environment.get_prefix(), "--min-confidence=0.1"];
    for &(signature, code, expected) in cases {
        let caller = format!("import pytest\nimport shop\n\n\n{code}\n");
        let middleware = ("middleware.py", "def attach(request):\n    request.theme = 1\n");
        for settings in [""].into_iter().chain(expected.then_some("[tool.ty]")) {
            let project = Project::new(&[("shop.py", LIBRARY), (path, &caller), middleware]);
            project.write_file(PYPROJECT.0, PYPROJECT.1.to_owned() + settings);
            let report = annotate_project(&project, &arguments);
            let is_written = project.read_file("shop.py").contains(signature);
            assert_eq!(
                is_written,
                expected && settings.is_empty(),
                "{settings} {code}: {report:#}"
            );
        }
    }
}

#[test]
fn a_member_that_a_framework_adds_does_not_reject_a_type() {
    assert_classifications(
        "main.py",
        &[
            ("-> Request", "print(shop.create_request().session)", true),
            ("-> Request", "print(shop.create_request().theme)", true),
            ("-> Request", "print(shop.create_request().query_params)", false),
            ("-> Tag", "print(shop.create_tag().id)", true),
            ("-> Tag", "shop.create_tag().name = 'new'", true),
            ("-> Tag", "print(len(shop.create_tag().name))", true),
            ("-> Shelf", "print(shop.create_shelf().session)", false),
            ("-> Shelf", "shop.create_shelf().size = 'new'", false),
        ],
    );
}

#[test]
fn a_parameter_whose_only_used_member_is_dynamic_gets_its_type() {
    let source = "from web import Request\n\n\ndef show(request):\n    print(request.session)\n\n\nshow(Request())\n";
    let (environment, project) = (install_framework(), Project::new(&[("views.py", source)]));
    let report = annotate_project(&project, &["--python", environment.get_prefix()]);
    assert!(project.read_file("views.py").contains("request: Request"), "{report:#}");
}

#[test]
fn a_use_without_narrowing_does_not_reject_a_type() {
    assert_classifications(
        "main.py",
        &[
            ("]) -> str | None", "print(shop.find_name({}).upper())", true),
            ("]) -> str | None", "print(shop.find_name({})[0])", true),
            ("]) -> str | None", "print(shop.find_name({}) + '!')", true),
            ("]) -> str | None", "print(len(shop.find_name({})))", true),
            ("]) -> str | None", "for letter in shop.find_name({}): print(letter)", true),
            ("]) -> str | None", "print(shop.find_name({}).items())", false),
            ("(self) -> str | None", "print(shop.Shelf().get_title().upper())", false),
            ("]) -> str | None", "print(shop.find_name({}) + 1)", false),
            ("]) -> str | None", "print(chr(shop.find_name({})))", false),
            ("-> int | str", "def show(): print(shop.parse_size('a').upper())", true),
            ("-> int | str", "def show() -> None: print(shop.parse_size('a').upper())", false),
        ],
    );
}

#[test]
fn only_a_real_value_in_a_test_rejects_a_type() {
    assert_classifications(
        "tests/test_shop.py",
        &[
            ("shelf: Shelf)", "class Fake:\n    size = 2\nshop.measure(Fake())", true),
            (
                "shelf: Shelf)",
                "from types import SimpleNamespace\nshop.measure(SimpleNamespace(size=2))",
                true,
            ),
            ("shelf: Shelf)", "with pytest.raises(AttributeError):\n    shop.measure('a')", true),
            ("shelf: Shelf)", "pytest.raises(AttributeError, lambda: shop.measure(None))", true),
            ("shelf: Shelf)", "shop.measure('a')", false),
            ("-> Shelf", "shop.create_shelf().assert_called()", true),
            ("]) -> str | None", "shop.find_name({}).items()", false),
        ],
    );
}

#[test]
fn withheld_types_are_listed_only_for_checked_files() {
    let source = "def get_name():\n    return 'a'\n\n\nprint(get_name().items())\n";
    let files = [("a.py", source), ("scripts/b.py", source), ("tests/test_c.py", source)];
    for (settings, expected_paths) in [
        ("", json!(["a.py", "scripts/b.py"])),
        ("tool.ty.src.include = ['tests']", json!(["tests/test_c.py"])),
    ] {
        let project = Project::new(&files);
        project.write_file("pyproject.toml", settings);
        let report = annotate_project(&project, &["a.py", "scripts/b.py", "tests/test_c.py"]);
        assert_eq!(extract_column(&report["withheld"], "path"), expected_paths, "{report:#}");
    }
}
