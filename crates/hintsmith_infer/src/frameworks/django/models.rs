//! Django's models: managers, querysets, and the model that a class is configured with.

use itertools::Itertools;

use super::fields::{FIELDS, infer_attribute_type, infer_cleaned_type};
use crate::evidence::SlotEvidence;
use crate::frameworks::definitions::find_class_variable;
use crate::frameworks::tables::matches_name;
use crate::frameworks::{FrameworkFunction, Tracer};
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

pub(super) const MODEL: &str = "django.db.models.base:Model";
const MANAGER: &str = "django.db.models.manager:";
const QUERYSET: &str = "django.db.models.query:QuerySet";

const QUERYSET_MEMBERS: &str =
    "annotate aggregate exclude order_by prefetch_related select_related values_list";

pub(super) fn correct_checker_type(tracer: &Tracer, node: Node, ty: &Type) -> Option<Type> {
    // The stubs' second type argument defaults to the first.
    let has_row_type = |part: &Type| {
        part.is_class(QUERYSET) && matches!(part.get_arguments(), [model, row] if model == row)
    };
    let remove_row_type = |part: Type| match has_row_type(&part) {
        true => Type::new_generic(QUERYSET, [part.get_arguments()[0].clone()]),
        false => part,
    };
    FIELDS
        .erase_fields(tracer, node, ty)
        .or_else(|| ty.contains(&has_row_type).then(|| ty.map_types(&remove_row_type)))
        // The checker does not know which model a manager belongs to.
        .or_else(|| {
            let is_manager = node.kind() == Kind::Attribute
                && ty.get_name().is_some_and(|class| class.as_str().ends_with("Manager"))
                && ty.get_arguments().is_empty();
            is_manager.then(|| infer_manager_type(tracer, node))?
        })
}

pub(super) fn infer_expression_type(tracer: &Tracer, node: Node) -> Option<Type> {
    match node.kind() {
        Kind::Attribute => infer_manager_type(tracer, node).or_else(|| {
            let owner = tracer.get_type(node.field(Field::Object)?).exclude_none();
            tracer.inherits_from(&owner, MODEL).then_some(())?;
            infer_attribute_type(tracer, &owner, node.get_last_name())
        }),
        Kind::Call if matches_name("get_object_or_404 get_list_or_404", node.get_last_name()) => {
            let source = node.get_argument(0)?;
            let model = (tracer.resolve_class(source))
                .or_else(|| find_associated_model(tracer, &tracer.get_type(source)))?;
            let is_list = node.get_last_name() == "get_list_or_404";
            Some(if is_list { Type::new_generic("builtins:list", [model]) } else { model })
        }
        Kind::Call if node.get_last_name() == "get" => {
            let receiver = node.field(Field::Function)?.field(Field::Object)?;
            is_query_dict(tracer, receiver).then_some(())?;
            let default =
                node.get_argument(1).map(|value| tracer.get_type(value.get_argument_value()));
            Some(Type::new_union([Type::new_builtin("str"), default.unwrap_or(Type::None)]))
        }
        Kind::Subscript => infer_item_type(tracer, node),
        Kind::BinaryOperator => infer_operation_type(tracer, node),
        _ => None,
    }
}

/// The operations on lazy strings and on the values of fields that the checker cannot resolve.
fn infer_operation_type(tracer: &Tracer, node: Node) -> Option<Type> {
    let left = tracer.get_type(node.field(Field::Left)?).exclude_none();
    let get_right = || Some(tracer.get_type(node.field(Field::Right)?).exclude_none());
    match (left.get_name()?.as_str(), node.get_operator()) {
        ("django.utils.functional:Promise", "%") => Some(Type::new_builtin("str")),
        ("datetime:datetime" | "datetime:date", "-") if get_right()? == left => {
            tracer.lookup_class("timedelta")
        }
        ("datetime:datetime" | "datetime:date", "+" | "-") => {
            get_right()?.is_class("datetime:timedelta").then_some(left)
        }
        _ => None,
    }
}

fn is_query_dict(tracer: &Tracer, node: Node) -> bool {
    tracer.get_type(node).is_class("django.http.request:QueryDict")
}

fn infer_item_type(tracer: &Tracer, node: Node) -> Option<Type> {
    let (container, index) = (node.field(Field::Value)?, node.field(Field::Subscript)?);
    if container.get_last_name() == "cleaned_data" {
        let form = tracer.get_type(container.field(Field::Object)?);
        return infer_cleaned_type(tracer, &form, index.get_string_content()?);
    }
    let ty = tracer.get_type(container);
    match index.kind() {
        _ if is_query_dict(tracer, container) => Some(Type::new_builtin("str")),
        _ if !tracer.inherits_from(&ty, QUERYSET) => None,
        Kind::Slice => Some(ty),
        Kind::Integer => find_associated_model(tracer, &ty),
        _ => None,
    }
}

/// The manager in `Model.objects`. A custom manager has the model as a type argument too.
fn infer_manager_type(tracer: &Tracer, access: Node) -> Option<Type> {
    let (class, name) = (access.field(Field::Object)?, access.get_last_name());
    let is_class_name =
        class.get_last_name().starts_with(char::is_uppercase) || class.text() == "cls";
    let model = (is_class_name || name == "objects").then(|| tracer.evaluate_class(class))??;
    tracer.inherits_from(&model, MODEL).then_some(())?;
    let manager = match tracer.find_inherited_variable(&model, name) {
        Some((tracer, value)) => {
            let callee = value.field(Field::Function)?;
            let class =
                callee.field(Field::Object).filter(|_| callee.get_last_name() == "as_manager");
            tracer.resolve_class(class.unwrap_or(callee))?
        }
        None => {
            tracer.lookup_class("Manager").filter(|_| matches_name("objects _*_manager", name))?
        }
    };
    (tracer.inherits_from(&manager, MANAGER) || tracer.inherits_from(&manager, QUERYSET))
        .then(|| apply_model_argument(&manager, Some(model)))?
}

