//! Writes the inferred types of one file as annotations, with the imports that they need.

pub mod render;
mod signature;

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::eligibility::runtime::{RuntimeAnnotationAnalysis, RuntimeUse};
use crate::guards::{self, Guards};
use crate::imports::NewImport;
use crate::imports::guarded_blocks::find_guarded_block;
use crate::imports::inserter::ImportInserter;
use crate::imports::resolver::NameResolver;
use crate::style::FileStyle;
use hintsmith_checker::Snapshot;
use hintsmith_python::project::{FileId, PythonVersion};
use hintsmith_python::syntax::{Kind, ModuleIndex, Node, ParameterKind, Slot, find_scope};
use hintsmith_python::text::{Edits, is_dotted_name_character, split_words};
use hintsmith_python::types::Type;
use render::{Aliases, TypeRenderer, remove_unshared_type_variables};

/// Writes annotations into one file.
pub struct Editor<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub file: FileId,
    pub module: &'a ModuleIndex<'a>,
    pub aliases: &'a Aliases,
    pub runtime_analysis: &'a RuntimeAnnotationAnalysis<'a>,
    /// Without imports, each entity's edits are valid by themselves.
    pub may_import: bool,
    pub guards: &'a Guards,
}

#[derive(Clone, Debug, Default)]
pub struct AnnotatedFile {
    pub edits: Edits,
    /// The annotation in each slot that got one.
    pub texts: BTreeMap<usize, String>,
    /// How many run-time guards were written.
    pub guard_count: usize,
    imports: Vec<NewImport>,
    /// New type variables: the name, and the line that defines it.
    type_variables: Vec<(String, String)>,
}

impl AnnotatedFile {
    /// The new imports and type variables that the annotations of `slots` use, one line each.
    pub fn list_required_statements(&self, slots: impl Iterator<Item = usize>) -> Vec<String> {
        let is_used = |texts: &[&String], name: &str| {
            let words = texts.iter().flat_map(|text| text.split(|c| !is_dotted_name_character(c)));
            let mut suffixes = words.filter_map(|word| word.strip_prefix(name));
            suffixes.any(|suffix| suffix.is_empty() || suffix.starts_with('.'))
        };
        let annotations = slots.filter_map(|slot| self.texts.get(&slot)).collect_vec();
        let variables = self.type_variables.iter().filter(|(name, _)| is_used(&annotations, name));
        let definitions = variables.map(|(_, line)| line).collect_vec();
        let texts = [&annotations[..], &definitions].concat();
        let imports = (self.imports.iter())
            .filter(|import| is_used(&texts, import.symbol.as_ref().unwrap_or(&import.module)))
            .map(|NewImport { module, symbol, is_guarded }| {
                // The guard shows why the annotation is quoted.
                let guard = if *is_guarded { "if TYPE_CHECKING: " } else { "" };
                match symbol {
                    Some(symbol) => format!("{guard}from {module} import {symbol}"),
                    None => format!("{guard}import {module}"),
                }
            });
        imports.sorted().chain(definitions.into_iter().cloned()).collect()
    }
}

