//! The checker-independent representation of types, with qualified names.

mod annotation;
mod classes;
mod join;
mod list;
mod parse;
mod qualified_name;
mod readable;
mod serialized;

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use annotation::{NameLookup, parse_annotation};
pub use classes::{ClassInfo, ClassLookup, Origin};
pub use list::TypeList;
pub use parse::parse_type;
pub use qualified_name::{NameMemo, QualifiedName};

/// The order of the variants is the sort order of union members.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "serialized::SerializedType", into = "serialized::SerializedType")]
pub enum Type {
    /// An instance. `tuple`, `type` and `Callable` are classes too, with their arguments as written.
    Class(QualifiedName, TypeList),
    /// A value as it is written in `Literal[...]`, and its class.
    Literal(Arc<str>, QualifiedName),
    /// A type variable. Its "module" is the name of the function or class that binds it.
    Variable(QualifiedName),
    SelfType,
    /// The first argument of `Callable`.
    Parameters(TypeList),
    Ellipsis,
    /// Sorted, flattened and deduplicated.
    Union(TypeList),
    Never,
    Any,
    /// Not inferred, as opposed to inferred as `Any`.
    #[default]
    Unknown,
    None,
}

pub const CALLABLE: &str = "typing:Callable";
pub const TUPLE: &str = "builtins:tuple";
pub const TYPE: &str = "builtins:type";

impl Type {
    pub fn new_class(name: &str) -> Self {
        Self::new_generic(name, [])
    }

    pub fn new_generic(name: &str, arguments: impl IntoIterator<Item = Type>) -> Self {
        Self::Class(name.into(), arguments.into_iter().collect())
    }

    pub fn new_builtin(name: &str) -> Self {
        Self::new_instance(QualifiedName::new("builtins", name))
    }

    pub fn new_instance(name: QualifiedName) -> Self {
        Self::Class(name, TypeList::default())
    }

    pub fn new_callable(parameters: Option<Vec<Type>>, returns: Type) -> Self {
        let parameters = parameters.map_or(Self::Ellipsis, |types| Self::Parameters(types.into()));
        Self::new_generic(CALLABLE, [parameters, returns])
    }

    pub fn new_union(types: impl IntoIterator<Item = Type>) -> Self {
        let mut types = types.into_iter().filter(|ty| !matches!(ty, Self::Never));
        let Some(first) = types.next() else { return Self::Never };
        let Some(second) = types.find(|ty| *ty != first) else { return first };
        let mut members = Vec::with_capacity(4);
        for ty in [first, second].into_iter().chain(types) {
            match ty {
                Self::Union(nested) => members.extend_from_slice(&nested),
                _ => members.push(ty),
            }
        }
        members.sort();
        members.dedup();
        // Numeric promotion: `float` accepts `int`, and `complex` accepts both.
        if members.iter().any(|ty| ty.is_class("builtins:complex")) {
            members.retain(|ty| !ty.is_class("builtins:float") && !ty.is_class("builtins:int"));
        } else if members.iter().any(|ty| ty.is_class("builtins:float")) {
            members.retain(|ty| !ty.is_class("builtins:int"));
        }
        match members.len() {
            1 => members.swap_remove(0),
            _ => Self::Union(members.into()),
        }
    }

