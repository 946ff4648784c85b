//! Reads the frameworks' tables.
//!
//! An entry is `names: Type` for attributes, or `names(Type, ...) -> Type` for functions, with
//! parameters by position and without the receiver. Names are separated by spaces, and `*` at the
//! start or end of one matches any text. `_` or an omitted part fixes no type.

use super::{FRAMEWORKS, Framework, FrameworkFunction, Tracer};
use hintsmith_checker::{ResolvedSymbol, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, Type, parse_type};

/// Groups of entries, each under the name of a module or a class.
pub(super) type Table = &'static [(&'static str, &'static [&'static str])];

#[derive(Clone, Copy)]
pub(super) struct Entry {
    framework: &'static Framework,
    names: &'static str,
    /// `None` for an attribute.
    parameters: Option<&'static str>,
    result: &'static str,
}

impl Entry {
    fn parse(framework: &'static Framework, text: &'static str) -> Self {
        match text.split_once('(') {
            Some((names, rest)) => {
                let (parameters, result) = rest.split_once(')').unwrap_or((rest, ""));
                let result = result.strip_prefix(" -> ").unwrap_or("_");
                Self { framework, names, parameters: Some(parameters), result }
            }
            None => {
                let (names, result) = text.split_once(": ").unwrap_or((text, "_"));
                Self { framework, names, parameters: None, result }
            }
        }
    }

    pub fn find_by_name(
        framework: &'static Framework,
        entries: &[&'static str],
        name: &str,
    ) -> Option<Self> {
        let mut entries = entries.iter().map(|text| Self::parse(framework, text));
        entries.find(|entry| matches_name(entry.names, name))
    }

    pub fn is_function(self) -> bool {
        self.parameters.is_some()
    }

    /// The type of the slot of `function`, which has this signature.
    pub fn resolve_slot(self, function: &FrameworkFunction) -> Option<Type> {
        let (tracer, owner) = (&function.tracer, &function.owner);
        let Some(index) = function.position else { return self.resolve_result(tracer, owner) };
        let types = self.resolve_text(tracer, owner, &format!("[{}]", self.parameters?))?;
        types.get_arguments().get(index).cloned().filter(Type::is_fully_known)
    }

    /// `owner` is the instance that placeholders refer to.
    pub fn resolve_result(self, tracer: &Tracer, owner: &Type) -> Option<Type> {
        self.resolve_text(tracer, owner, self.result).filter(Type::is_fully_known)
    }

    fn resolve_text(self, tracer: &Tracer, owner: &Type, text: &str) -> Option<Type> {
        parse_type(text, &|name| {
            let ty = match name {
                "Receiver" => Some(owner.clone()),
                "object" => Some(Type::new_builtin(name)),
                _ => (self.framework.resolve_placeholder)(tracer, name, owner)
                    .or_else(|| tracer.lookup_class(name)),
            };
            Some(ty.unwrap_or_default())
        })
    }
}

/// Whether `name` matches one of the space-separated `patterns`.
pub(super) fn matches_name(patterns: &str, name: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((prefix, suffix)) => name.starts_with(prefix) && name.ends_with(suffix),
        None => pattern == name,
    })
}

/// The module and the name of the class that the rules call `name`. An item such as
/// `Response as RestResponse` distinguishes classes of the same name.
fn find_class(name: &str) -> Option<(&'static str, &'static str)> {
    let mut groups = FRAMEWORKS.iter().flat_map(|framework| framework.classes);
    groups.find_map(|&(module, items)| {
        items.iter().find_map(|&item| {
            let (symbol, alias) = item.split_once(" as ").unwrap_or((item, item));
            (alias == name).then_some((module, symbol))
        })
    })
}

impl Tracer<'_> {
    /// An instance of the class that the rules call `name`, if it is installed.
    pub fn lookup_class(&self, name: &str) -> Option<Type> {
        let (module, symbol) = find_class(name)?;
        let class = self.context.snapshot.lookup_symbol(self.file, module, symbol)?;
        Some(self.to_instance(class)?.replace_unknown_with_any())
    }

    /// The entry for the member `name` in the nearest of the classes `mro` that has one.
    pub fn find_member_entry(
        &self,
        mro: &[QualifiedName],
        name: &str,
        is_access: bool,
    ) -> Option<Entry> {
        mro.iter().find_map(|base| {
            self.context.iter_frameworks().find_map(|framework| {
                let accesses = if is_access { framework.accesses } else { &[] };
                let groups = accesses.iter().chain(framework.members);
                let mut groups = groups.filter(|(prefix, _)| base.as_str().starts_with(prefix));
                groups.find_map(|(_, entries)| Entry::find_by_name(framework, entries, name))
            })
        })
    }

    /// The entry for the function with the dotted name `path`.
    pub fn find_function_entry(&self, path: &str) -> Option<Entry> {
        let (module, name) = path.rsplit_once('.')?;
        self.context.iter_frameworks().find_map(|framework| {
            let groups = framework.functions.iter();
            let mut groups = groups.filter(|(prefix, _)| module.starts_with(prefix));
            groups.find_map(|(_, entries)| Entry::find_by_name(framework, entries, name))
        })
    }
}

pub(super) fn is_installed_without_stubs(
    snapshot: &Snapshot,
    file: FileId,
    framework: &Framework,
) -> bool {
    let (module, classes) = framework.classes[0];
    matches!(snapshot.lookup_symbol(file, module, classes[0]), Some(ResolvedSymbol::Class(class)) if {
        let info = snapshot.get_class_info(&class);
        info.origin == Origin::Dependency && !info.is_in_stub
    })
}

#[cfg(test)]
mod tests {
    use super::{Entry, FRAMEWORKS, Type, find_class, parse_type};

    const SPECIAL_NAMES: &[&str] = &["_", "Receiver", "object"];

    #[test]
    fn every_entry_parses_and_names_only_listed_classes() {
        let resolve_class = |name: &str| {
            let is_placeholder = name.starts_with("Own");
            (is_placeholder || SPECIAL_NAMES.contains(&name) || find_class(name).is_some())
                .then_some(Type::Any)
        };
        for framework in FRAMEWORKS {
            let groups =
                framework.members.iter().chain(framework.accesses).chain(framework.functions);
            for text in groups.flat_map(|(_, entries)| *entries).chain(framework.decorators) {
                let entry = Entry::parse(framework, text);
                let types = format!("[[{}], {}]", entry.parameters.unwrap_or(""), entry.result);
                assert!(parse_type(&types, &resolve_class).is_some(), "{text}");
                assert!(text.contains(entry.result) || text.ends_with(')'), "{text}");
            }
        }
    }
}