impl Editor<'_> {
    /// Writes the `types` that can be written safely, and skips the other slots.
    pub fn annotate_slots(&self, types: &BTreeMap<usize, Type>) -> AnnotatedFile {
        let (module, checker) = (self.module, self.snapshot.checker);
        let metadata = checker.project[self.file].metadata.clone();
        let style = FileStyle::from_module(module, metadata, checker.version);
        let resolver = NameResolver {
            snapshot: self.snapshot,
            file: self.file,
            module_index: module,
            style: &style,
            // The cells of a notebook run separately, and its header must stay on line 1.
            // A module whose names the program enumerates must not gain one.
            may_import: self.may_import
                && !checker.project.is_notebook(self.file)
                && !self.runtime_analysis.is_namespace_enumerated(self.snapshot, self.file),
            added: Vec::new(),
            shadowed: Vec::new(),
        };
        let mut renderer =
            TypeRenderer { resolver, aliases: self.aliases, variables: Vec::new(), unknown: None };
        let (mut edits, mut all_texts, mut importers) = (Vec::new(), BTreeMap::new(), Vec::new());
        let mut assertions = Vec::new();
        for (_, slots) in &types.iter().chunk_by(|(slot, _)| module.get_entity_node(**slot).id) {
            let mut slots = slots.collect_vec();
            // Each attempt is rolled back on failure, so that no unused import remains.
            while let Some(first) = remove_unshared_type_variables(&mut slots) {
                let entity = module.get_entity_node(first);
                let checkpoint = (renderer.resolver.added.len(), renderer.variables.len());
                let rendered = slots.iter().map(|&(&slot, ty)| {
                    Ok((slot, self.render_annotation(&mut renderer, slot, ty, entity).ok_or(slot)?))
                });
                let dropped = match rendered.collect::<Result<BTreeMap<usize, String>, usize>>() {
                    Err(slot) => slot,
                    Ok(texts) => {
                        match signature::build_annotation_edits(module, &style, entity, &texts) {
                            None => texts
                                .iter()
                                .max_by_key(|(_, text)| text.len())
                                .map_or(first, |(&slot, _)| slot),
                            Some(entity_edits) => {
                                if checkpoint
                                    != (renderer.resolver.added.len(), renderer.variables.len())
                                {
                                    importers.extend(texts.keys());
                                }
                                edits.extend(entity_edits);
                                let slots = texts.keys().copied();
                                assertions.extend(guards::build_assertions(
                                    &mut renderer,
                                    entity,
                                    slots,
                                    self.guards,
                                ));
                                all_texts.extend(texts);
                                break;
                            }
                        }
                    }
                };
                renderer.resolver.added.truncate(checkpoint.0);
                renderer.variables.truncate(checkpoint.1);
                slots.retain(|&(&slot, _)| slot != dropped);
            }
        }
        let guard = self.resolve_type_checking(&mut renderer).unwrap_or_default();
        let definitions = renderer.variables.iter().map(|(_, line)| line.clone()).collect_vec();
        let inserter = ImportInserter {
            project: &checker.project,
            module_index: module,
            style: &style,
            slots: importers,
        };
        // Imports go first, since one may be inserted where an annotated line starts.
        let imports = inserter.insert_imports(&renderer.resolver.added, &guard, &definitions);
        let guard_count = assertions.len();
        AnnotatedFile {
            edits: Edits::new([imports, edits, assertions].concat()),
            texts: all_texts,
            guard_count,
            imports: renderer.resolver.added,
            type_variables: renderer.variables,
        }
    }

    fn render_annotation(
        &self,
        renderer: &mut TypeRenderer,
        slot: usize,
        ty: &Type,
        entity: Node,
    ) -> Option<String> {
        let style = renderer.resolver.style;
        if entity.kind() == Kind::Assignment && style.version < PythonVersion::VARIABLE_ANNOTATIONS
        {
            return None;
        }
        let rendered = renderer.render_type(ty, entity)?;
        self.resolve_type_checking(renderer)?;
        let source = self.snapshot.checker.project[self.file].source.as_ref().ok()?;
        let is_in_body = entity.kind() == Kind::Assignment
            && find_scope(entity).kind() == Kind::FunctionDefinition;
        // Python does not evaluate local annotations, but checkers still reject too new syntax.
        let is_too_new = style.version.minor < 10 && rendered.text.contains(" | ");
        let is_evaluated = !style.has_future_annotations && (!is_in_body || is_too_new);
        // In a class, Python would rewrite `__Name` to `_Class__Name`.
        let is_mangled = self.module.find_enclosing_class(entity).is_some()
            && split_words(&rendered.text)
                .any(|word| word.starts_with("__") && !word.ends_with("__"));
        let is_forbidden = is_forbidden_by_linter(style, &self.module.slots[slot], ty);
        if is_mangled || is_forbidden || !source.can_encode(&rendered.text) {
            None
        } else if rendered.is_evaluable {
            Some(rendered.text)
        } else if self.runtime_analysis.get_runtime_use(self.snapshot, self.file, slot)
            != RuntimeUse::Unread
        {
            None
        } else if !is_evaluated {
            Some(rendered.text)
        } else {
            style.quote_text(&rendered.text)
        }
    }

    /// The expression for `TYPE_CHECKING` if a new block needs it; `None` if it is unavailable.
    fn resolve_type_checking(&self, renderer: &mut TypeRenderer) -> Option<String> {
        let is_needed = renderer.resolver.added.iter().any(|import| import.is_guarded)
            && find_guarded_block(self.module, renderer.resolver.style.has_typing_module)
                .is_empty();
        if is_needed {
            renderer.resolve_after_imports("TYPE_CHECKING")
        } else {
            Some(String::new())
        }
    }
}

/// Whether the project's linter forbids this type in this slot.
fn is_forbidden_by_linter(style: &FileStyle, slot: &Slot, ty: &Type) -> bool {
    let lints = style.metadata.lints;
    let forbids_any = if slot.is_starred() { lints.forbids_starred_any } else { lints.forbids_any };
    let forbids_bool = lints.forbids_positional_bool
        && slot.get_parameter_kind() == Some(ParameterKind::Positional);
    ty.get_members().iter().any(|member| {
        (forbids_any && member.is_dynamic() && slot.get_function().is_some())
            || (forbids_bool && member.is_class("builtins:bool"))
    })
}
