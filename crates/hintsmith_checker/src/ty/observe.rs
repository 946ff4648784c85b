//! Queries ty for the types of the expressions in parts of a file.

use std::ops::Range;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{self as ast};
use ruff_text_size::Ranged;
use ty_python_semantic::types::ide_support::call_signature_details;
use ty_python_semantic::{HasType, SemanticModel};

use super::Snapshot;
use super::convert::Converter;
use super::simplify::OffsetMap;
use hintsmith_python::project::FileId;
use hintsmith_python::types::{QualifiedName, Type};

/// Receives ty's results. Ranges refer to the overlay's text.
pub trait Observer {
    type Key: Copy;

    /// Whether to visit the contents of `statement`.
    fn should_enter(&self, statement: Range<usize>) -> bool;
    /// The observer's key for `expression`. `None` skips the expression.
    fn get_key(&self, expression: Range<usize>) -> Option<Self::Key>;
    /// Records the type of `expression`, and the first-party functions that it may be.
    fn record_type(&mut self, expression: Self::Key, ty: Type, functions: Vec<QualifiedName>);
    /// Whether to compute the parameter types of `call` (slow). Its children are already recorded.
    fn needs_expected_types(&mut self, call: Self::Key) -> bool;
    /// Records the declared parameter type for `argument`, once for each overload.
    fn record_expected(&mut self, argument: Self::Key, expected: Type);
}

struct ObserverVisitor<'a, 'db, O> {
    model: SemanticModel<'db>,
    converter: Converter<'db>,
    offsets: OffsetMap,
    observer: &'a mut O,
}

impl Snapshot<'_> {
    pub fn observe_file(&self, file: FileId, observer: &mut impl Observer) {
        let Some(ty_file) = self.get_ty_file(file) else { return };
        self.catch_panic(file, || {
            let parsed = self.load_parsed_module(ty_file);
            let mut visitor = ObserverVisitor {
                model: self.build_semantic_model(ty_file),
                converter: Converter::new(self),
                offsets: self.get_offset_map(file),
                observer,
            };
            visitor.visit_body(parsed.suite());
        });
    }
}

impl<O: Observer> ObserverVisitor<'_, '_, O> {
    fn get_key(&self, expression: &ast::Expr) -> Option<O::Key> {
        self.observer.get_key(self.offsets.map_node(expression.range())?)
    }

    fn record_expected(&mut self, call: &ast::ExprCall) {
        for overload in call_signature_details(&self.model, call) {
            let parameters = &overload.argument_to_displayed_parameter_mapping;
            if parameters.contains(&None) {
                continue;
            }
            for (argument, index) in
                call.arguments.iter_source_order().zip(parameters.iter().flatten())
            {
                let key = self.get_key(argument.value());
                if let (Some(key), Some(parameter)) = (key, overload.parameters.get(*index)) {
                    self.observer.record_expected(key, self.converter.convert_type(parameter.ty));
                }
            }
        }
    }
}

impl<'ast, O: Observer> Visitor<'ast> for ObserverVisitor<'_, '_, O> {
    fn visit_stmt(&mut self, statement: &'ast ast::Stmt) {
        match statement {
            _ if !self.observer.should_enter(self.offsets.map_range(statement.range())) => {}
            // A docstring's type is never read, and is expensive to convert.
            ast::Stmt::Expr(statement) if statement.value.is_string_literal_expr() => {}
            // Querying the class's bases would infer the whole enclosing module.
            ast::Stmt::ClassDef(class)
                if !self.observer.should_enter(self.offsets.map_range(class.name.range)) =>
            {
                self.visit_body(&class.body);
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'ast ast::Expr) {
        walk_expr(self, expression);
        let Some(key) = self.get_key(expression) else { return };
        if let Some(ty) = expression.inferred_type(&self.model) {
            let converted = self.converter.convert_type(ty);
            self.observer.record_type(key, converted, self.converter.list_functions(ty));
        }
        if let ast::Expr::Call(call) = expression
            && self.observer.needs_expected_types(key)
        {
            self.record_expected(call);
        }
    }
}
