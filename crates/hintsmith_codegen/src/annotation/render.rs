//! Renders a type as annotation text, and determines whether that is safe to evaluate.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::eligibility::availability::get_typing_version;
use crate::imports::find_leading_imports;
use crate::imports::resolver::{ImportTarget, NameResolver, Reference};
use hintsmith_checker::ResolvedSymbol;
use hintsmith_python::project::PythonVersion;
use hintsmith_python::syntax::{Field, Node, find_scope};
use hintsmith_python::types::{CALLABLE, ClassLookup, Origin, QualifiedName, Type};

/// The project's aliases, by the type that they stand for.
pub type Aliases = FxHashMap<Type, QualifiedName>;

/// Standard classes outside `typing` that take a subscript at run time from Python 3.9.
const SUBSCRIPTABLE: &[&str] = &[
    "list",
    "dict",
    "set",
    "frozenset",
    "tuple",
    "type",
    "defaultdict",
    "deque",
    "OrderedDict",
    "Counter",
    "ChainMap",
    "Pattern",
    "Match",
    "PathLike",
    "AbstractContextManager",
    "AbstractAsyncContextManager",
    "CompletedProcess",
    "Popen",
    "partial",
];

pub struct TypeRenderer<'a> {
    pub resolver: NameResolver<'a>,
    pub aliases: &'a Aliases,
    /// New type variables: the name, and the line that defines it.
    pub variables: Vec<(String, String)>,
    /// The text for an unknown part, if not `Any`.
    pub unknown: Option<&'static str>,
}

pub struct RenderedType {
    pub text: String,
    /// Evaluating it is certain to work on the oldest Python.
    pub is_evaluable: bool,
    /// It may contain `collections.abc.Callable[[...], ...]`, which is unhashable before 3.9.2.
    has_abc_callable: bool,
}

impl RenderedType {
    fn from_evaluable(text: &str) -> Self {
        Self { text: text.to_owned(), is_evaluable: true, has_abc_callable: false }
    }

    fn from_parts(parts: &[RenderedType], separator: &str) -> Self {
        Self {
            text: parts.iter().map(|part| &part.text).join(separator),
            is_evaluable: parts.iter().all(|part| part.is_evaluable),
            has_abc_callable: parts.iter().any(|part| part.has_abc_callable),
        }
    }

    fn from_subscript(head: Reference, parts: &[RenderedType], is_supported: bool) -> Self {
        let inner = Self::from_parts(parts, ", ");
        Self {
            text: format!("{}[{}]", head.text, inner.text),
            is_evaluable: head.is_evaluable && inner.is_evaluable && is_supported,
            ..inner
        }
    }
}

impl From<Reference> for RenderedType {
    fn from(reference: Reference) -> Self {
        Self { text: reference.text, is_evaluable: reference.is_evaluable, has_abc_callable: false }
    }
}

