//! Converts ty's types and definitions to `Type` and `QualifiedName`.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Write};

use ruff_db::files::File;
use ruff_db::parsed::parsed_module;
use ruff_text_size::TextSize;
use rustc_hash::FxHashMap;
use ty_module_resolver::file_to_module;
use ty_python_core::definition::Definition;
use ty_python_core::scope::ScopeKind;
use ty_python_core::{Program, semantic_index};
use ty_python_semantic::types::{KnownInstanceType, Type as TyType, TypeDefinition, TypeDetail};
use ty_python_semantic::{Db, DisplaySettings, ProgramEnvironment};

use super::Snapshot;
use super::database::Database;
use super::display::TypeDisplay;
use hintsmith_python::project::Project;
use hintsmith_python::types::{QualifiedName, Type};

/// The expansion depth limit for recursive aliases.
const MAX_ALIAS_DEPTH: u8 = 2;
/// ty shares the parts of a type, so its text can grow exponentially. A longer one is unknown.
const MAX_DISPLAY_BYTES: usize = 8 << 10;

/// Discards its input, and fails once that exceeds the remaining bytes.
struct ByteBudget(usize);

impl Write for ByteBudget {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = self.0.checked_sub(text.len()).ok_or(fmt::Error)?;
        Ok(())
    }
}

pub(crate) struct Converter<'db> {
    db: &'db dyn HasProject,
    program: Program<'db>,
    pub environment: ProgramEnvironment<'db>,
    converted: RefCell<FxHashMap<TyType<'db>, Type>>,
    function_names: RefCell<FxHashMap<TyType<'db>, Option<QualifiedName>>>,
    alias_depth: Cell<u8>,
}

impl<'db> Converter<'db> {
    pub(crate) fn new(snapshot: &'db Snapshot<'db>) -> Self {
        Self::from_program(&snapshot.db, snapshot.db.get_program())
    }

    fn from_program(db: &'db dyn HasProject, program: Program<'db>) -> Self {
        Self {
            db,
            program,
            environment: ProgramEnvironment::from_program(program),
            converted: RefCell::default(),
            function_names: RefCell::default(),
            alias_depth: Cell::new(0),
        }
    }

    pub(crate) fn convert_type(&self, ty: TyType<'db>) -> Type {
        if let Some(cached) = self.converted.borrow().get(&ty) {
            return cached.clone();
        }
        let db = self.db;
        let converted = match ty {
            TyType::Union(union) => {
                Type::new_union(union.elements(db).iter().map(|&ty| self.convert_type(ty)))
            }
            TyType::ModuleLiteral(_) => Type::new_class("types:ModuleType"),
            TyType::TypeAlias(alias) => self.expand_alias(alias.value_type(db)),
            // Most literals occur once, and are cheaper to convert than to memoize.
            _ if self.alias_depth.get() > 0 || matches!(ty, TyType::LiteralValue(_)) => {
                self.parse_display(ty, |display| display.parse_type())
            }
            _ => convert_displayed_type(db, self.program, ty),
        };
        if self.alias_depth.get() == 0 {
            self.converted.borrow_mut().insert(ty, converted.clone());
        }
        converted
    }

    /// The type that `value`, such as a class or `Optional[int]`, denotes in an annotation.
    pub(crate) fn convert_type_expression(&self, value: TyType<'db>) -> Option<Type> {
        let denoted = match value {
            TyType::KnownInstance(KnownInstanceType::TypeAliasType(alias)) => {
                self.expand_alias(alias.value_type(self.db))
            }
            TyType::KnownInstance(KnownInstanceType::TypeVar(_)) => {
                Type::Variable(QualifiedName::new("", self.get_type_name(value)?.get_last_name()))
            }
            TyType::ClassLiteral(_) | TyType::KnownInstance(KnownInstanceType::NewType(_)) => {
                Type::new_instance(self.get_type_name(value)?)
            }
            TyType::GenericAlias(_) | TyType::KnownInstance(_) => {
                self.parse_display(value, |display| display.parse_quoted_type())
            }
            _ => return None,
        };
        Some(denoted).filter(|ty| *ty != Type::Unknown)
    }

    fn expand_alias(&self, value: TyType<'db>) -> Type {
        let depth = self.alias_depth.get();
        self.alias_depth.set(depth + 1);
        let expanded =
            if depth < MAX_ALIAS_DEPTH { self.convert_type(value) } else { Type::Unknown };
        self.alias_depth.set(depth);
        expanded
    }

