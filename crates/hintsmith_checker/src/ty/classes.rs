//! A class's members and ancestors, in any module.

use std::sync::Arc;

use itertools::Itertools;
use ruff_python_ast::{self as ast};
use ruff_text_size::Ranged;
use ty_python_core::definition::DefinitionKind;
use ty_python_core::{attribute_scopes, semantic_index};
use ty_python_semantic::types::ide_support::definition_for_name;
use ty_python_semantic::types::{KnownClass, Type as TyType};
use ty_python_semantic::{
    Db, HasDefinition, HasType, ImportAliasResolution, ResolvedDefinition, SemanticModel,
    TypeHierarchyClass, definitions_for_name, type_hierarchy_supertypes,
};

use super::Snapshot;
use super::convert::Converter;
use super::definitions::get_last_name;
use hintsmith_python::types::{ClassInfo, ClassLookup, Origin, QualifiedName, TUPLE};

/// Class decorators that do not read annotations.
const TRANSPARENT_DECORATORS: &[&str] =
    &["final", "total_ordering", "disjoint_base", "type_check_only", "deprecated"];

impl ClassLookup for Snapshot<'_> {
    fn get_class_info(&self, class: &QualifiedName) -> &Arc<ClassInfo> {
        self.checker.classes.get_or_compute(class, || Arc::new(self.compute_inherited_info(class)))
    }
}

