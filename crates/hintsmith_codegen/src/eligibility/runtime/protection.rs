//! Decides whether the escapes of a slot's function, class and module expose that slot.

use super::Context;
use super::patterns::NamePattern;
use super::state::{Access, Escape, Location, ValueKind};
use super::subclasses::SubclassIndex;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Class, Function, Kind, NodeRef, SlotKind, find_scope};
use hintsmith_python::types::{ClassLookup, QualifiedName};

pub enum Protection {
    Escape(Escape),
    /// A property of the definition itself, as a sentence.
    Rule(&'static str),
    /// The path of a file that may use the definition, and that cannot be checked.
    UncheckedUse(String),
}

impl Protection {
    pub fn is_dispatch(&self) -> bool {
        matches!(self, Self::Escape(escape) if escape.reader.access == Access::Dispatch)
    }
}

/// The part of a class that holds an annotation.
#[derive(Clone, Copy)]
enum Member<'a> {
    Field,
    Method(&'a str),
}

impl Context<'_> {
    pub(super) fn find_protection(&self, file: FileId, slot: usize) -> Option<Protection> {
        let (module_index, package) = (&self.modules[file], self.project[file].get_top_package());
        if let Some(path) = self.unchecked_uses.find_user(package, module_index, slot) {
            return Some(Protection::UncheckedUse(path.to_owned()));
        }
        match module_index.slots[slot].kind {
            SlotKind::Parameter { function, .. } | SlotKind::Return { function } => self
                .find_function_escape(file, &module_index.functions[function])
                .map(Protection::Escape),
            // The annotation of a local variable or of `self.name` is stored nowhere.
            SlotKind::Variable { .. }
                if find_scope(module_index.get_entity_node(slot)).kind()
                    == Kind::FunctionDefinition =>
            {
                self.find_compiled_variable_escape(file, slot).map(Protection::Escape)
            }
            SlotKind::Variable { class: Some(class) } => {
                self.find_field_protection(file, &module_index.classes[class])
            }
            SlotKind::Variable { class: None } => {
                let symbol = module_index.scopes.get_global("__annotations__");
                let rule = symbol.map(|_| Protection::Rule("its module reads __annotations__"));
                rule.or_else(|| {
                    let escapes = self.find_escapes(Location::Module(file), ValueKind::Module);
                    let mut escapes = escapes.iter();
                    let escape = escapes.find(|escape| {
                        escape.value.kind == ValueKind::Module
                            && escape.reader.access != Access::Names
                    });
                    escape.cloned().map(Protection::Escape)
                })
            }
        }
    }

    pub(super) fn describe_protection(&self, protection: &Protection) -> String {
        let Escape { value, reader, node } = match protection {
            Protection::Escape(escape) => escape,
            Protection::Rule(reason) => return (*reason).to_owned(),
            Protection::UncheckedUse(path) if path.starts_with("../") => {
                return format!(
                    "{path} may use it, and is checked from outside the project; annotate the directory that has the checker's settings"
                );
            }
            Protection::UncheckedUse(path) => {
                return format!("{path} may use it, and hintsmith cannot check that file");
            }
        };
        let subject = match value.kind {
            ValueKind::Function | ValueKind::Method => "it",
            ValueKind::Class => "its class",
            ValueKind::Instance => "an instance of its class",
            ValueKind::Module => "its module",
            ValueKind::Global => "a member of its module",
            ValueKind::Annotation => "an annotation that names its class",
            ValueKind::Caller => "it or a caller",
        };
        let (path, line) = (&self.project[node.file].path, self.get_node(*node).get_line());
        format!("at {path}:{line}, {subject} reaches {}", reader.description)
    }

    fn find_function_escape(&self, file: FileId, function: &Function) -> Option<Escape> {
        if !self.has_reader() {
            return None;
        }
        let definition = NodeRef { file, node: function.node };
        let escapes = self.find_escapes(Location::Definition(definition), ValueKind::Function);
        let find_direct = |is_expected: fn(Access) -> bool| {
            escapes.iter().find(|escape| is_expected(escape.reader.access)).cloned()
        };
        find_direct(|access| access >= Access::Signature)
            .or_else(|| match function.class {
                Some(class) => {
                    let class = &self.modules[file].classes[class];
                    self.find_class_escape(file, class, Member::Method(function.name))
                }
                None if function.path == function.name => {
                    let escapes = self.find_escapes(Location::Module(file), ValueKind::Module);
                    let mut escapes = escapes.iter().filter(|escape| match escape.value.kind {
                        ValueKind::Module => escape.reader.access >= Access::Members,
                        ValueKind::Global => escape.reader.access >= Access::Dispatch,
                        _ => false,
                    });
                    escapes
                        .find(|escape| self.matches_name(escape.value.global_name, function.name))
                        .cloned()
                }
                None => None,
            })
            .or_else(|| self.find_torchscript_escape(Location::Definition(definition)))
            .or_else(|| self.find_outer_source_escape(definition))
            .or_else(|| find_direct(|access| access == Access::Dispatch))
    }

