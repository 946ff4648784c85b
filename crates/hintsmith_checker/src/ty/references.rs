//! Finds the references to a definition in a file, by name resolution rather than by text.

use std::ops::Range;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{self as ast};
use ruff_text_size::{Ranged, TextRange};
use ty_python_semantic::ImportAliasResolution::ResolveAliases;
use ty_python_semantic::{
    HasDefinition, HasType, ResolvedDefinition, SemanticModel, definitions_for_attribute,
    definitions_for_imported_symbol, definitions_for_name,
};

use super::Snapshot;
use super::convert::Converter;
use hintsmith_python::project::FileId;
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

struct ReferenceFinder<'a, 'db> {
    snapshot: &'db Snapshot<'db>,
    model: SemanticModel<'db>,
    converter: Converter<'db>,
    target: &'a QualifiedName,
    /// The class that `target` is a member of.
    owner: Option<QualifiedName>,
    /// The offsets at which the name occurs. Nodes that contain none are skipped.
    offsets: Vec<usize>,
    class: Option<&'a ast::StmtClassDef>,
    ranges: Vec<TextRange>,
}

impl Snapshot<'_> {
    /// The uses, imports and overrides of `target`, as ranges in the overlay's text.
    pub fn find_references(&self, file: FileId, target: &QualifiedName) -> Vec<Range<usize>> {
        let Some(ty_file) = self.get_ty_file(file).filter(|_| self.can_parse(file)) else {
            return Vec::new();
        };
        let text = ruff_db::source::source_text(&self.db, ty_file);
        let parsed = self.load_parsed_module(ty_file);
        let owner = target.get_path().rsplit_once('.');
        let mut finder = ReferenceFinder {
            snapshot: self,
            model: self.build_semantic_model(ty_file),
            converter: Converter::new(self),
            target,
            owner: owner.map(|(class, _)| QualifiedName::new(target.get_module(), class)),
            offsets: memchr::memmem::find_iter(text.as_bytes(), target.get_last_name()).collect(),
            class: None,
            ranges: Vec::new(),
        };
        self.catch_panic(file, || finder.visit_body(parsed.suite()));
        let offsets = self.get_offset_map(file);
        finder.ranges.into_iter().filter_map(|range| offsets.map_node(range)).collect()
    }
}

impl<'db> ReferenceFinder<'_, 'db> {
    fn has_word(&self, range: TextRange) -> bool {
        let next = self.offsets.partition_point(|&offset| offset < range.start().to_usize());
        self.offsets.get(next).is_some_and(|&offset| offset < range.end().to_usize())
    }

    fn contains_target(&self, definitions: Vec<ResolvedDefinition<'db>>) -> bool {
        let definitions = definitions.iter().filter_map(ResolvedDefinition::definition);
        let mut files = definitions.map(|definition| definition.file(&self.snapshot.db));
        files.any(|file| self.converter.get_module_name(file) == Some(self.target.get_module()))
    }

    fn inherits_from_owner(&self, class: Option<QualifiedName>) -> bool {
        class
            .zip(self.owner.as_ref())
            .is_some_and(|(class, owner)| self.snapshot.inherits_from(&class, owner.as_str()))
    }

    fn is_in_subclass(&self) -> bool {
        self.owner.is_some()
            && self.inherits_from_owner(self.class.and_then(|class| {
                self.converter.get_definition_name(class.definition(&self.model))
            }))
    }

    fn refers_to_target(&self, attribute: &ast::ExprAttribute) -> bool {
        let receiver = attribute.value.as_call_expr().map_or(&*attribute.value, |call| &call.func);
        if receiver
            .as_name_expr()
            .is_some_and(|name| matches!(name.id.as_str(), "self" | "cls" | "super"))
        {
            return self.is_in_subclass();
        }
        let Some(ty) = attribute.value.inferred_type(&self.model).filter(|ty| !ty.is_unknown())
        else {
            return false;
        };
        let ty = self.converter.convert_type(ty);
        ty.get_members().iter().any(|member| self.inherits_from_owner(member.get_name().cloned()))
            || self.contains_target(definitions_for_attribute(&self.model, attribute))
    }
}

impl<'a> Visitor<'a> for ReferenceFinder<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a ast::Stmt) {
        if !self.has_word(statement.range()) {
            return;
        }
        let (word, outer_class) = (self.target.get_last_name(), self.class);
        match statement {
            ast::Stmt::ClassDef(class) => self.class = Some(class),
            ast::Stmt::FunctionDef(function)
                if function.name.as_str() == word && self.is_in_subclass() =>
            {
                self.ranges.push(function.name.range);
            }
            ast::Stmt::ImportFrom(import) if self.owner.is_none() => {
                for alias in import.names.iter().filter(|alias| alias.name.as_str() == word) {
                    let bound = alias.asname.as_ref().filter(|bound| bound.as_str() != word);
                    let resolve_import = || {
                        definitions_for_imported_symbol(&self.model, import, word, ResolveAliases)
                    };
                    if let Some(bound) = bound.filter(|_| self.contains_target(resolve_import())) {
                        self.ranges.push(bound.range);
                    }
                }
            }
            _ => {}
        }
        walk_stmt(self, statement);
        self.class = outer_class;
    }

    fn visit_expr(&mut self, expression: &'a ast::Expr) {
        if !self.has_word(expression.range()) {
            return;
        }
        let word = self.target.get_last_name();
        let is_reference =
            match expression {
                ast::Expr::Name(name) if name.id == word && self.owner.is_some() => {
                    self.is_in_subclass()
                }
                ast::Expr::Name(name) if name.id == word => self.contains_target(
                    definitions_for_name(&self.model, word, name.into(), ResolveAliases),
                ),
                ast::Expr::Attribute(attribute) if attribute.attr.as_str() == word => {
                    self.refers_to_target(attribute)
                }
                // A quoted annotation.
                ast::Expr::StringLiteral(string)
                    if self.owner.is_none() && string.range.len().to_usize() < 100 =>
                {
                    let is_target = |part: &Type| part.get_name() == Some(self.target);
                    word.starts_with(char::is_uppercase)
                        && (expression.inferred_type(&self.model))
                            .is_some_and(|ty| self.converter.convert_type(ty).contains(&is_target))
                }
                _ => false,
            };
        if is_reference {
            self.ranges.push(expression.range());
        }
        walk_expr(self, expression);
    }
}
