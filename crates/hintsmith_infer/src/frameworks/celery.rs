//! Celery.

use super::command_options::has_keyword_value;
use super::{Framework, FrameworkFunction};
use crate::evidence::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Node, Position};
use hintsmith_python::types::Type;

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["celery"],
    stub_package: Some("celery-types"),
    classes: &[("celery.app.task", &["Task"]), ("billiard.einfo", &["ExceptionInfo"])],
    members: &[(
        "celery.app.task:Task",
        &[
            "on_failure on_retry(Exception, str, tuple[Any, ...], dict[str, Any], ExceptionInfo)",
            "on_success(object, str, tuple[Any, ...], dict[str, Any])",
            "before_start(str, tuple[Any, ...], dict[str, Any])",
        ],
    )],
    collect_evidence,
    infer_slot_type,
    ..Framework::EMPTY
};

/// The most calls of `delay` that are evaluated for one parameter.
const MAX_CALLS: usize = 12;

fn find_task_decorator<'a>(function: &FrameworkFunction<'a>) -> Option<Node<'a>> {
    function.find_decorator("task shared_task")
}

fn infer_slot_type(function: &FrameworkFunction, _: &SlotEvidence) -> Option<Type> {
    let decorator = find_task_decorator(function).filter(|_| function.position == Some(0))?;
    let base = decorator.get_keyword_argument("base");
    has_keyword_value(decorator, "bind", "True").then(|| match base {
        Some(base) => function.tracer.resolve_class(base),
        None => function.tracer.lookup_class("Task"),
    })?
}

/// The arguments of `task.delay(...)` flow into the task's parameters.
fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let Some(function) = FrameworkFunction::new(context, evidence) else { return };
    let (Some(decorator), Some(position)) = (find_task_decorator(&function), function.position)
    else {
        return;
    };
    let index = position.checked_sub(usize::from(has_keyword_value(decorator, "bind", "True")));
    let Some(index) = index.filter(|_| !function.slot.is_starred()) else { return };
    let modules = context.graph.modules;
    let files =
        modules.project.filter_by_word(context.graph.regions.keys().copied(), function.name);
    let arguments = files.into_iter().flat_map(|file| {
        let calls = modules[file].tree.root().descendants().filter(|node| {
            let task = node.field(Field::Function).and_then(|callee| callee.field(Field::Object));
            node.get_last_name() == "delay"
                && task.is_some_and(|task| task.get_last_name() == function.name)
        });
        let arguments = calls.flat_map(|call| Position::zip_arguments(call.get_arguments()));
        arguments.filter_map(move |(argument, position)| match position {
            Position::Index(other) if other == index => Some(NodeRef::new(file, argument)),
            Position::Keyword(name) if *name == *function.slot.name => {
                Some(NodeRef::new(file, argument.get_argument_value()))
            }
            _ => None,
        })
    });
    let values = arguments.take(MAX_CALLS).map(|argument| context.evaluate_expression(argument));
    evidence.add_inflow(context, EvidenceKind::Argument, values.collect());
}
