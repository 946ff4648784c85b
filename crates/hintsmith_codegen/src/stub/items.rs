//! The items of a stub, and the removal of unreferenced ones.

use rustc_hash::FxHashSet;

use super::LineSource;
use crate::imports::NewImport;

#[derive(Default)]
pub struct Line {
    pub source: LineSource,
    pub text: String,
    /// The prefix, list items and suffix, for wrapping a line that is too long.
    pub parts: Option<(String, Vec<String>, String)>,
    pub references: Vec<String>,
    pub slots: Vec<usize>,
    /// The codes of mypy and flake8-pyi to suppress, because the source violates these rules.
    pub ignore_codes: Vec<&'static str>,
}

pub enum Item {
    Named {
        name: String,
        /// Kept even if no other item references it.
        is_required: bool,
        content: Content,
    },
    /// An `if` statement that checkers evaluate.
    Branches(Vec<(Line, Vec<Item>)>),
}

pub enum Content {
    Import(NewImport),
    Lines(Vec<Line>),
    Class(Vec<Line>, Vec<Item>),
}

impl Item {
    pub fn new_definition(name: &str, is_required: bool, lines: Vec<Line>) -> Self {
        Self::Named { name: name.to_owned(), is_required, content: Content::Lines(lines) }
    }

    pub fn new_import(
        module: &str,
        symbol: Option<&str>,
        alias: Option<&str>,
        is_required: bool,
    ) -> Self {
        let name = alias.or(symbol).or(module.split('.').next()).unwrap_or(module).to_owned();
        let format_alias =
            |name: &str| alias.map_or(name.to_owned(), |alias| format!("{name} as {alias}"));
        let import = NewImport {
            module: if symbol.is_some() { module.to_owned() } else { format_alias(module) },
            symbol: symbol.map(format_alias),
            is_guarded: false,
        };
        Self::Named { name, is_required, content: Content::Import(import) }
    }
}

/// Keeps the named items that satisfy `predicate`, in all branches.
pub fn retain_items(
    items: &mut Vec<Item>,
    predicate: &mut impl FnMut(&str, bool, &mut Content) -> bool,
) {
    items.retain_mut(|item| match item {
        Item::Named { name, is_required, content } => predicate(name, *is_required, content),
        Item::Branches(branches) => {
            branches.iter_mut().for_each(|(_, items)| retain_items(items, predicate));
            while branches.pop_if(|(_, items)| items.is_empty()).is_some() {}
            !branches.is_empty()
        }
    });
}

/// Removes the imports and private definitions that no required item references.
pub fn remove_unused(mut items: Vec<Item>) -> Vec<Item> {
    let mut referenced = FxHashSet::default();
    loop {
        let previous_count = referenced.len();
        collect_references(&items, &mut referenced);
        if referenced.len() == previous_count {
            prune_items(&mut items, &referenced);
            return items;
        }
    }
}

/// Returns whether any of the items is needed.
fn collect_references(items: &[Item], referenced: &mut FxHashSet<String>) -> bool {
    let mut is_needed = false;
    for item in items {
        match item {
            Item::Named { name, is_required, content }
                if *is_required || referenced.contains(name) =>
            {
                is_needed = true;
                if let Content::Lines(lines) | Content::Class(lines, _) = content {
                    referenced
                        .extend(lines.iter().flat_map(|line| line.references.iter().cloned()));
                }
                if let Content::Class(_, members) = content {
                    collect_references(members, referenced);
                }
            }
            Item::Named { .. } => {}
            Item::Branches(branches) => {
                let mut is_kept = false;
                for (condition, items) in branches.iter().rev() {
                    is_kept |= collect_references(items, referenced);
                    referenced.extend(condition.references.iter().filter(|_| is_kept).cloned());
                }
                is_needed |= is_kept;
            }
        }
    }
    is_needed
}

fn prune_items(items: &mut Vec<Item>, referenced: &FxHashSet<String>) {
    retain_items(items, &mut |name, is_required, content| {
        if let Content::Class(_, members) = content {
            prune_items(members, referenced);
        }
        is_required || referenced.contains(name)
    });
}
