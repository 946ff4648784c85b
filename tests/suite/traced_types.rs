//! A trace as evidence and as a veto.

use crate::support::Project;

const LIBRARY: &str = "\
import io


class Plate:
    pass


def show(zorp):
    print(zorp)


def count(quux):
    return len(quux)


def greet(name):
    ''':type name: str'''
    print(name)


def repeat(blip):
    yield blip.pop()


def keep(plonk):
    print(plonk)


def load(fizz):
    return fizz.getvalue()


def reject(snork):
    print(snork + 1)


def forward(**options):
    print(**options)


def build(maker):
    return maker()


def add_up(wibble):
    return sum(wibble)


def skip(glorp):
    print(glorp)
";
/// `getattr` hides every call from the static analysis.
const SCRIPT: &str = "\
import io, library

class FakePlate(library.Plate):
    pass

def call(name, *args, **kwargs):
    return getattr(library, name)(*args, **kwargs)

call('show', 1.5), call('show', None), call('show', 2)
call('count', [b'a']), call('count', (b'a', b'b')), call('count', [])
call('greet', 7)
list(call('repeat', [2.5]))
call('keep', FakePlate())
call('load', io.BytesIO())
call('reject', 1)
try:
    call('reject', 'text')
except TypeError:
    pass
call('forward', sep='-')
call('add_up', [2.5, 4.0])
call('build', library.Plate)
";

fn create_traced_project() -> Project {
    let project = Project::new(&[
        ("pyproject.toml", "project.requires-python = '>=3.10'\n"),
        ("library.py", LIBRARY),
        ("test_library.py", SCRIPT),
    ]);
    project.run_hintsmith(&["trace", "--", "python3", "-B", "test_library.py"]).assert_success();
    project
}

fn list_signatures(project: &Project) -> Vec<String> {
    let args = ["annotate", "--write", "--trace", "hintsmith-trace.json", "library.py"];
    project.run_hintsmith(&args).assert_success();
    let text = project.read_file("library.py");
    text.lines().filter_map(|line| Some(line.strip_prefix("def ")?.to_owned())).collect()
}

#[test]
fn traced_values_are_generalized_to_annotations() {
    let expected = [
        "show(zorp: float | None) -> None:",
        "count(quux: Sequence[Any]) -> int:",
        "greet(name: int) -> None:",
        "repeat(blip: list[float]) -> Iterator[float]:",
        "keep(plonk: Plate) -> None:",
        "load(fizz: io.BytesIO) -> bytes:",
        "reject(snork: int) -> None:",
        "forward(**options: Any) -> None:",
        "build(maker: type[Plate]) -> Plate:",
        "add_up(wibble: Iterable[float]) -> float:",
        "skip(glorp) -> None:",
    ];
    assert_eq!(list_signatures(&create_traced_project()), expected);
}

#[test]
fn a_function_that_changed_since_the_trace_gets_no_traced_type() {
    let project = create_traced_project();
    project.write_file("library.py", LIBRARY.replace("print(zorp)", "print(zorp, zorp)"));
    assert_eq!(list_signatures(&project)[0], "show(zorp) -> None:");
}

#[test]
fn explain_shows_the_traced_types_and_the_types_that_they_veto() {
    let args = ["explain", "library.py:16", "--trace", "hintsmith-trace.json"];
    let output = create_traced_project().run_hintsmith(&args).assert_success().stdout;
    assert!(output.contains("the traced run passed `int`"), "{output}");
    let veto = "str  (ruled out: it does not accept a value of the traced run)";
    assert!(output.contains(veto), "{output}");
}