impl Snapshot<'_> {
    /// The information for `class` without inheritance. Its `mro` holds only the direct bases.
    fn compute_direct_info(&self, class: &QualifiedName) -> Option<ClassInfo> {
        let db = &self.db;
        let file = self.find_module_file(class.get_module())?;
        let (model, parsed, converter) =
            (self.build_semantic_model(file), self.load_parsed_module(file), Converter::new(self));
        let mut info = ClassInfo {
            origin: self.find_module_origin(class.get_module())?,
            is_in_stub: file.is_stub(db),
            ..ClassInfo::default()
        };
        let scopes = self.find_scopes_by_name(file, &parsed, class.get_last_name());
        let definition = scopes.into_iter().find_map(|scope| {
            let node = scope.node(db).as_class()?.node(&parsed);
            (converter.get_definition_name(node.definition(&model)).as_ref() == Some(class))
                .then_some((scope, node))
        });
        let Some((scope, node)) = definition else {
            // Created by a call, such as `namedtuple` or `NewType`.
            return Some(ClassInfo { has_unknown_base: true, has_annotation_reader: true, ..info });
        };
        let index = semantic_index(db, db.program_file(file));
        let symbols = index.place_table(scope.file_scope_id(db)).symbols();
        let defined = symbols.filter(|symbol| symbol.is_bound() || symbol.is_declared());
        info.members.extend(defined.map(|symbol| symbol.name().as_str().into()));
        for method in attribute_scopes(db, scope) {
            let places = index.place_table(method).members();
            info.members
                .extend(places.filter_map(|place| place.as_instance_attribute()).map(Arc::from));
        }
        let aliases = ImportAliasResolution::PreserveAliases;
        let definitions = definitions_for_name(&model, class.get_last_name(), node.into(), aliases);
        info.is_shadowed =
            definitions.iter().filter_map(ResolvedDefinition::definition).any(|definition| {
                let DefinitionKind::Assignment(assignment) = definition.kind(db) else {
                    return false;
                };
                let is_instance = |value: &ast::Expr| {
                    value.is_call_expr() && get_last_name(value) == class.get_last_name()
                };
                definition.file(db) == file
                    && (assignment.value(&parsed).start() < node.start()
                        || is_instance(assignment.value(&parsed)))
            });
        info.members.retain(|member| !matches!(&**member, "__slots__" | "__class_getitem__"));
        info.has_annotation_reader =
            node.decorator_list.iter().any(|decorator| {
                !TRANSPARENT_DECORATORS.contains(&get_last_name(&decorator.expression))
            }) || node.keywords().iter().any(|keyword| get_last_name(&keyword.value) != "ABCMeta")
                || info.members.contains("__init_subclass__");

        let base_names = self.resolve_base_names(&model, &converter, node);
        // `asyncio.Protocol` is a regular class, unlike `typing.Protocol`.
        let is_class = |base: &ast::Expr| match &base_names {
            Some(names) => names.iter().any(|name| name.get_last_name() == get_last_name(base)),
            None => base.inferred_type(&model).is_some_and(|ty| ty.is_class_literal()),
        };
        let mut remaining = base_names.as_ref().map(|names| names.iter().cloned());
        let mut variables = Vec::new();
        for base in node.bases() {
            if let ast::Expr::Subscript(generic) = base {
                let slice = &*generic.slice;
                let items =
                    slice.as_tuple_expr().map_or(std::slice::from_ref(slice), |tuple| &tuple.elts);
                let items = items.iter().filter(|item| self.is_type_variable(&model, item));
                variables.extend(items.map(get_last_name));
            }
            match get_last_name(base) {
                "Protocol" if !is_class(base) => info.is_protocol = true,
                "Generic" | "object" => {}
                kind @ ("NamedTuple" | "TypedDict") => {
                    info.has_annotation_reader = true;
                    info.mro
                        .push(if kind == "NamedTuple" { TUPLE } else { "typing:Mapping" }.into());
                }
                _ => {
                    let infer_base = || {
                        let ty = converter.convert_type_expression(base.inferred_type(&model)?)?;
                        ty.get_name().cloned()
                    };
                    match remaining.as_mut().and_then(Iterator::next).or_else(infer_base) {
                        Some(name) => info.mro.push(name),
                        None => info.has_unknown_base = true,
                    }
                }
            }
        }
        variables.sort_unstable();
        variables.dedup();
        info.type_parameter_count =
            node.type_params.as_ref().map_or(variables.len(), |declared| declared.len());
        Some(info)
    }

    /// The base classes, if each base expression is a plain class name. Querying the type of a
    /// base would infer its whole module, and so load all of that module's imports.
    fn resolve_base_names<'db>(
        &'db self,
        model: &SemanticModel<'db>,
        converter: &Converter<'db>,
        class: &ast::StmtClassDef,
    ) -> Option<Vec<QualifiedName>> {
        let (db, environment) = (&self.db, &converter.environment);
        let ty = class.inferred_type(model).filter(TyType::is_class_literal)?;
        // A class with an unknown ancestor is assignable to any class.
        if ty.is_assignable_to(db, environment, KnownClass::Super.to_subclass_of(db, environment)) {
            return None;
        }
        let supertypes = type_hierarchy_supertypes(db, environment, ty);
        let supertypes = supertypes.into_iter().filter(|base| base.name != "object").collect_vec();
        let declared = class.bases().iter().map(get_last_name);
        let declared = declared.filter(|&name| {
            !matches!(name, "Protocol" | "Generic" | "object")
                || supertypes.iter().any(|base| base.name == name)
        });
        if !declared.eq(supertypes.iter().map(|base| base.name.as_str())) {
            return None;
        }
        let resolve_base = |base: TypeHierarchyClass<'db>| {
            let file = base.file.file(db);
            let parsed = self.load_parsed_module(file);
            let scopes = self.find_scopes_by_name(file, &parsed, &base.name).into_iter();
            let mut nodes =
                scopes.filter_map(|scope| Some(scope.node(db).as_class()?.node(&parsed)));
            let node = nodes.find(|node| node.name.range == base.selection_range)?;
            converter.get_definition_name(node.definition(&self.build_semantic_model(file)))
        };
        supertypes.into_iter().map(resolve_base).collect()
    }

    fn is_type_variable(&self, model: &SemanticModel, item: &ast::Expr) -> bool {
        let ast::Expr::Name(name) = item else {
            let infer_type = || item.inferred_type(model);
            return item.is_attribute_expr() && matches!(infer_type(), Some(TyType::TypeVar(_)));
        };
        definition_for_name(model, name, ImportAliasResolution::ResolveAliases).is_some_and(
            |definition| {
                let parsed = self.load_parsed_module(definition.file(&self.db));
                matches!(definition.kind(&self.db), DefinitionKind::Assignment(assignment)
                if matches!(get_last_name(assignment.value(&parsed)), "TypeVar" | "ParamSpec"))
            },
        )
    }

    fn compute_inherited_info(&self, class: &QualifiedName) -> ClassInfo {
        let get_direct_info = |name: &QualifiedName| {
            self.checker
                .direct_classes
                .get_or_compute(name, || self.compute_direct_info(name).map(Arc::new))
        };
        let Some(direct_info) = get_direct_info(class) else {
            return ClassInfo {
                mro: vec![class.clone()],
                has_unknown_base: true,
                ..ClassInfo::default()
            };
        };
        let mut info =
            ClassInfo { mro: Vec::new(), members: direct_info.members.clone(), ..*direct_info };
        // Depth first, keeping the last visit, which matches Python's MRO in nearly all cases.
        let mut pending = vec![(class.clone(), 0)];
        while let Some((name, depth)) = pending.pop() {
            if let Some(base) =
                get_direct_info(&name).filter(|_| depth < 20 && info.mro.len() < 100)
            {
                if !info.mro.contains(&name) {
                    info.members.extend(base.members.iter().cloned());
                }
                info.has_unknown_base |= base.has_unknown_base;
                info.has_annotation_reader |= base.has_annotation_reader
                    && (base.origin != Origin::StandardLibrary || name.get_module() == "enum");
                let bases = base.mro.iter().rev().filter(|&base| *base != name && base != class);
                pending.extend(bases.map(|base| (base.clone(), depth + 1)));
            }
            info.mro.retain(|earlier| *earlier != name);
            info.mro.push(name);
        }
        info
    }
}