    /// The members of a union, or the type itself.
    #[inline]
    pub fn get_members(&self) -> &[Type] {
        match self {
            Self::Union(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    #[inline]
    pub fn get_name(&self) -> Option<&QualifiedName> {
        match self {
            Self::Class(name, _) | Self::Literal(_, name) => Some(name),
            _ => None,
        }
    }

    #[inline]
    pub fn get_arguments(&self) -> &[Type] {
        match self {
            Self::Class(_, types) | Self::Parameters(types) => types,
            _ => &[],
        }
    }

    /// `C` for `type[C]`.
    pub fn get_instance_type(&self) -> Option<&Type> {
        self.get_arguments().first().filter(|_| self.is_class(TYPE))
    }

    #[inline]
    pub fn is_class(&self, class: &str) -> bool {
        matches!(self, Self::Class(name, _) if name.as_str() == class)
    }

    /// Whether this is `list[None]`, the type of `[None] * size`.
    pub fn is_preallocated_list(&self) -> bool {
        self.is_class("builtins:list") && self.get_arguments() == [Self::None]
    }

    #[inline]
    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Unknown | Self::Any)
    }

    /// Whether this type or a nested type satisfies `predicate`.
    pub fn contains(&self, predicate: &impl Fn(&Type) -> bool) -> bool {
        let inner = if let Self::Union(members) = self { members } else { self.get_arguments() };
        predicate(self) || inner.iter().any(|ty| ty.contains(predicate))
    }

    pub fn is_fully_known(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Self::Unknown))
    }

    #[inline]
    pub fn is_optional(&self) -> bool {
        // `None` sorts last.
        matches!(self.get_members(), [.., Self::None])
    }

    pub fn to_optional(&self) -> Self {
        match self {
            Self::Never => Self::None,
            _ if self.is_optional() => self.clone(),
            _ => Self::Union(self.get_members().iter().cloned().chain([Self::None]).collect()),
        }
    }

    pub fn exclude_none(&self) -> Self {
        match self.get_members() {
            [Self::None] => Self::Never,
            [member, Self::None] => member.clone(),
            [members @ .., Self::None] => Self::Union(members.iter().cloned().collect()),
            _ => self.clone(),
        }
    }

    /// Removes the union member `None`, unless the type is exactly `None`.
    pub fn strip_optional(&self) -> Self {
        if matches!(self, Self::None) { Self::None } else { self.exclude_none() }
    }

    pub fn replace_unknown_with_any(&self) -> Self {
        if self.is_fully_known() {
            self.clone()
        } else {
            self.map_types(&|part| if part == Self::Unknown { Self::Any } else { part })
        }
    }

    /// The union members that satisfy `predicate`; `Never` if there are none.
    pub fn filter_members(&self, predicate: impl Fn(&Type) -> bool) -> Self {
        if self.get_members().iter().all(&predicate) {
            return self.clone();
        }
        Self::new_union(self.get_members().iter().filter(|ty| predicate(ty)).cloned())
    }

    /// Applies `transform` to every nested type, bottom-up.
    pub fn map_types(&self, transform: &impl Fn(Type) -> Type) -> Self {
        let map_all = |types: &TypeList| types.map_changed(|ty| ty.map_types(transform));
        let mapped = match self {
            Self::Class(name, types) => {
                map_all(types).map(|types| Self::Class(name.clone(), types.into()))
            }
            Self::Parameters(types) => map_all(types).map(|types| Self::Parameters(types.into())),
            Self::Union(types) => map_all(types).map(Self::new_union),
            _ => None,
        };
        transform(mapped.unwrap_or_else(|| self.clone()))
    }

    /// Replaces each literal with its class.
    pub fn widen_literals(&self) -> Self {
        if !self.contains(&|ty| matches!(ty, Self::Literal(..))) {
            return self.clone();
        }
        self.map_types(&|ty| {
            if let Self::Literal(_, class) = ty { Self::new_instance(class) } else { ty }
        })
    }

    /// The number of names in the annotation text.
    pub fn count_names(&self) -> usize {
        match self {
            Self::Union(members) => members.iter().map(Self::count_names).sum(),
            _ => 1 + self.get_arguments().iter().map(Self::count_names).sum::<usize>(),
        }
    }
}

/// The display form, with unqualified names.
impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Class(name, types) if types.is_empty() => {
                formatter.write_str(name.get_last_name())
            }
            Self::Class(name, types) => {
                write!(formatter, "{}[{}]", name.get_last_name(), types.iter().format(", "))
            }
            Self::Literal(value, _) => write!(formatter, "Literal[{value}]"),
            Self::Variable(name) => formatter.write_str(name.get_last_name()),
            Self::SelfType => formatter.write_str("Self"),
            Self::Parameters(types) => write!(formatter, "[{}]", types.iter().format(", ")),
            Self::Ellipsis => formatter.write_str("..."),
            Self::Union(types) => write!(formatter, "{}", types.iter().format(" | ")),
            Self::Never => formatter.write_str("NoReturn"),
            Self::Any => formatter.write_str("Any"),
            Self::Unknown => formatter.write_str("?"),
            Self::None => formatter.write_str("None"),
        }
    }
}
