//! Simplifies a union of observed types to an idiomatic annotation.

use itertools::Itertools;

use super::{CALLABLE, ClassLookup, Origin, QualifiedName, TUPLE, TYPE, Type};

/// A union with more members, not counting `None`, becomes a common base or `Any`.
const MAX_UNION_MEMBERS: usize = 3;

pub fn simplify_union(classes: &impl ClassLookup, union: Type) -> Type {
    if !matches!(union, Type::Union(_)) && has_simple_arguments(&union) {
        return union;
    }
    let mut members: Vec<Type> = Vec::new();
    let known = union.get_members().iter().filter(|ty| **ty != Type::Unknown);
    // A union is sorted, so instances of one class are adjacent.
    for (_, group) in &known.chunk_by(|ty| (ty.get_name().cloned(), std::mem::discriminant(*ty))) {
        members.extend(merge_arguments(classes, &group.collect_vec()));
    }
    if members.contains(&Type::Any) {
        return Type::Any;
    }
    if members.is_empty() {
        return union;
    }
    let mut index = 0;
    while index < members.len() {
        let member = &members[index];
        let is_supertype = |supertype: &Type| {
            supertype != member
                && supertype.get_name().is_some()
                && member.get_name().is_some()
                && classes.is_assignable(member, supertype)
                && (supertype.is_fully_known() || !member.is_fully_known())
        };
        if members.iter().any(is_supertype) {
            members.remove(index);
        } else {
            index += 1;
        }
    }
    let joined = Type::new_union(members);
    let non_optional = joined.exclude_none();
    let member_count =
        non_optional.get_members().iter().filter(|ty| !matches!(ty, Type::Literal(..))).count();
    let supertype = match find_common_base(classes, &non_optional) {
        Some(base) if member_count > 1 => base,
        _ if member_count > MAX_UNION_MEMBERS => return Type::Any,
        _ => return joined,
    };
    if joined.is_optional() { supertype.to_optional() } else { supertype }
}

fn has_simple_arguments(ty: &Type) -> bool {
    ty.get_arguments().iter().all(|argument| argument.count_names() == 1)
}

/// The nearest common base class of the members of `union`, skipping overly general ones.
fn find_common_base(classes: &impl ClassLookup, union: &Type) -> Option<Type> {
    let Type::Union(members) = union else { return None };
    let names: Vec<&QualifiedName> = members.iter().map(Type::get_name).collect::<Option<_>>()?;
    if members.iter().any(|ty| matches!(ty, Type::Literal(..))) {
        return None;
    }
    let mro = &classes.get_class_info(names[0]).mro;
    let base = mro.iter().find(|base| {
        let is_too_general = matches!(base.get_module(), "typing" | "abc" | "enum")
            || (classes.get_class_info(base).origin == Origin::StandardLibrary
                && base.get_module() == "builtins"
                && !classes.inherits_from(base, "builtins:BaseException"));
        !is_too_general && names.iter().all(|name| classes.inherits_from(name, base.as_str()))
    })?;
    Some(classes.instantiate_class(base))
}

/// Joins instances of one class argument by argument, where that is idiomatic.
fn merge_arguments(classes: &impl ClassLookup, group: &[&Type]) -> Vec<Type> {
    let Type::Class(name, first) = group[0] else {
        return group.iter().copied().cloned().collect();
    };
    let join_argument = |index: usize| {
        simplify_union(
            classes,
            Type::new_union(group.iter().filter_map(|ty| ty.get_arguments().get(index).cloned())),
        )
    };
    let has_same_arity = group.iter().all(|ty| ty.get_arguments().len() == first.len());
    let is_variadic = group.iter().any(|ty| ty.get_arguments().last() == Some(&Type::Ellipsis));
    let arguments: Vec<Type> = match name.as_str() {
        _ if group.len() == 1 && has_simple_arguments(group[0]) => {
            return vec![group[0].clone()];
        }
        TUPLE if !has_same_arity || is_variadic => {
            let elements = group.iter().filter_map(|ty| classes.get_element_type(ty));
            vec![simplify_union(classes, Type::new_union(elements)), Type::Ellipsis]
        }
        CALLABLE => {
            let has_same_parameters = group.iter().map(|ty| ty.get_arguments().first()).all_equal();
            vec![
                first.first().filter(|_| has_same_parameters).cloned().unwrap_or(Type::Ellipsis),
                join_argument(1),
            ]
        }
        "builtins:dict" if has_same_arity && first.len() == 2 => {
            // A dict with heterogeneous values is a record, so its value type is `Any`.
            let value = join_argument(1);
            let is_mixed = value.exclude_none().get_members().len() > 1;
            vec![join_argument(0), if is_mixed { Type::Any } else { value }]
        }
        TYPE if has_same_arity && first.len() == 1 => {
            let instances = join_argument(0);
            return instances
                .get_members()
                .iter()
                .map(|ty| Type::new_generic(TYPE, [ty.clone()]))
                .collect();
        }
        _ => (0..group.iter().map(|ty| ty.get_arguments().len()).max().unwrap_or(0))
            .map(join_argument)
            .collect(),
    };
    vec![Type::Class(name.clone(), arguments.into())]
}
