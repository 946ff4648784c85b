//! The values of the fields and relations of Django's models, and of the fields of forms.

use super::models::{MODEL, apply_model_argument, find_associated_model};
use crate::frameworks::Tracer;
use crate::frameworks::descriptors::Descriptors;
use crate::frameworks::tables::matches_name;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

pub(super) const FIELDS: Descriptors = Descriptors {
    suffixes: &["Field", "ForeignKey"],
    base_classes: &["django.db.models.fields:Field"],
    noun: "field",
    is_model: |tracer, ty| tracer.inherits_from(ty, MODEL),
};

/// The classes of fields, and the class of their values.
const FIELD_VALUES: &[(&str, &str)] = &[
    ("CharField TextField FilePathField GenericIPAddressField", "str"),
    ("IntegerField", "int"),
    ("FloatField", "float"),
    ("BooleanField", "bool"),
    ("DecimalField", "Decimal"),
    ("DateTimeField", "datetime"),
    ("DateField", "date"),
    ("TimeField", "time"),
    ("DurationField", "timedelta"),
    ("UUIDField", "UUID"),
];
/// A subclass of a field that defines one of these can give values of any type.
const CONVERSION_METHODS: &str = "from_db_value to_python descriptor_class contribute_to_class";

/// The type of `form.cleaned_data[name]`. An empty optional field gives `None`, or an empty string.
pub(super) fn infer_cleaned_type(tracer: &Tracer, form: &Type, name: &str) -> Option<Type> {
    let (tracer, field, key) = match tracer.find_inherited_variable(form, name) {
        Some((tracer, field)) => (tracer, field, ("required", Kind::False)),
        None => {
            let model = find_associated_model(tracer, form)?;
            let (tracer, field) = tracer.find_inherited_variable(&model, name)?;
            (tracer, field, ("null", Kind::True))
        }
    };
    let ty = lookup_value_type(&tracer, &tracer.resolve_class(field.field(Field::Function)?)?)?;
    let is_optional = field.get_keyword_argument(key.0).is_some_and(|flag| flag.kind() == key.1)
        && (key.0 == "null" || !(ty.is_class("builtins:str") || ty.is_class("builtins:bool")));
    Some(if is_optional { ty.to_optional() } else { ty })
}

pub(super) fn infer_attribute_type(tracer: &Tracer, model: &Type, name: &str) -> Option<Type> {
    if let Some((tracer, field)) = tracer.find_inherited_variable(model, name) {
        return infer_field_type(&tracer, model, field);
    }
    if matches!(name, "id" | "pk") {
        return infer_key_type(tracer, model);
    }
    if let Some((tracer, field)) =
        name.strip_suffix("_id").and_then(|name| tracer.find_inherited_variable(model, name))
    {
        let related = infer_field_type(&tracer, model, field)?;
        let key = infer_key_type(&tracer, &related.exclude_none())?;
        let key = if related.is_optional() { key.to_optional() } else { key };
        return field.get_keyword_argument("to_field").is_none().then_some(key);
    }
    infer_reverse_relation(tracer, model, name)
}

fn infer_key_type(tracer: &Tracer, model: &Type) -> Option<Type> {
    tracer.is_first_party(model.get_name()?).then_some(())?;
    let declared = tracer.iter_class_definitions(model).find_map(|(tracer, class)| {
        let mut fields = iter_field_calls(class);
        Some((tracer, fields.find(|field| field.get_keyword_argument("primary_key").is_some())?))
    });
    match declared {
        Some((tracer, field)) => {
            lookup_value_type(&tracer, &tracer.resolve_class(field.field(Field::Function)?)?)
        }
        None => Some(Type::new_builtin("int")),
    }
}

fn iter_field_calls(class: Node) -> impl Iterator<Item = Node> {
    let values = class.iter_body().filter_map(|node| node.get_first_child()?.field(Field::Right));
    values.filter(|value| value.kind() == Kind::Call)
}

