//! Inline suggestions, each valid alone and in every combination with those it interferes with.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::signature_edits::{EntityRanks, SignatureEdit, list_signature_edits};
use crate::report::Suggestion;
use crate::request::Scope;
use crate::signatures::is_signature_complete;
use crate::targets::Selection;
use crate::validate::Validation;
use hintsmith_infer::graph::{NodeRef, SlotId};
use hintsmith_infer::inference::{Overlay, TypeAssignment};
use hintsmith_python::project::{FileId, SignaturePolicy};
use hintsmith_python::syntax::Node;

/// This many interfering suggestions take 15 checks. Further ones are signature diffs.
const MAX_INTERFERING: u32 = 4;

/// An outermost function, or a module's top-level code.
type ScopeRef = NodeRef;

pub fn get_outermost_scope(file: FileId, node: Node) -> ScopeRef {
    NodeRef::new(file, node.find_outermost_function().or(node.ancestors().last()).unwrap_or(node))
}

struct InlineSuggestion {
    edit: SignatureEdit,
    /// The scopes in which its types are visible.
    scopes: BTreeSet<ScopeRef>,
    /// One bit. Interfering suggestions have different colors.
    color: u32,
}

/// Removes the types that need quotes only if they have no import: before Python 3.10,
/// `"int | None"` is no idiomatic substitute for `Optional[int]`. `overlay` must hold the patch.
pub fn remove_quoted_substitutes(overlay: &mut Overlay, assignment: &mut TypeAssignment) {
    let list_quoted_slots = |overlay: &Overlay| -> BTreeSet<SlotId> {
        let is_quoted = |slot: &SlotId| {
            overlay.get_annotated(slot.file).texts[&slot.index].starts_with(['"', '\''])
        };
        overlay.iter_written_slots().filter(is_quoted).collect()
    };
    let quoted_in_patch = list_quoted_slots(overlay);
    overlay.apply_assignment(assignment, false);
    let quoted = list_quoted_slots(overlay);
    assignment.retain(|slot, _| !quoted.contains(slot) || quoted_in_patch.contains(slot));
}

/// Builds suggestions from a subset of `assignment`, which has been validated as a whole.
pub fn build_suggestions(
    validation: &mut Validation,
    selection: &Selection,
    policy: SignaturePolicy,
    ranks: &EntityRanks,
    mut assignment: TypeAssignment,
) -> Result<Vec<Suggestion>> {
    let inline = loop {
        if policy == SignaturePolicy::Complete {
            // Partial signatures go first, so that their types cannot get another one rejected.
            let overlay = &mut validation.inference.overlay;
            overlay.apply_assignment(&assignment, false);
            assignment.retain(|&slot, _| is_signature_complete(overlay, selection, slot));
        }
        validation.validate_assignment(&mut assignment, false)?;
        let overlay = &validation.inference.overlay;
        let mut edits = list_signature_edits(overlay, ranks);
        edits.retain(|edit| {
            policy == SignaturePolicy::Any
                || is_signature_complete(overlay, selection, edit.slots[0])
        });
        let inline = select_inline_suggestions(validation, selection.scope, edits);
        let offered: BTreeSet<SlotId> =
            inline.iter().flat_map(|suggestion| suggestion.edit.slots.iter().copied()).collect();
        let is_unchanged = overlay.iter_written_slots().all(|slot| offered.contains(&slot));
        assignment.retain(|slot, _| offered.contains(slot));
        if is_unchanged && passes_in_every_combination(validation, &inline, &mut assignment)? {
            break inline;
        }
    };
    validation.inference.overlay.apply_assignment(&assignment, false);
    let suggestions = inline
        .iter()
        .map(|suggestion| suggestion.edit.build_suggestion(&validation.inference, &assignment))
        .collect();
    Ok(suggestions)
}

