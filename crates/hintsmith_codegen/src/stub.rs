//! Generates the `.pyi` stub of a module.

mod classes;
mod conditions;
mod decorators;
mod enums;
mod exports;
mod expressions;
mod functions;
mod header;
mod implicit_attributes;
mod items;
mod layout;
mod lints;
mod overrides;
mod placeholder;
mod records;
mod signatures;
mod special_methods;
mod statements;
mod type_checking;
mod typing_names;
mod unions;
mod variables;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_stdlib::builtins::is_python_builtin;
use rustc_hash::FxHashSet;

pub use header::StubHeader;
pub use implicit_attributes::TracedAttribute;
pub use placeholder::generate_placeholder;

use crate::annotation::render::{Aliases, TypeRenderer};
use crate::imports::NewImport;
use crate::imports::resolver::NameResolver;
use crate::imports::symbols::resolve_symbol;
use crate::style::FileStyle;
use hintsmith_checker::{ResolvedSymbol, Snapshot};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{ClassIndex, ModuleIndex, ModuleIndexes, Node, NodeId};
use hintsmith_python::text::is_dotted_name_character;
use hintsmith_python::types::{QualifiedName, Type};
use items::{Item, Line};
use statements::Block;

/// typeshed's line length, used if the project configures none.
const DEFAULT_LINE_LENGTH: usize = 130;

/// Generates the stub of one file.
pub struct StubGenerator<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub modules: &'a ModuleIndexes<'a>,
    pub file: FileId,
    pub aliases: &'a Aliases,
    /// The inferred types of unannotated slots.
    pub types: &'a BTreeMap<usize, Type>,
    /// The names that other modules import from this one.
    pub imported_names: &'a FxHashSet<&'a str>,
    /// The private names that occur in more than one file.
    pub shared_names: &'a FxHashSet<&'a str>,
    /// The functions whose caches the project inspects or clears.
    pub managed_caches: &'a FxHashSet<&'a str>,
    /// The functions that are declared as `Incomplete`, since a decorator replaces them.
    pub opaque_functions: &'a BTreeSet<NodeId>,
    pub traced_attributes: &'a [TracedAttribute],
    /// The error codes of each `# type: ignore` comment. An empty set suppresses every error.
    pub suppressions: &'a BTreeMap<LineSource, BTreeSet<String>>,
}

/// Identifies a stub line independently of the types that it contains.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineSource {
    #[default]
    Synthetic,
    Node(NodeId),
    Import(String),
}

#[derive(Clone, Debug, Default)]
pub struct Stub {
    pub text: String,
    /// For each line of `text`, its source and the slots whose types it contains.
    pub lines: Vec<(LineSource, Vec<usize>)>,
    /// The annotation text of each inferred type in the stub, by slot.
    pub texts: BTreeMap<usize, String>,
}

struct Writer<'a> {
    generator: &'a StubGenerator<'a>,
    module_index: &'a ModuleIndex<'a>,
    renderer: TypeRenderer<'a>,
    /// The names in `__all__`, if it can be evaluated statically.
    all_names: Option<Vec<String>>,
    /// The names that exist only under `TYPE_CHECKING`, which get an underscore prefix.
    privatized: Vec<&'a str>,
    /// The class whose body is being written.
    class: Option<ClassIndex>,
    /// Whether the annotation of a parameter is being written.
    is_in_parameter: bool,
    /// The referenced names, slots and suppressed error codes of the current line.
    references: Vec<String>,
    slots: Vec<usize>,
    ignore_codes: Vec<&'static str>,
    texts: BTreeMap<usize, String>,
    /// Imports and aliases that the source does not have.
    helpers: Vec<Item>,
}

impl StubGenerator<'_> {
    pub fn generate_stub(&self) -> Stub {
        let (module_index, checker) = (&self.modules[self.file], self.snapshot.checker);
        let source_file = &checker.project[self.file];
        let style =
            FileStyle::from_module(module_index, source_file.metadata.clone(), checker.version)
                .into_stub_style(DEFAULT_LINE_LENGTH);
        let resolver = NameResolver {
            snapshot: self.snapshot,
            file: self.file,
            module_index,
            style: &style,
            may_import: true,
            added: Vec::new(),
            shadowed: Vec::new(),
        };
        let is_shadowed = module_index.scopes.get_global("Incomplete").is_some()
            || module_index.classes.iter().any(|class| class.attributes.contains_key("Incomplete"));
        let unknown = Some(if is_shadowed { "_typeshed.Incomplete" } else { "Incomplete" });
        let mut writer = Writer {
            generator: self,
            module_index,
            renderer: TypeRenderer {
                resolver,
                aliases: self.aliases,
                variables: Vec::new(),
                unknown,
            },
            all_names: exports::evaluate_all(self.modules, self.snapshot, self.file),
            class: None,
            is_in_parameter: false,
            references: Vec::new(),
            slots: Vec::new(),
            ignore_codes: Vec::new(),
            privatized: Vec::new(),
            texts: BTreeMap::new(),
            helpers: Vec::new(),
        };
        writer.privatized = writer.list_type_checking_variables();
        let symbol = (!is_shadowed).then_some("Incomplete");
        writer.helpers.push(Item::new_import("_typeshed", symbol, None, false));
        let mut items = items::remove_unused(writer.write_module());
        lints::apply_lint_rules(&mut items);
        let printer = layout::Printer::new(self, &style);
        let mut stub = printer.print_stub(&items, &source_file.path);
        let kept_slots: FxHashSet<&usize> =
            stub.lines.iter().flat_map(|(_, slots)| slots).collect();
        writer.texts.retain(|slot, _| kept_slots.contains(slot));
        stub.texts = writer.texts;
        stub
    }
}

