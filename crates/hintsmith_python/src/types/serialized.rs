//! The serialized form of a type in the model file. Literals and type variables are not supported.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::Type;

#[derive(Serialize, Deserialize)]
pub struct SerializedType {
    head: String,
    #[serde(deserialize_with = "deserialize_parts")]
    parts: Vec<SerializedType>,
}

const MAX_DEPTH: usize = 64;

/// postcard has no recursion limit, so a corrupt file could overflow the stack.
fn deserialize_parts<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<SerializedType>, D::Error> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        return Err(de::Error::custom(format!("a type is nested over {MAX_DEPTH} levels deep")));
    }
    DEPTH.set(depth + 1);
    let parts = Vec::deserialize(deserializer);
    DEPTH.set(depth);
    parts
}

const CONSTANTS: [Type; 5] = [Type::SelfType, Type::Ellipsis, Type::Never, Type::Any, Type::None];

impl From<Type> for SerializedType {
    fn from(ty: Type) -> Self {
        let (head, parts) = match &ty {
            Type::Class(name, parts) => (name.as_str().to_owned(), &**parts),
            Type::Union(parts) => ("|".to_owned(), &**parts),
            Type::Parameters(parts) => ("[]".to_owned(), &**parts),
            constant => (constant.to_string(), &[][..]),
        };
        Self { head, parts: parts.iter().cloned().map(Self::from).collect() }
    }
}

impl From<SerializedType> for Type {
    fn from(SerializedType { head, parts }: SerializedType) -> Self {
        let parts = parts.into_iter().map(Self::from);
        match head.as_str() {
            "|" => Self::new_union(parts),
            "[]" => Self::Parameters(parts.collect()),
            class if class.contains(':') => Self::new_generic(class, parts),
            _ => CONSTANTS
                .into_iter()
                .find(|constant| constant.to_string() == head)
                .unwrap_or_default(),
        }
    }
}