/// Those of `edits` that can be suggested. An earlier one has priority.
fn select_inline_suggestions(
    validation: &Validation,
    scope: &Scope,
    edits: Vec<SignatureEdit>,
) -> Vec<InlineSuggestion> {
    let modules = validation.inference.graph.modules;
    let mut inline: Vec<InlineSuggestion> = Vec::new();
    for edit in edits {
        let (file, (first, last)) = (edit.entity.file, edit.lines.clone().into_inner());
        let is_commentable = !matches!(scope, Scope::Change(_))
            || scope.find_change(&modules.project[file].path).is_some_and(|change| {
                change.hunks.iter().any(|hunk| hunk.contains(&first) && hunk.contains(&last))
            });
        let shares_line = |InlineSuggestion { edit: other, .. }: &InlineSuggestion| {
            other.entity.file == file && *other.lines.start() <= last && first <= *other.lines.end()
        };
        let scopes = find_affected_scopes(validation, edit.entity, &edit.slots);
        let used_colors = inline
            .iter()
            .filter(|other| !other.scopes.is_disjoint(&scopes))
            .fold(0u32, |used_colors, other| used_colors | other.color);
        let source = modules.project[file].source.as_ref();
        if used_colors.trailing_ones() < MAX_INTERFERING
            && source.is_ok_and(|source| source.is_plain_utf8(edit.get_byte_range(modules)))
            && is_commentable
            && !inline.iter().any(shares_line)
        {
            inline.push(InlineSuggestion { edit, scopes, color: 1 << used_colors.trailing_ones() });
        }
    }
    inline
}

/// The scopes in which the types of `slots`, which belong to `entity`, are visible.
pub fn find_affected_scopes(
    validation: &Validation,
    entity: NodeRef,
    slots: &[SlotId],
) -> BTreeSet<ScopeRef> {
    let references =
        slots.iter().filter_map(|slot| validation.get_affected_references(*slot)).flatten();
    let nodes = references.flat_map(|(&file, ranges)| {
        ranges.iter().map(move |range| {
            (file, validation.inference.graph.modules[file].tree.find_covering_node(range.clone()))
        })
    });
    nodes
        .chain([(entity.file, validation.inference.graph.get_node(entity))])
        .map(|(file, node)| get_outermost_scope(file, node))
        .collect()
}

/// Checks each set of colors, which covers every combination of suggestions in each scope.
fn passes_in_every_combination(
    validation: &mut Validation,
    inline: &[InlineSuggestion],
    assignment: &mut TypeAssignment,
) -> Result<bool> {
    let mut colors: BTreeMap<ScopeRef, u32> = BTreeMap::new();
    for suggestion in inline {
        suggestion
            .scopes
            .iter()
            .for_each(|&scope| *colors.entry(scope).or_default() |= suggestion.color);
    }
    let mut seen: BTreeSet<(ScopeRef, u32)> =
        colors.iter().flat_map(|(&scope, &used)| [(scope, 0), (scope, used)]).collect();
    for mask in 1..1 << MAX_INTERFERING {
        let unseen = colors.iter().filter(|&(&scope, used)| seen.insert((scope, used & mask)));
        let files: BTreeSet<_> = unseen.map(|(scope, _)| scope.file).collect();
        if files.is_empty() {
            continue;
        }
        // Suggestions that cannot affect `files` stay applied, which saves rechecking.
        let is_included = |suggestion: &&InlineSuggestion| {
            suggestion.color & mask != 0
                || !suggestion.scopes.iter().any(|scope| files.contains(&scope.file))
        };
        let slots = inline.iter().filter(is_included).flat_map(|suggestion| &suggestion.edit.slots);
        let combination: TypeAssignment =
            slots.map(|slot| (*slot, assignment[slot].clone())).collect();
        let mut passing = combination.clone();
        if !validation.check_combination(&mut passing, &files)? {
            assignment.retain(|slot, _| passing.get(slot) == combination.get(slot));
            return Ok(false);
        }
    }
    Ok(true)
}