    fn parse_display(&self, ty: TyType<'db>, parse: impl Fn(&TypeDisplay) -> Type) -> Type {
        let db = self.db;
        let display = ty.display_with(db, &self.environment, DisplaySettings::default());
        let is_atomic = matches!(ty, TyType::LiteralValue(_) | TyType::ClassLiteral(_));
        if !is_atomic && write!(ByteBudget(MAX_DISPLAY_BYTES), "{display}").is_err() {
            return Type::Unknown;
        }
        let parts = display.to_string_parts();
        let resolve_at = |offset: usize| {
            let starts_here =
                |index: &usize| parts.targets[*index].start() == TextSize::new(offset as u32);
            (0..parts.targets.len()).filter(starts_here).find_map(|index| {
                match parts.details[index] {
                    TypeDetail::Type(TyType::TypeAlias(alias)) => {
                        Some(self.expand_alias(alias.value_type(db)))
                    }
                    TypeDetail::Type(TyType::Dynamic(_) | TyType::Divergent(_)) => None,
                    TypeDetail::Type(named) => self.get_class_name(named).map(Type::new_instance),
                    _ => None,
                }
            })
        };
        parse(&TypeDisplay { text: &parts.label, resolve_at: &resolve_at })
    }

    pub(crate) fn get_class_name(&self, ty: TyType<'db>) -> Option<QualifiedName> {
        match ty.definition(self.db, &self.environment)? {
            TypeDefinition::StaticClass(class)
            | TypeDefinition::DynamicClass(class)
            | TypeDefinition::NewType(class) => self.get_definition_name(class),
            _ => None,
        }
    }

    /// The first-party functions that a value of type `ty` may be.
    pub(crate) fn list_functions(&self, ty: TyType<'db>) -> Vec<QualifiedName> {
        let db = self.db;
        match ty {
            TyType::Union(union) => {
                union.elements(db).iter().flat_map(|&ty| self.list_functions(ty)).collect()
            }
            TyType::FunctionLiteral(_) | TyType::BoundMethod(_) => {
                let is_first_party = |name: &QualifiedName| {
                    db.get_project().find_module_file(name.get_module()).is_some()
                };
                let find_name = || self.get_type_name(ty).filter(is_first_party);
                let mut function_names = self.function_names.borrow_mut();
                Vec::from_iter(function_names.entry(ty).or_insert_with(find_name).clone())
            }
            _ => Vec::new(),
        }
    }

    fn get_type_name(&self, ty: TyType<'db>) -> Option<QualifiedName> {
        self.get_definition_name(*ty.definition(self.db, &self.environment)?.definition()?)
    }

    pub(crate) fn get_definition_name(&self, definition: Definition<'db>) -> Option<QualifiedName> {
        compute_definition_name(self.db, definition)
    }

    pub(crate) fn get_module_name(&self, file: File) -> Option<&'db str> {
        self.db.get_module_name(file)
    }
}

#[salsa::db]
trait HasProject: Db {
    fn get_project(&self) -> &Project;
    fn get_module_name(&self, file: File) -> Option<&str>;
}

#[salsa::db]
impl HasProject for Database {
    fn get_project(&self) -> &Project {
        &self.system.project
    }

    fn get_module_name(&self, file: File) -> Option<&str> {
        let path = file.path(self).as_system_path();
        if let Some(id) = path.and_then(|path| self.system.find_project_file(path)) {
            return Some(&self.system.project[id].module);
        }
        let module = file_to_module(self, self.program_file(file).resolver_file(self))?;
        Some(module.name(self).as_str())
    }
}

/// A memoized query, so that all files and revisions share one conversion of `ty`.
#[salsa::tracked(returns(clone))]
fn convert_displayed_type<'db>(
    db: &'db dyn HasProject,
    program: Program<'db>,
    ty: TyType<'db>,
) -> Type {
    Converter::from_program(db, program).parse_display(ty, |display| display.parse_type())
}

/// A memoized query, because it loads the file's syntax tree, which may have been freed.
#[salsa::tracked(returns(clone))]
fn compute_definition_name<'db>(
    db: &'db dyn HasProject,
    definition: Definition<'db>,
) -> Option<QualifiedName> {
    let mut path = definition.name(db)?;
    if !definition.file_scope(db).is_global() {
        let parsed = parsed_module(db, definition.python_file(db)).load(db);
        let file = definition.program_file(db);
        for (id, scope) in semantic_index(db, file).ancestor_scopes(definition.file_scope(db)) {
            let scope_name = id.to_scope_id(db, file).name(db, &parsed);
            match scope.kind() {
                ScopeKind::Class => path = [scope_name, ".", &path].concat(),
                ScopeKind::Function => path = [scope_name, ".<locals>.", &path].concat(),
                _ => {}
            }
        }
    }
    Some(QualifiedName::new(db.get_module_name(definition.file(db))?, &path))
}
