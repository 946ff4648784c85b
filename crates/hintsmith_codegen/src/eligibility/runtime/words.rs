//! Text prefilters, which select the files that are worth parsing.

use std::cell::LazyCell;
use std::sync::Arc;

use itertools::Itertools;
use memchr::memmem;

use super::Context;
use hintsmith_python::project::{FileId, Project, split_around_word};
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Kind, Node, NodeRef};
use hintsmith_python::text::is_identifier_character;

static_regex! {
    /// Matches a whole statement, so that prose in a docstring is not taken for an import.
    IMPORT_STATEMENT = {
        let modules = r"[\w.]+(?: as \w+)?(?:, *[\w.]+(?: as \w+)?)*";
        format!(
            r"(?-u)(?:^|[:;])\s*(?:from ([\w.]+) import\b|import ({modules})\s*(?:[#;]|$))"
        )
    };
}

/// A use of a word that the text can rule out. Without `may_be_called`, a call is no use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum WordUse {
    Any,
    /// A global of another module: imported, qualified or in a string.
    Global {
        may_be_called: bool,
    },
    Attribute {
        may_be_called: bool,
    },
    Definition,
    /// A module as a value, and not as the qualifier of a global.
    Module,
}

impl WordUse {
    fn occurs_in(self, project: &Project, file: FileId, word: &str) -> bool {
        let text = project.get_text(file);
        let is_imported = LazyCell::new(|| project.may_import_name(file, word));
        let has_getattr = LazyCell::new(|| text.contains("getattr"));
        split_around_word(text, word).any(|(before, after)| match self {
            Self::Any => true,
            Self::Global { may_be_called: false } | Self::Attribute { may_be_called: false }
                if after.starts_with('(') =>
            {
                false
            }
            Self::Global { .. } => {
                (before.ends_with(['.', ':', '"', '\'']) || *is_imported)
                    && !is_plain_import(before, after)
            }
            Self::Attribute { .. } if before.ends_with('.') => !is_plain_import(before, ""),
            Self::Attribute { .. } => before.ends_with(['"', '\'']) && *has_getattr,
            Self::Definition => before.ends_with("def "),
            Self::Module => {
                (!after.starts_with('.') || after.starts_with(".__"))
                    && !is_plain_import(before, after)
            }
        })
    }
}

impl<'a> Context<'a> {
    pub(super) fn find_files_with_word(&self, word: &str) -> Arc<[FileId]> {
        self.find_files(word, WordUse::Any)
    }

    /// The files in which `word` has the use `word_use`. Stubs count only for `WordUse::Any`.
    pub(super) fn find_files(&self, word: &str, word_use: WordUse) -> Arc<[FileId]> {
        let project = self.project;
        let has_use =
            |&file: &FileId| !project[file].is_stub() && word_use.occurs_in(project, file, word);
        self.cache.files_by_word.get_or_compute(&(word.to_owned(), word_use), || match word_use {
            _ if word.is_empty() || !word.chars().all(is_identifier_character) => Arc::default(),
            WordUse::Any => project.find_files_with_word(word).into(),
            _ => self.find_files_with_word(word).iter().copied().filter(has_use).collect(),
        })
    }

    /// The identifiers in `file` that are `word`, and the strings that contain it.
    pub(super) fn find_word_nodes(&self, file: FileId, word: &str) -> Vec<Node<'a>> {
        let find_ids = || {
            let occurrences = split_around_word(self.project.get_text(file), word);
            let nodes = occurrences.take_while(|_| !word.is_empty()).map_while(|(before, _)| {
                let tree = &self.get_module_index(file)?.tree;
                Some(tree.find_covering_node(before.len()..before.len() + word.len()))
            });
            let nodes = nodes.filter(|node| matches!(node.kind(), Kind::Identifier | Kind::String));
            nodes.map(|node| node.id).dedup().collect()
        };
        let ids = self.cache.word_nodes.get_or_compute(&(file, word.to_owned()), find_ids);
        ids.iter().map(|&node| self.get_node(NodeRef { file, node })).collect()
    }
}

/// The top-level package of each absolute import in `text`.
pub fn list_imported_packages(text: &str) -> impl Iterator<Item = &str> {
    let lines = memmem::find_iter(text.as_bytes(), "import ").map(|offset| {
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        text[start..].lines().next().unwrap_or_default()
    });
    let statements = lines.dedup().flat_map(|line| IMPORT_STATEMENT.captures_iter(line));
    let modules = statements.flat_map(|captures| captures.extract::<1>().1[0].split(','));
    let packages = modules.filter_map(|module| module.trim_start().split(['.', ' ']).next());
    packages.filter(|package| !package.is_empty())
}

/// Whether the word between `before` and `after` is listed in an import that does not rename it.
fn is_plain_import(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
    let is_in_import = if line.starts_with("from ") || line.starts_with("import ") {
        !line.contains(';')
    } else {
        let is_list_character =
            |c: char| is_identifier_character(c) || c == ',' || c.is_whitespace();
        (line.is_empty() || line.ends_with(", "))
            && before.trim_end_matches(is_list_character).ends_with("import (")
    };
    is_in_import && !after.trim_start().starts_with("as ")
}
