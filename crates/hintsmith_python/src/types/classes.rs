//! Class metadata, and the relations between types that follow from it.
//!
//! These relations are approximate and only guide ranking. The checker validates the result.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{CALLABLE, QualifiedName, TUPLE, TYPE, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    StandardLibrary,
    #[default]
    Dependency,
    Project,
}

#[derive(Debug, Default)]
pub struct ClassInfo {
    /// The class itself, then its ancestors, nearest first, without `object`.
    pub mro: Vec<QualifiedName>,
    /// Declared and inherited members, without those of `object`.
    pub members: FxHashSet<Arc<str>>,
    pub origin: Origin,
    pub is_in_stub: bool,
    pub is_protocol: bool,
    /// A base is unresolved, so `members` and `mro` may be incomplete.
    pub has_unknown_base: bool,
    /// It or an ancestor has a metaclass or a decorator that may read class annotations.
    pub has_annotation_reader: bool,
    /// Its module first binds the name to a variable, so mypy rejects it as a type.
    pub is_shadowed: bool,
    pub type_parameter_count: usize,
}

const OBJECT_MEMBERS: &[&str] = &[
    "__class__",
    "__dict__",
    "__doc__",
    "__eq__",
    "__hash__",
    "__init__",
    "__module__",
    "__ne__",
    "__repr__",
    "__str__",
    "__format__",
    "__reduce__",
    "__setattr__",
    "__getattribute__",
];

/// A source of [`ClassInfo`].
pub trait ClassLookup {
    fn get_class_info(&self, class: &QualifiedName) -> &Arc<ClassInfo>;

    fn inherits_from(&self, class: &QualifiedName, base: &str) -> bool {
        class.as_str() == base
            || self.get_class_info(class).mro.iter().any(|name| name.as_str() == base)
    }

    /// Whether instances of the non-union type `ty` have `member`; `None` if undecidable.
    fn has_member(&self, ty: &Type, member: &str) -> Option<bool> {
        if member.starts_with("__") && OBJECT_MEMBERS.contains(&member) {
            return Some(true);
        }
        let name = match ty {
            Type::None => return Some(false),
            _ if ty.is_class(CALLABLE) => {
                return Some(member == "__call__" || member.ends_with("name__"));
            }
            _ if ty.is_class(TYPE) => {
                let on_class =
                    ty.get_arguments().first().and_then(|inner| self.has_member(inner, member));
                return self
                    .get_class_info(&TYPE.into())
                    .members
                    .contains(member)
                    .then_some(true)
                    .or(on_class);
            }
            _ => ty.get_name()?,
        };
        let info = self.get_class_info(name);
        let is_present = info.members.contains(member);
        let has_dynamic_members = || info.has_unknown_base || info.members.contains("__getattr__");
        (is_present || !has_dynamic_members()).then_some(is_present)
    }

    /// Whether a value of type `value` may be stored where `target` is declared.
    fn is_assignable(&self, value: &Type, target: &Type) -> bool {
        match (value, target) {
            _ if value == target || value.is_dynamic() || target.is_dynamic() => true,
            (Type::Never | Type::Variable(_), _) | (_, Type::Variable(_)) => true,
            (Type::Ellipsis, _) | (_, Type::Ellipsis) => true,
            (Type::Union(members), _) => {
                members.iter().all(|member| self.is_assignable(member, target))
            }
            (_, Type::Union(members)) => {
                members.iter().any(|member| self.is_assignable(value, member))
            }
            _ if target.is_class("builtins:object") => true,
            (Type::Literal(_, class), _) => {
                self.is_assignable(&Type::new_instance(class.clone()), target)
            }
            (Type::Parameters(actual), Type::Parameters(expected)) => {
                actual.len() == expected.len()
                    && actual
                        .iter()
                        .zip(&**expected)
                        .all(|(actual, expected)| self.is_assignable(expected, actual))
            }
            (Type::Class(name, actual), Type::Class(target_name, expected)) => {
                let are_arguments_assignable =
                    || actual.iter().zip(&**expected).all(|(a, b)| self.is_assignable(a, b));
                let is_variadic = expected.last() == Some(&Type::Ellipsis);
                if name == target_name && !(target.is_class(TUPLE) && is_variadic) {
                    let has_same_length = actual.len() == expected.len() || !target.is_class(TUPLE);
                    return expected.is_empty() || (has_same_length && are_arguments_assignable());
                }
                self.is_subclass(name, target_name)
                    && match (&**expected, self.get_element_type(value)) {
                        ([item] | [item, Type::Ellipsis], Some(element))
                            if !actual.is_empty() || value.is_class("builtins:str") =>
                        {
                            self.is_assignable(&element, item)
                        }
                        _ => {
                            target.is_class(CALLABLE)
                                || actual.len() != expected.len()
                                || are_arguments_assignable()
                        }
                    }
            }
            _ => false,
        }
    }