impl TypeRenderer<'_> {
    pub fn render_type(&mut self, ty: &Type, entity: Node) -> Option<RenderedType> {
        if let Some(alias) = self.render_alias(ty, entity) {
            return Some(alias);
        }
        match ty {
            Type::None => Some(RenderedType::from_evaluable("None")),
            Type::Ellipsis => Some(RenderedType::from_evaluable("...")),
            Type::Unknown if self.unknown.is_some() => {
                self.unknown.map(RenderedType::from_evaluable)
            }
            Type::Any | Type::Unknown => {
                self.resolve_typing_name("Any", entity).map(RenderedType::from)
            }
            Type::Never => self.resolve_typing_name("NoReturn", entity).map(RenderedType::from),
            Type::SelfType => self.resolve_typing_name("Self", entity).map(RenderedType::from),
            Type::Variable(name) => self.render_type_variable(name, entity),
            Type::Parameters(types) => {
                let inner = RenderedType::from_parts(&self.render_types(types, entity)?, ", ");
                Some(RenderedType { text: format!("[{}]", inner.text), ..inner })
            }
            Type::Literal(..) | Type::Union(_) => self.render_union(ty, entity),
            Type::Class(name, arguments) => self.render_class(name, arguments, entity),
        }
    }

    fn render_types(&mut self, types: &[Type], entity: Node) -> Option<Vec<RenderedType>> {
        types.iter().map(|ty| self.render_type(ty, entity)).collect()
    }

    pub fn resolve_typing_name(&mut self, symbol: &str, entity: Node) -> Option<Reference> {
        let mut export_modules = vec!["typing".to_owned(), "typing_extensions".to_owned()];
        let oldest_minor =
            self.resolver.snapshot.checker.version.min(self.resolver.style.version.minor);
        // No checker targets a version before 3.7, so `typing` suffices for older names.
        if oldest_minor.max(7) < get_typing_version(symbol).minor {
            export_modules.reverse();
        }
        let target = ImportTarget {
            symbol,
            export_modules,
            definition: None,
            origin: Origin::StandardLibrary,
            is_in_stub: true,
        };
        self.resolver.resolve_reference(&target, entity)
    }

    /// A short type is clearer than its alias, so only an alias that the file binds replaces it.
    fn render_alias(&mut self, ty: &Type, entity: Node) -> Option<RenderedType> {
        let name = self.aliases.get(ty)?;
        let is_known = self.resolver.module_index.scopes.get_global(name.get_path()).is_some();
        let is_complex = ty.count_names() > 4
            || ty.get_members().len() > 3
            || ty.contains(&|part| matches!(part, Type::Literal(..)));
        let is_distinctive = ty.exclude_none().get_members().len() > 1 || ty.is_class(CALLABLE);
        let reference = (is_complex || (is_known && is_distinctive))
            .then(|| self.resolve_definition(name, entity))??;
        let has_abc_callable = ty.contains(&|part| matches!(part, Type::Parameters(_)));
        Some(RenderedType { has_abc_callable, ..reference.into() })
    }

    fn render_union(&mut self, ty: &Type, entity: Node) -> Option<RenderedType> {
        let non_optional = ty.exclude_none();
        let mut parts = Vec::new();
        // An alias may be a string at run time, and a stub's class a function: neither has `|`.
        let mut has_operator = self.resolver.style.version.minor >= 10;
        if let Some(alias) = self.render_alias(&non_optional, entity) {
            has_operator = false;
            parts.push(alias);
        } else {
            let mut values = Vec::new();
            for member in non_optional.get_members() {
                if let Type::Literal(value, _) = member {
                    let content = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                    let requoted =
                        content.and_then(|content| self.resolver.style.quote_text(content));
                    values.push(RenderedType::from_evaluable(requoted.as_deref().unwrap_or(value)));
                    continue;
                }
                has_operator &= !self.aliases.contains_key(member)
                    && member.get_name().is_none_or(|name| {
                        let info = self.resolver.snapshot.get_class_info(name);
                        let is_factory = matches!(
                            name.get_module().split('.').next(),
                            Some("threading" | "multiprocessing" | "_thread" | "ctypes" | "select")
                        ) || (info.is_in_stub
                            && info.origin == Origin::Dependency);
                        !is_factory
                            && (!info.has_annotation_reader
                                || info.origin == Origin::StandardLibrary
                                || name.get_module() == "enum")
                    });
                parts.push(self.render_type(member, entity)?);
            }
            if !values.is_empty() {
                parts.push(RenderedType::from_subscript(
                    self.resolve_typing_name("Literal", entity)?,
                    &values,
                    true,
                ));
            }
        }
        if parts.len() == 1 && !ty.is_optional() {
            return parts.pop();
        }
        let is_plain_optional = parts.len() == 1;
        let head = if is_plain_optional { "Optional" } else { "Union" };
        let head = self
            .resolver
            .style
            .writes_optional
            .then(|| self.resolve_typing_name(head, entity))
            .flatten();
        if ty.is_optional() && !(head.is_some() && is_plain_optional) {
            parts.push(RenderedType::from_evaluable("None"));
        }
        Some(match head {
            Some(head) => {
                let version = self.resolver.style.version;
                let is_unhashable = (version.minor == 9 && version.patch < 2)
                    && parts.iter().any(|part| part.has_abc_callable);
                // Before 3.5.3, `Union` calls `issubclass`, which raises for some generic types.
                let is_rejected = version < PythonVersion::new_python3(5, 3)
                    && parts.iter().any(|part| part.text.contains('['));
                RenderedType::from_subscript(head, &parts, !is_unhashable && !is_rejected)
            }
            None => {
                let joined = RenderedType::from_parts(&parts, " | ");
                RenderedType { is_evaluable: joined.is_evaluable && has_operator, ..joined }
            }
        })
    }

    fn render_class(
        &mut self,
        name: &QualifiedName,
        arguments: &[Type],
        entity: Node,
    ) -> Option<RenderedType> {
        let style = self.resolver.style;
        if self.resolver.snapshot.get_class_info(name).is_shadowed {
            return None;
        }
        if let ("numpy:ndarray", [Type::Any, dtype]) = (name.as_str(), arguments)
            && dtype.get_arguments().iter().any(|scalar| !scalar.is_dynamic())
            && let Some(alias) =
                self.resolver.snapshot.lookup_symbol(self.resolver.file, "numpy.typing", "NDArray")
        {
            return self.render_class(alias.get_name()?, dtype.get_arguments(), entity);
        }
        // Omit uninformative arguments, as in `ndarray[Any, dtype[Any]]`: NumPy has defaults.
        let is_informative = |ty: &Type| {
            ty.contains(&|part| {
                part.get_name()
                    .is_some_and(|part| !matches!(part.get_last_name(), "dtype" | "tuple"))
            })
        };
        let is_numpy = name.get_module() == "numpy" && !arguments.iter().any(is_informative);
        // Without stubs, a class such as Django's `QuerySet` is not generic.
        let info = self.resolver.snapshot.get_class_info(name);
        let is_generic = info.type_parameter_count > 0
            || info.has_unknown_base
            || info.origin == Origin::StandardLibrary;
        let is_bare = arguments.is_empty() || is_numpy || !is_generic;
        let old_name = match name.as_str() {
            "builtins:list" => Some("List"),
            "builtins:dict" => Some("Dict"),
            "builtins:set" => Some("Set"),
            "builtins:frozenset" => Some("FrozenSet"),
            "builtins:tuple" => Some("Tuple"),
            "builtins:type" => Some("Type"),
            _ => None,
        };
        let old = old_name
            .filter(|_| style.writes_typing_generics && !is_bare)
            .and_then(|old| self.resolve_typing_name(old, entity));
        let head = old.or_else(|| self.resolve_definition(name, entity))?;
        if is_bare {
            return Some(head.into());
        }
        let is_standard = self.resolver.snapshot.find_module_origin(name.get_module())
            == Some(Origin::StandardLibrary);
        let is_supported = head.module.starts_with("typing")
            || (style.version.minor >= 9
                && is_standard
                && (name.get_module() == "typing" || SUBSCRIPTABLE.contains(&name.get_path())));
        let is_abc_callable =
            matches!(arguments, [Type::Parameters(_), ..]) && !head.module.starts_with("typing");
        let mut rendered = RenderedType::from_subscript(
            head,
            &self.render_types(arguments, entity)?,
            is_supported,
        );
        rendered.has_abc_callable |= is_abc_callable;
        Some(rendered)
    }

    /// A class or an alias, wherever it is defined.
    pub fn resolve_definition(&mut self, name: &QualifiedName, entity: Node) -> Option<Reference> {
        let snapshot = self.resolver.snapshot;
        let project = &snapshot.checker.project;
        let (symbol, nested) =
            name.get_path().split_at(name.get_path().find('.').unwrap_or(name.get_path().len()));
        let origin = snapshot.find_module_origin(name.get_module())?;
        let is_test_only =
            snapshot.find_defining_file(name).is_some_and(|file| project[file].is_test)
                && !project[self.resolver.file].is_test;
        if nested.contains("<locals>")
            || is_test_only
            || (origin != Origin::Project && name.get_last_name().starts_with('_'))
        {
            return None;
        }
        let target = ImportTarget {
            symbol,
            export_modules: self.resolver.prefer_explicit_exports(
                self.resolver.list_export_modules(name, origin),
                symbol,
                origin,
            ),
            definition: Some(QualifiedName::new(name.get_module(), symbol)),
            origin,
            is_in_stub: origin != Origin::Project && snapshot.get_class_info(name).is_in_stub,
        };
        let reference = self.resolver.resolve_reference(&target, entity)?;
        Some(Reference { text: reference.text + nested, ..reference })
    }

    /// A type variable that is visible at `entity`, or a new module-level one.
    fn render_type_variable(&mut self, name: &QualifiedName, entity: Node) -> Option<RenderedType> {
        let (snapshot, module_index, symbol) =
            (self.resolver.snapshot, self.resolver.module_index, name.get_last_name());
        let declares_symbol = |ancestor: Node| {
            ancestor
                .field(Field::TypeParameters)
                .is_some_and(|list| list.descendants().any(|node| node.text() == symbol))
        };
        if entity.ancestors().any(declares_symbol) {
            return Some(RenderedType::from_evaluable(symbol));
        }
        if let Some(visible) = module_index.scopes.resolve_name(find_scope(entity), symbol) {
            let module = &snapshot.checker.project[self.resolver.file].module;
            let is_variable = matches!(
                snapshot.lookup_symbol(self.resolver.file, module, symbol),
                Some(ResolvedSymbol::Alias(_, Type::Variable(_)))
            );
            let statement = module_index.get_node(*visible.bindings.first()?).get_top_statement();
            let is_evaluable =
                statement.end() < entity.start() && !statement.is_type_checking_block();
            return (is_variable && visible.is_global())
                .then(|| RenderedType { is_evaluable, ..RenderedType::from_evaluable(symbol) });
        }
        let constructor = if symbol == "_P" { "ParamSpec" } else { "TypeVar" };
        if !name.get_module().is_empty()
            || !self.resolver.may_import
            || (constructor == "ParamSpec" && self.resolver.style.version.minor < 10)
        {
            return None;
        }
        if !self.variables.iter().any(|(defined, _)| defined == symbol) {
            let constructor = self.resolve_after_imports(constructor)?;
            let quote = self.resolver.style.quote;
            self.variables.push((
                symbol.to_owned(),
                format!("{symbol} = {constructor}({quote}{symbol}{quote})"),
            ));
        }
        Some(RenderedType::from_evaluable(symbol))
    }

    /// A name from `typing` for code that runs right after the module's imports.
    pub fn resolve_after_imports(&mut self, symbol: &str) -> Option<String> {
        let module_index = self.resolver.module_index;
        let end = find_leading_imports(module_index).last().map_or(0, |last| last.end());
        let next = module_index.tree.root().children().find(|node| node.start() >= end)?;
        self.resolve_typing_name(symbol, next)
            .filter(|reference| reference.is_evaluable)
            .map(|reference| reference.text)
    }
}

/// Drops types with a type variable that no other slot shares. Returns the first remaining slot.
pub fn remove_unshared_type_variables(slots: &mut Vec<(&usize, &Type)>) -> Option<usize> {
    let all = slots.clone();
    let is_unshared = |part: &Type| {
        matches!(part, Type::Variable(name) if name.get_module().is_empty())
            && all.iter().filter(|(_, ty)| ty.contains(&|other| other == part)).count() == 1
    };
    slots.retain(|(_, ty)| !ty.contains(&is_unshared));
    slots.first().map(|(slot, _)| **slot)
}