impl<'a> Writer<'a> {
    fn write_module(&mut self) -> Vec<Item> {
        let mut block = Block::new(None);
        self.write_statements(self.module_index.tree.root(), &mut block);
        self.write_implicit_exports(&mut block);
        let mut items = Vec::new();
        for NewImport { module, symbol, .. } in &self.renderer.resolver.added {
            items.push(Item::new_import(module, symbol.as_deref(), None, false));
        }
        for (name, text) in std::mem::take(&mut self.renderer.variables) {
            self.add_references(&text);
            items.push(Item::new_definition(
                &name,
                false,
                vec![self.finish_line(LineSource::Synthetic, text)],
            ));
        }
        items.append(&mut self.helpers);
        items.append(&mut block.items);
        items
    }

    /// Creates a line from the references, slots and ignore codes recorded since the previous one.
    fn finish_line(&mut self, source: LineSource, text: String) -> Line {
        let (references, slots) =
            (std::mem::take(&mut self.references), std::mem::take(&mut self.slots));
        let ignore_codes = std::mem::take(&mut self.ignore_codes);
        Line { source, text, parts: None, references, slots, ignore_codes }
    }

    fn add_references(&mut self, text: &str) {
        let paths = text.split(|character| !is_dotted_name_character(character));
        for path in paths.filter(|path| !path.is_empty()) {
            // A private member, such as a nested class, is kept if it is referenced.
            let names =
                path.split('.').enumerate().filter(|(i, part)| *i == 0 || part.starts_with('_'));
            self.references.extend(names.map(|(_, name)| name.to_owned()));
        }
    }

    fn render_inferred(&mut self, slot: usize, location: Node) -> Option<String> {
        self.render_type(slot, self.generator.types.get(&slot)?, location)
    }

    /// Renders `ty`, which is the inferred type of `slot` or a part of it.
    fn render_type(&mut self, slot: usize, ty: &Type, location: Node) -> Option<String> {
        let text = self.renderer.render_type(ty, location)?.text;
        let text = self.render_quoted_annotation(&text)?;
        self.slots.push(slot);
        self.texts.insert(slot, text.clone());
        Some(text)
    }

    fn render_incomplete(&mut self) -> String {
        let text = self.renderer.unknown.unwrap_or_default();
        self.add_references(text);
        text.to_owned()
    }

    /// Imports `symbol` from `module`, under an alias if the name is already bound differently.
    fn import_stdlib(&mut self, module: &str, symbol: &str) -> String {
        let name =
            if (module, symbol) == ("collections.abc", "Set") { "AbstractSet" } else { symbol };
        let (module_index, resolver) = (self.module_index, &self.renderer.resolver);
        let is_same = |other_module, other_symbol| {
            typing_names::find_modern_name(other_module, other_symbol) == (module, symbol)
        };
        let is_member = resolver.shadowed.contains(&name)
            || self.class.is_some_and(|class| {
                module_index.scopes.is_bound_in(module_index.classes[class].node, name)
            });
        let mut bindings =
            module_index.scopes.get_global(name).into_iter().flat_map(|symbol| &symbol.bindings);
        let is_available = !is_member
            && bindings.all(|&binding| {
                module_index.imports.iter().any(|import| {
                    import.binding == binding
                        && import.symbol.is_some_and(|other| is_same(import.module, other))
                })
            })
            && (resolver.added.iter()).all(|import| {
                import.symbol.as_deref() != Some(name) || is_same(&import.module, name)
            });
        let name = match is_available {
            true => name.to_owned(),
            false => format!("_{}_{name}", module.replace('.', "_")),
        };
        let alias = Some(name.as_str()).filter(|&name| name != symbol);
        if (module != "builtins" || alias.is_some()) && !self.has_helper(&name) {
            self.helpers.push(Item::new_import(module, Some(symbol), alias, false));
        }
        self.add_references(&name);
        name
    }

    /// The module that provides a name which was added to `typing` in Python 3.`minor`.
    fn get_typing_module(&self, minor: u8) -> &'static str {
        if self.generator.snapshot.checker.version < minor { "typing_extensions" } else { "typing" }
    }

    fn render_type_alias(&mut self, name: &str, ty: &str) -> String {
        format!("{name}: {} = {ty}", self.import_stdlib(self.get_typing_module(10), "TypeAlias"))
    }

    /// Whether the definition of `name` is emitted even if nothing in the stub references it.
    fn is_required(&self, name: &str, block: &Block) -> bool {
        let is_dunder = name.starts_with("__") && name.ends_with("__");
        match block.class {
            _ if is_dunder => true,
            Some(_) => {
                !name.starts_with('_')
                    || (!name.starts_with("__") && self.generator.shared_names.contains(name))
            }
            None => {
                !name.starts_with('_')
                    || self.generator.imported_names.contains(name)
                    || self.is_in_all(name)
            }
        }
    }

    fn is_in_all(&self, name: &str) -> bool {
        self.all_names.iter().flatten().any(|entry| entry == name)
    }

    fn resolve_symbol(&self, path: Node) -> Option<ResolvedSymbol> {
        resolve_symbol(self.generator.snapshot, self.generator.file, self.module_index, path)
    }

    fn qualify_path(&self, path: &str) -> QualifiedName {
        self.generator.modules.qualify_path(self.generator.file, path)
    }

    fn has_helper(&self, expected: &str) -> bool {
        self.helpers.iter().any(|item| matches!(item, Item::Named { name, .. } if name == expected))
    }

    fn get_module_name(&self) -> &'a str {
        &self.generator.modules.project[self.generator.file].module
    }
}

/// Whether `name` is built in on every platform and in every Python version.
fn is_builtin(name: &str) -> bool {
    is_python_builtin(name, 0, false)
}