    /// Nominal or structural subtyping, or numeric promotion.
    fn is_subclass(&self, class: &QualifiedName, base: &QualifiedName) -> bool {
        let (info, base_info) = (self.get_class_info(class), self.get_class_info(base));
        match base.as_str() {
            "builtins:float" if self.inherits_from(class, "builtins:int") => true,
            "builtins:complex"
                if self.inherits_from(class, "builtins:int")
                    || self.inherits_from(class, "builtins:float") =>
            {
                true
            }
            CALLABLE => class == base || info.members.contains("__call__"),
            _ => {
                info.mro.contains(base)
                    || (base_info.is_protocol && base_info.members.is_subset(&info.members))
            }
        }
    }

    /// The type that iterating over a value of type `ty` yields.
    fn get_element_type(&self, ty: &Type) -> Option<Type> {
        if let Type::Union(members) = ty {
            let elements = members.iter().filter_map(|member| self.get_element_type(member));
            return Some(Type::new_union(elements)).filter(|element| *element != Type::Never);
        }
        match (ty.get_name()?.as_str(), ty.get_arguments()) {
            ("builtins:str", _) => Some(Type::new_builtin("str")),
            ("builtins:bytes" | "builtins:bytearray" | "builtins:range", _) => {
                Some(Type::new_builtin("int"))
            }
            (TUPLE, items) => {
                Some(Type::new_union(items.iter().filter(|ty| **ty != Type::Ellipsis).cloned()))
            }
            ("_collections_abc:dict_values", [_, value]) => Some(value.clone()),
            ("_collections_abc:dict_items" | "typing:ItemsView", pair) => {
                Some(Type::new_generic(TUPLE, pair.to_vec()))
            }
            ("builtins:enumerate", [item]) => {
                Some(Type::new_generic(TUPLE, [Type::new_builtin("int"), item.clone()]))
            }
            (TYPE | CALLABLE, _) | (_, []) => None,
            (_, [first, ..]) => {
                let has_method = |method| self.has_member(ty, method) == Some(true);
                (has_method("__iter__") || has_method("__aiter__")).then(|| first.clone())
            }
        }
    }

    /// The key and value types of a mapping.
    fn get_mapping_types(&self, ty: &Type) -> Option<(Type, Type)> {
        match ty.exclude_none() {
            Type::Class(name, types) if name.as_str() == "collections:Counter" => {
                Some((types.first()?.clone(), Type::new_builtin("int")))
            }
            Type::Class(name, types)
                if types.len() == 2 && self.inherits_from(&name, "typing:Mapping") =>
            {
                Some((types[0].clone(), types[1].clone()))
            }
            _ => None,
        }
    }

    /// An instance of `class` with every type argument `Unknown`.
    fn instantiate_class(&self, class: &QualifiedName) -> Type {
        match class.as_str() {
            TUPLE => Type::new_generic(TUPLE, [Type::Unknown, Type::Ellipsis]),
            CALLABLE => Type::new_callable(None, Type::Unknown),
            _ => Type::Class(
                class.clone(),
                (0..self.get_class_info(class).type_parameter_count)
                    .map(|_| Type::Unknown)
                    .collect(),
            ),
        }
    }

    /// An idiomatic common supertype of `types`.
    fn join_types(&self, types: impl IntoIterator<Item = Type>) -> Type
    where
        Self: Sized,
    {
        super::join::simplify_union(self, Type::new_union(types))
    }
}