fn infer_field_type(tracer: &Tracer, model: &Type, field: Node) -> Option<Type> {
    let class = tracer.resolve_class(field.field(Field::Function)?)?;
    let inherits_from =
        |name: &str| tracer.inherits_from(&class, &format!("django.db.models.fields{name}"));
    let ty = match () {
        () if inherits_from(".related:ManyToManyField") => {
            return apply_model_argument(
                &tracer.lookup_class("Manager")?,
                find_target(tracer, model, field),
            );
        }
        () if inherits_from(".files:ImageField") => return tracer.lookup_class("ImageFieldFile"),
        () if inherits_from(".files:FileField") => return tracer.lookup_class("FieldFile"),
        () if inherits_from(".related:ForeignKey") => find_target(tracer, model, field)?,
        () => lookup_value_type(tracer, &class)?,
    };
    match field.get_keyword_argument("null").map(Node::kind) {
        _ if field.get_arguments().any(|argument| argument.kind().is_splat()) => None,
        Some(Kind::True) => Some(ty.to_optional()),
        Some(Kind::False) | None => Some(ty),
        Some(_) => None,
    }
}

/// The type of the values of a model's or a form's field of the class `field`.
fn lookup_value_type(tracer: &Tracer, field: &Type) -> Option<Type> {
    let converts_values = tracer.iter_class_definitions(field).any(|(tracer, class)| {
        let names = class.iter_body().filter_map(Node::find_identifier);
        let is_django =
            tracer.context.graph.modules.project[tracer.file].get_top_package() == "django";
        !is_django && names.into_iter().any(|name| matches_name(CONVERSION_METHODS, name.text()))
    });
    let is_django = |class: &str| class.starts_with("django.");
    let mro = tracer.get_mro(field);
    let is_readable = mro
        .iter()
        .take_while(|class| !is_django(class.as_str()))
        .all(|class| tracer.is_first_party(class));
    let name = mro
        .iter()
        .filter(|class| is_django(class.as_str()))
        .find_map(|class| {
            FIELD_VALUES.iter().find(|(fields, _)| matches_name(fields, class.get_last_name()))
        })?
        .1;
    (is_readable && !converts_values).then(|| match name {
        "str" | "int" | "float" | "bool" => Some(Type::new_builtin(name)),
        _ => tracer.lookup_class(name),
    })?
}

/// The model that a relation of `model` refers to.
fn find_target(tracer: &Tracer, model: &Type, field: Node) -> Option<Type> {
    let target = field.get_keyword_argument("to").or(field.get_argument(0))?;
    match target.get_string_content() {
        Some("self") => Some(model.clone()),
        Some(label) => tracer.context.resolve_type_name(tracer.file, label.rsplit('.').next()?),
        None => tracer.resolve_class(target),
    }
    .filter(|target| tracer.inherits_from(target, MODEL))
}

/// The attribute `name` that a relation in the same file as `model` adds to it.
fn infer_reverse_relation(tracer: &Tracer, model: &Type, name: &str) -> Option<Type> {
    let (tracer, _) = tracer.iter_class_definitions(model).next()?;
    let (context, module) = (tracer.context, tracer.module);
    let found = module.classes.iter().find_map(|class| {
        iter_field_calls(module.get_node(class.node)).find_map(|field| {
            let is_single = field.get_last_name() == "OneToOneField";
            let is_named = match field.get_keyword_argument("related_name") {
                Some(related_name) => related_name.get_string_content() == Some(name),
                None => (if is_single { Some(name) } else { name.strip_suffix("_set") })
                    .is_some_and(|stem| stem.eq_ignore_ascii_case(class.name)),
            };
            is_named.then_some(())?;
            let source =
                Type::new_instance(context.graph.modules.qualify_path(tracer.file, &class.path));
            let target = find_target(&tracer, &source, field)?;
            context.snapshot.is_assignable(model, &target).then_some((source, is_single))
        })
    });
    match found {
        Some((source, true)) => Some(source),
        Some((source, false)) => {
            apply_model_argument(&tracer.lookup_class("Manager")?, Some(source))
        }
        None if name.ends_with("_set")
            && context.snapshot.has_member(model, name) != Some(true) =>
        {
            apply_model_argument(&tracer.lookup_class("Manager")?, None)
        }
        None => None,
    }
}