pub(super) fn apply_model_argument(class: &Type, model: Option<Type>) -> Option<Type> {
    // The stubs' classes are generic, and need an argument.
    let argument = model.or_else(|| class.get_arguments().first().map(|_| Type::Any));
    Some(Type::Class(class.get_name()?.clone(), argument.into_iter().collect()))
}

/// The model of a queryset or a manager, or that a view, an admin or a form is configured with.
pub(in crate::frameworks) fn find_associated_model(tracer: &Tracer, owner: &Type) -> Option<Type> {
    let is_model = |ty: &Type| tracer.inherits_from(ty, MODEL);
    let configured = || {
        tracer.iter_class_definitions(owner).find_map(|(tracer, class)| {
            let meta = class.iter_body().find(|node| node.get_defined_name() == "Meta");
            let decorator = class.get_decorators().find(|node| node.get_last_name() == "register");
            let registration = || {
                let name = tracer.module.iter_reads(class.field(Field::Name)?);
                let mut calls = name.filter_map(Node::get_receiving_call);
                calls.find(|call| call.get_last_name() == "register")?.get_argument(0)
            };
            let queryset = || {
                let ty = tracer.get_type(find_class_variable(class, "queryset")?);
                ty.get_arguments().first().cloned()
            };
            let model = find_class_variable(meta.unwrap_or(class), "model")
                .or_else(|| decorator?.get_arguments().exactly_one().ok())
                .or_else(registration);
            model.map_or_else(queryset, |model| tracer.resolve_class(model))
        })
    };
    owner
        .get_arguments()
        .first()
        .cloned()
        .filter(is_model)
        .or_else(|| configured().filter(is_model))
}

pub(in crate::frameworks) fn resolve_placeholder(
    tracer: &Tracer,
    name: &str,
    owner: &Type,
) -> Option<Type> {
    match name {
        "OwnModel" => find_associated_model(tracer, owner),
        "OwnQuerySet" if tracer.inherits_from(owner, QUERYSET) && !owner.is_class(QUERYSET) => {
            let class = owner.get_name()?;
            Some(tracer.context.snapshot.instantiate_class(class).replace_unknown_with_any())
        }
        "OwnQuerySet" => apply_model_argument(
            &tracer.lookup_class("QuerySet")?,
            find_associated_model(tracer, owner),
        ),
        "OwnForm" => find_configured_class(tracer, owner, "form_class").or_else(|| {
            let is_generated =
                tracer.inherits_from(owner, "django.views.generic.edit:ModelFormMixin");
            tracer.lookup_class(if is_generated { "ModelForm" } else { "BaseForm" })
        }),
        "OwnSerializer" => find_configured_class(tracer, owner, "serializer_class")
            .or_else(|| tracer.lookup_class("BaseSerializer")),
        _ => None,
    }
}

/// The class that the body of a view assigns to `variable`, unless a getter overrides that.
fn find_configured_class(tracer: &Tracer, view: &Type, variable: &str) -> Option<Type> {
    let (tracer, class) = tracer.iter_class_definitions(view).next()?;
    let has_getter = class.text().contains(&format!("def get_{variable}"));
    tracer.resolve_class(find_class_variable(class, variable).filter(|_| !has_getter)?)
}

/// A parameter that is used as a queryset, or that is named after a model and used as one.
pub(super) fn infer_parameter_type(
    function: &FrameworkFunction,
    evidence: &SlotEvidence,
) -> Option<Type> {
    let (tracer, name) = (&function.tracer, function.slot.name);
    function.position?;
    let distinctive = if matches_name("qs *queryset", name) { "*" } else { QUERYSET_MEMBERS };
    if let Some(queryset) = function.match_members(evidence, distinctive, "QuerySet") {
        let is_passed = evidence.inflow.iter().any(|value| value.ty.get_name().is_some());
        // With known arguments, the rule for a common argument type is more precise.
        return apply_model_argument(&queryset, None).filter(|_| !is_passed);
    }
    let class_name = name.replace('_', "");
    let classes = tracer.context.type_index.iter_by_initial(name.rsplit('_').next()?);
    let models = classes
        .filter(|entry| entry.name.get_last_name().eq_ignore_ascii_case(&class_name))
        .map(|entry| Type::new_instance(entry.name.clone()))
        .filter(|ty| tracer.inherits_from(ty, MODEL) && !ty.is_class(MODEL));
    let model = models.exactly_one().ok()?;
    let has_member = |member: &str| {
        tracer.context.snapshot.has_member(&model, member) == Some(true)
            || infer_attribute_type(tracer, &model, member).is_some()
    };
    let graph = tracer.context.graph;
    let is_lookup = |node: Node| {
        node.parent().get_keyword() == Some(name)
            && node
                .get_receiving_call()
                .is_some_and(|call| matches_name("filter create get*", call.get_last_name()))
    };
    let constraints = &evidence.constraints;
    // `request.user` may be anonymous, and is a lazy proxy.
    let is_request_user = name == "user"
        && (!tracer.is_first_party(model.get_name()?)
            || evidence
                .inflow
                .iter()
                .any(|value| graph.get_node(value.node_ref).text().ends_with("request.user")));
    let is_used = !constraints.members.is_empty()
        || constraints.uses.iter().any(|&node_ref| is_lookup(graph.get_node(node_ref)));
    (is_used
        && !is_request_user
        && constraints.members.iter().all(|(member, _)| has_member(member)))
    .then_some(model)
}
