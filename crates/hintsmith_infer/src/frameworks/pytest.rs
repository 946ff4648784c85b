//! Arguments that pytest passes to a test: fixtures by name, and the values of `parametrize`.

use super::Framework;
use crate::evidence::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::{FunctionId, NodeRef};
use hintsmith_checker::ResolvedSymbol;
use hintsmith_python::syntax::{Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

/// It lists no package, since a test need not import pytest.
pub(super) const FRAMEWORK: Framework = Framework { collect_evidence, ..Framework::EMPTY };

const BUILTIN_FIXTURES: &[(&str, &str, &str)] = &[
    ("tmp_path", "pathlib", "Path"),
    ("tmp_path_factory", "pytest", "TempPathFactory"),
    ("monkeypatch", "pytest", "MonkeyPatch"),
    ("capsys", "pytest", "CaptureFixture"),
    ("capfd", "pytest", "CaptureFixture"),
    ("caplog", "pytest", "LogCaptureFixture"),
    ("recwarn", "pytest", "WarningsRecorder"),
    ("request", "pytest", "FixtureRequest"),
    ("pytestconfig", "pytest", "Config"),
    ("pytester", "pytest", "Pytester"),
    ("cache", "pytest", "Cache"),
    ("mocker", "pytest_mock", "MockerFixture"),
    ("rf", "django.test", "RequestFactory"),
    ("admin_client", "django.test", "Client"),
];
/// pytest passes the arguments of a hook by name too.
const HOOK_PARAMETERS: &[(&str, &str, &str)] = &[
    ("config", "pytest", "Config"),
    ("parser", "pytest", "Parser"),
    ("metafunc", "pytest", "Metafunc"),
    ("item", "pytest", "Item"),
    ("session", "pytest", "Session"),
];

fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, file) = (context.graph.modules, evidence.slot.file);
    let slot = evidence.slot.get_slot(modules);
    let Some(function) = evidence
        .slot
        .get_function_id(modules)
        .filter(|_| modules.project[file].is_test && !slot.is_return())
    else {
        return;
    };
    let node = function.get_node(modules);
    if function.get_function(modules).name.starts_with("pytest_") {
        return add_listed_type(context, evidence, HOOK_PARAMETERS);
    }
    if slot.value.is_some()
        || !(function.get_function(modules).name.starts_with("test")
            || node.has_decorator(&["fixture"]))
    {
        return;
    }
    if let Some(column) =
        node.get_decorators().find_map(|decorator| get_parametrized_values(decorator, slot.name))
    {
        let values = column
            .into_iter()
            .take(24)
            .map(|value| context.evaluate_expression(NodeRef::new(file, value)));
        return evidence.add_inflow(context, EvidenceKind::Argument, values.collect());
    }
    if let Some(fixture) = find_nearest_fixture(context, function, slot.name) {
        let Some(estimate) = context.get_estimate(fixture.get_return_slot(modules)) else { return };
        let ty = if fixture.get_function(modules).is_generator {
            context.snapshot.get_element_type(&estimate.ty).unwrap_or_default()
        } else {
            estimate.ty
        };
        evidence.add_item(
            EvidenceKind::Fixture,
            ty,
            estimate.confidence,
            Some(fixture.get_return_slot(modules).get_entity(modules)),
        );
    } else {
        add_listed_type(context, evidence, BUILTIN_FIXTURES);
    }
}

fn add_listed_type(
    context: &InferenceContext,
    evidence: &mut SlotEvidence,
    classes: &[(&str, &str, &str)],
) {
    let (file, slot) = (evidence.slot.file, evidence.slot.get_slot(context.graph.modules));
    if let Some(&(_, module, class)) = classes.iter().find(|(name, ..)| *name == slot.name)
        && let Some(ResolvedSymbol::Class(name)) =
            context.snapshot.lookup_symbol(file, module, class)
    {
        let arguments = (class == "CaptureFixture").then(|| Type::new_builtin("str"));
        evidence.add_item(
            EvidenceKind::Fixture,
            Type::Class(name, arguments.into_iter().collect()),
            1.0,
            None,
        );
    }
}

/// Searches the file of `test`, then `conftest.py` in its directory and each parent directory.
fn find_nearest_fixture(
    context: &InferenceContext,
    test: FunctionId,
    name: &str,
) -> Option<FunctionId> {
    let (modules, project) = (context.graph.modules, context.graph.modules.project);
    let path = &project[test.file].path;
    let directories = path.rmatch_indices('/').map(|(end, _)| &path[..=end]).chain([""]);
    let files = [test.file].into_iter().chain(
        directories.filter_map(|directory| project.find_file(&format!("{directory}conftest.py"))),
    );
    let mut functions = files.flat_map(|file| {
        context.graph.members.get_functions(&modules.qualify_path(file, name)).to_vec()
    });
    functions.find(|&other| other != test && other.get_node(modules).has_decorator(&["fixture"]))
}

/// The values that a `@parametrize` decorator passes to the parameter `name`.
fn get_parametrized_values<'a>(decorator: Node<'a>, name: &str) -> Option<Vec<Node<'a>>> {
    let mut arguments = decorator.get_arguments().filter(|_| {
        decorator.get_last_name() == "parametrize"
            && decorator.get_keyword_argument("indirect").is_none()
    });
    let (names, rows) = (arguments.next()?, arguments.next()?);
    let names: Vec<&str> = match names.get_string_content() {
        Some(text) => text.split(',').map(str::trim).collect(),
        None => names.children().filter_map(Node::get_string_content).collect(),
    };
    let position = names.iter().position(|other| *other == name)?;
    let rows = rows.children().filter(|_| matches!(rows.kind(), Kind::List | Kind::Tuple));
    let get_cell = |row: Node<'a>| match row.kind() {
        Kind::Call if row.get_last_name() == "param" => row.get_argument(position),
        _ if names.len() == 1 => Some(row),
        Kind::Tuple | Kind::List => row.children().nth(position),
        _ => None,
    };
    Some(rows.filter_map(get_cell).collect())
}
