//! Replaces the deprecated aliases of `typing`, and its backports, with their current names.

use super::Writer;
use super::expressions::is_path;
use hintsmith_python::syntax::{ImportContext, Node};

const ABSTRACT_CLASSES: &[&str] = &[
    "AsyncGenerator",
    "AsyncIterable",
    "AsyncIterator",
    "Awaitable",
    "Callable",
    "Collection",
    "Container",
    "Coroutine",
    "Generator",
    "Hashable",
    "ItemsView",
    "Iterable",
    "Iterator",
    "KeysView",
    "Mapping",
    "MappingView",
    "MutableMapping",
    "MutableSequence",
    "MutableSet",
    "Reversible",
    "Sequence",
    "Sized",
    "ValuesView",
];
/// The names of `typing_extensions` that `typing` has in every version that checkers support.
const BACKPORTS: &[&str] = &[
    "Any",
    "AnyStr",
    "BinaryIO",
    "ClassVar",
    "Final",
    "ForwardRef",
    "Generic",
    "IO",
    "Literal",
    "NewType",
    "NoReturn",
    "Protocol",
    "SupportsAbs",
    "SupportsComplex",
    "SupportsFloat",
    "SupportsIndex",
    "SupportsInt",
    "SupportsRound",
    "TextIO",
    "TypedDict",
    "final",
    "overload",
    "runtime_checkable",
];

fn is_typing_module(module: &str) -> bool {
    matches!(module, "typing" | "typing_extensions")
}

/// The module and the name by which a stub refers to `symbol` of `module`.
pub fn find_modern_name<'n>(module: &'n str, symbol: &'n str) -> (&'n str, &'n str) {
    match symbol {
        _ if !is_typing_module(module) => (module, symbol),
        _ if ABSTRACT_CLASSES.contains(&symbol) => ("collections.abc", symbol),
        _ if BACKPORTS.contains(&symbol) => ("typing", symbol),
        "AbstractSet" => ("collections.abc", "Set"),
        "ChainMap" | "Counter" | "OrderedDict" => ("collections", symbol),
        "DefaultDict" => ("collections", "defaultdict"),
        "Deque" => ("collections", "deque"),
        "ContextManager" => ("contextlib", "AbstractContextManager"),
        "AsyncContextManager" => ("contextlib", "AbstractAsyncContextManager"),
        "Match" | "Pattern" => ("re", symbol),
        "Dict" => ("builtins", "dict"),
        "FrozenSet" => ("builtins", "frozenset"),
        "List" => ("builtins", "list"),
        "Set" => ("builtins", "set"),
        "Text" => ("builtins", "str"),
        "Tuple" => ("builtins", "tuple"),
        "Type" => ("builtins", "type"),
        _ => (module, symbol),
    }
}

/// The flake8-pyi rule that forbids `symbol` of `module`, if no other name is equivalent.
pub fn find_forbidding_rule(module: &str, symbol: &str) -> Option<&'static str> {
    match (module, symbol) {
        ("collections", "namedtuple") => Some("Y024"),
        ("typing" | "collections.abc", "ByteString") => Some("Y057"),
        (_, "Optional" | "Union") if is_typing_module(module) => Some("Y037"),
        _ => None,
    }
}

impl Writer<'_> {
    /// The module and the symbol that `path` is imported as. `path` can be a node of any tree.
    fn resolve_imported_path(&self, path: Node) -> Option<(String, String)> {
        let (module_index, text) = (self.module_index, is_path(path).then(|| path.text())?);
        let (prefix, name) = text.rsplit_once('.').unwrap_or(("", text));
        let mut imports =
            module_index.imports.iter().filter(|import| import.context != ImportContext::Local);
        let added = &self.renderer.resolver.added;
        if !prefix.is_empty() {
            let module = match imports.find(|import| import.local_name == prefix) {
                Some(import) => import.get_imported_path(),
                None => added.iter().find(|import| import.module == prefix)?.module.clone(),
            };
            return Some((module, name.to_owned()));
        }
        let symbol = module_index.scopes.get_global(name);
        if let Some(&binding) = symbol.and_then(|symbol| symbol.bindings.first()) {
            let import = imports.find(|import| import.binding == binding)?;
            return Some((import.module.to_owned(), import.symbol?.to_owned()));
        }
        let module = match added.iter().find(|import| import.symbol.as_deref() == Some(name)) {
            Some(import) => &import.module,
            None => imports.rfind(|import| import.symbol == Some("*"))?.module,
        };
        Some((module.to_owned(), name.to_owned()))
    }

    /// Whether `path` refers to `symbol` of `typing`.
    pub(super) fn is_typing_name(&self, path: Node, symbol: &str) -> bool {
        self.resolve_imported_path(path)
            .is_some_and(|(module, name)| is_typing_module(&module) && name == symbol)
    }

    /// `None` if the stub can keep `path`.
    pub(super) fn replace_deprecated_name(&mut self, path: Node) -> Option<String> {
        let (module, symbol) = self.resolve_imported_path(path)?;
        let modern = find_modern_name(&module, &symbol);
        let is_nested_class = self.class.is_some_and(|class| {
            self.module_index.scopes.is_bound_in(self.module_index.classes[class].node, path.text())
        });
        // flake8-pyi does not recognize `t.Literal` after `import typing as t`.
        let is_renamed = is_typing_module(&module)
            && path.text() != symbol
            && path.text() != format!("{module}.{symbol}");
        let is_replaced = is_renamed
            || modern != (&*module, &*symbol)
            || (modern, path.text()) == (("collections.abc", "Set"), "Set")
            || find_forbidding_rule(&module, &symbol).is_some();
        (is_replaced && !is_nested_class).then(|| self.import_stdlib(modern.0, modern.1))
    }
}
