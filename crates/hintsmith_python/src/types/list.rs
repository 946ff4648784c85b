//! The arguments of a class, or the members of a union.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Type;

/// An immutable, shared list. The empty list is `None`, so that cloning or dropping a type without
/// arguments updates no reference count, for which threads would contend.
#[derive(Clone, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct TypeList(Option<Arc<[Type]>>);

impl TypeList {
    /// `None` if `transform` changes no type.
    pub(super) fn map_changed(&self, transform: impl Fn(&Type) -> Type) -> Option<Vec<Type>> {
        let mut results = self.iter().map(transform).enumerate();
        let (index, changed) = results.find(|(index, result)| *result != self[*index])?;
        let mut types = Vec::with_capacity(self.len());
        types.extend_from_slice(&self[..index]);
        types.push(changed);
        types.extend(results.map(|(_, result)| result));
        Some(types)
    }
}

impl Deref for TypeList {
    type Target = [Type];

    #[inline]
    fn deref(&self) -> &[Type] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl FromIterator<Type> for TypeList {
    fn from_iter<I: IntoIterator<Item = Type>>(types: I) -> Self {
        let types = types.into_iter();
        if types.size_hint().1 == Some(0) {
            return Self(None);
        }
        Self(Some(Arc::from_iter(types)).filter(|types| !types.is_empty()))
    }
}

impl From<Vec<Type>> for TypeList {
    fn from(types: Vec<Type>) -> Self {
        Self((!types.is_empty()).then(|| types.into()))
    }
}

impl<const N: usize> From<[Type; N]> for TypeList {
    fn from(types: [Type; N]) -> Self {
        Self((N > 0).then(|| types.into()))
    }
}

impl fmt::Debug for TypeList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(formatter)
    }
}