    fn find_torchscript_escape(&self, location: Location) -> Option<Escape> {
        self.uses_torchscript()
            .then(|| self.find_escapes(location, ValueKind::Caller))?
            .first()
            .cloned()
    }

    /// The source of a function includes the functions that are nested in it.
    fn find_outer_source_escape(&self, definition: NodeRef) -> Option<Escape> {
        let outer_nodes = self.get_node(definition).ancestors().skip(1);
        outer_nodes.filter(|outer| outer.kind() == Kind::FunctionDefinition).find_map(|outer| {
            let location = Location::Definition(NodeRef::new(definition.file, outer));
            let escapes = self.find_escapes(location, ValueKind::Function);
            escapes.iter().find(|escape| escape.reader.access >= Access::Source).cloned()
        })
    }

    /// TorchScript takes the type of `self.name` from its annotation in the source.
    fn find_compiled_variable_escape(&self, file: FileId, slot: usize) -> Option<Escape> {
        let module_index = &self.modules[file];
        let index = module_index.find_enclosing_function(module_index.get_entity_node(slot))?;
        let function = self.uses_torchscript().then(|| &module_index.functions[index])?;
        self.find_function_escape(file, function)
            .filter(|escape| escape.reader.access == Access::Compiled)
    }

    fn find_class_escape(&self, file: FileId, class: &Class, member: Member) -> Option<Escape> {
        let location = Location::Class(NodeRef { file, node: class.node });
        let find = |escapes: &[Escape]| {
            let mut escapes = escapes.iter().filter(|escape| self.exposes_member(escape, member));
            escapes.find(|escape| self.matches_name(escape.value.global_name, class.name)).cloned()
        };
        let is_global = class.path == class.name;
        find(&self.find_escapes(location.clone(), ValueKind::Class))
            .or_else(|| {
                find(
                    &is_global
                        .then(|| self.find_escapes(Location::Module(file), ValueKind::Module))?,
                )
            })
            .or_else(|| self.find_torchscript_escape(location))
    }

    fn exposes_member(&self, escape: &Escape, member: Member) -> bool {
        let access = escape.reader.access;
        match (escape.value.kind, member) {
            (ValueKind::Method, Member::Field) => false,
            (ValueKind::Method, Member::Method(name)) => {
                access >= Access::Dispatch && self.matches_name(escape.value.method_name, name)
            }
            (ValueKind::Module, _) => access >= Access::Members,
            (_, Member::Field) => access >= Access::Fields,
            (ValueKind::Instance, Member::Method("__call__")) => access >= Access::Signature,
            (ValueKind::Instance, _) => access >= Access::Members,
            (_, Member::Method("__init__" | "__new__" | "__call__")) => access >= Access::Signature,
            (ValueKind::Annotation, _) => false,
            _ => access >= Access::Members,
        }
    }

    fn matches_name(&self, expression: Option<NodeRef>, name: &str) -> bool {
        expression.is_none_or(|expression| {
            let module_index = &self.modules[expression.file];
            NamePattern::parse(module_index, self.get_node(expression)).matches_name(name)
        })
    }

    fn find_field_protection(&self, file: FileId, class: &Class) -> Option<Protection> {
        let name = QualifiedName::new(&self.project[file].module, &class.path);
        let info = self.snapshot.get_class_info(&name);
        // Of several classes of one name, the checker looks up only the first.
        let definitions =
            self.modules[file].classes.iter().filter(|other| other.path == class.path);
        let subclasses = || self.cache.subclasses.get_or_init(|| SubclassIndex::new(self.project));
        if info.has_annotation_reader
            || info.is_protocol
            || info.has_unknown_base
            || definitions.count() > 1
        {
            Some(Protection::Rule("its class may turn annotated variables into fields"))
        } else if subclasses().has_subclass_with_fields(self.snapshot, &name) {
            Some(Protection::Rule("a subclass may turn annotated variables into fields"))
        } else {
            self.find_class_escape(file, class, Member::Field).map(Protection::Escape)
        }
    }
}
