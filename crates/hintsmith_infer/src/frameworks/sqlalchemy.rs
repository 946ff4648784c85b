//! SQLAlchemy and Flask-SQLAlchemy. `OwnRow` is the model of a query.

use super::descriptors::Descriptors;
use super::tables::{Table, matches_name};
use super::{Framework, FrameworkFunction, Tracer};
use crate::evidence::{InferenceContext, SlotEvidence};
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["sqlalchemy", "flask_sqlalchemy"],
    classes: &[
        ("sqlalchemy.orm", &["Query", "Session"]),
        ("sqlalchemy.ext.asyncio", &["AsyncSession"]),
        ("sqlalchemy.engine", &["Dialect"]),
    ],
    members: &[(
        "sqlalchemy.sql.type_api",
        &["process_bind_param process_result_value(_, Dialect)"],
    )],
    accesses: ACCESSES,
    resolve_placeholder: |_, name, owner| {
        owner.get_arguments().first().filter(|row| name == "OwnRow" && !row.is_dynamic()).cloned()
    },
    infer_slot_type,
    infer_expression_type,
    correct_checker_type: |tracer, node, ty| COLUMNS.erase_fields(tracer, node, ty),
    find_violation,
    ..Framework::EMPTY
};

const ACCESSES: Table = &[(
    "sqlalchemy.orm.query:Query",
    &[
        "filter filter_by join outerjoin options order_by group_by() -> Receiver",
        "distinct limit offset() -> Receiver",
        "all() -> list[OwnRow]",
        "one first_or_404 get_or_404() -> OwnRow",
        "first get one_or_none() -> OwnRow | None",
        "count delete update() -> int",
    ],
)];

const COLUMNS: Descriptors = Descriptors {
    suffixes: &[
        "Column",
        "Mapped",
        "InstrumentedAttribute",
        "Relationship",
        "RelationshipProperty",
    ],
    base_classes: &[
        "sqlalchemy.sql.schema:Column",
        "sqlalchemy.orm.base:Mapped",
        "sqlalchemy.orm.relationships:RelationshipProperty",
    ],
    noun: "col",
    is_model,
};

/// The types of columns, and the class of their values.
const COLUMN_VALUES: &[(&str, &str)] = &[
    ("String Text Unicode UnicodeText", "builtins:str"),
    ("*Integer", "builtins:int"),
    ("Float", "builtins:float"),
    ("Boolean", "builtins:bool"),
    ("LargeBinary", "builtins:bytes"),
    ("DateTime", "datetime:datetime"),
    ("Date", "datetime:date"),
];
const SESSION_MEMBERS: &str = "query add add_all commit execute flush scalar scalars";

/// The base class of a model is often created at run time, so its columns identify it.
fn is_model(tracer: &Tracer, ty: &Type) -> bool {
    let mut definitions = tracer.iter_class_definitions(ty);
    definitions.any(|(_, class)| {
        ["Column(", "mapped_column("].iter().any(|call| class.text().contains(call))
    })
}

fn infer_slot_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    let is_async = function.node.text().starts_with("async");
    match function.slot.name {
        _ if !FRAMEWORK.is_imported_by(function.tracer.module) => None,
        name if matches_name("db *session", name) => {
            let awaits_session =
                is_async && function.node.text().contains(&format!("await {name}."));
            let class = if awaits_session { "AsyncSession" } else { "Session" };
            function.match_members(evidence, SESSION_MEMBERS, class)
        }
        // A `Select` has the same methods for building a query, but not these.
        "query" => function.match_members(evidence, "all count first one one_or_none", "Query"),
        _ => None,
    }
}

fn infer_expression_type(tracer: &Tracer, node: Node) -> Option<Type> {
    let build_query = |class: Node| {
        let model = tracer.resolve_class(class)?;
        tracer.is_first_party(model.get_name()?).then_some(())?;
        Some(Type::Class(
            tracer.lookup_class("Query")?.get_name()?.clone(),
            [model].into_iter().collect(),
        ))
    };
    match (node.kind(), node.get_last_name()) {
        (Kind::Call, "query") if node.get_argument(1).is_none() => {
            let session = node.field(Field::Function)?.field(Field::Object)?.get_last_name();
            matches_name("db *session", session).then(|| build_query(node.get_argument(0)?))?
        }
        (Kind::Attribute, "query") => {
            let class = node.field(Field::Object)?;
            let model = tracer.resolve_class(class)?;

            // A custom query class may override any method.
            let is_custom = tracer.find_inherited_variable(&model, "query_class").is_some();
            (is_model(tracer, &model) && !is_custom).then(|| build_query(class))?
        }
        (Kind::Attribute, name) => {
            let model = tracer.get_type(node.field(Field::Object)?).exclude_none();
            infer_column_type(tracer.find_inherited_variable(&model, name)?.1)
        }
        _ => None,
    }
}

fn infer_column_type(column: Node) -> Option<Type> {
    let mut arguments = column.get_arguments().filter(|_| column.get_last_name() == "Column");
    let (_, class) = arguments.find_map(|argument| {
        COLUMN_VALUES.iter().find(|(names, _)| matches_name(names, argument.get_last_name()))
    })?;
    let has_flag = |name, kind| column.get_keyword_argument(name).map(Node::kind) == Some(kind);
    let is_required = has_flag("primary_key", Kind::True) || has_flag("nullable", Kind::False);
    Some(if is_required { Type::new_class(class) } else { Type::new_class(class).to_optional() })
}

fn find_violation(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: &Type,
) -> Option<&'static str> {
    let is_mapped = ty.contains(&|part| part.is_class("sqlalchemy.orm.base:Mapped"))
        && evidence.slot.get_function_id(context.graph.modules).is_some();
    (is_mapped || COLUMNS.is_field_as_value(context, evidence, ty))
        .then_some("it is a model's column, not the column's value")
}
