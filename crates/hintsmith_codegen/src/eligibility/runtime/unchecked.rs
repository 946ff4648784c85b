//! Finds the definitions that are named in code which can be neither analyzed nor checked.

use rustc_hash::FxHashMap;

use hintsmith_python::project::UnanalyzedFile;
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{ModuleIndex, SlotKind};
use hintsmith_python::text::split_words;

static_regex! {
    /// A callee, or the names of an import that renames none of them.
    CALLED_OR_IMPORTED = r"(?m)\w+\(|\b import \w+(?:, *\w+)*$";
}

/// Leaves the names that `file` uses as values, and the modules that it imports.
pub fn remove_called_names(file: UnanalyzedFile) -> UnanalyzedFile {
    UnanalyzedFile { text: CALLED_OR_IMPORTED.replace_all(&file.text, " ").into_owned(), ..file }
}

#[derive(Default)]
pub struct UncheckedUses {
    paths: Vec<String>,
    /// Sorted indexes into `paths`.
    files_by_word: FxHashMap<Box<str>, Vec<usize>>,
}

impl UncheckedUses {
    pub fn new(files: &[UnanalyzedFile]) -> Self {
        let mut files_by_word: FxHashMap<Box<str>, Vec<usize>> = FxHashMap::default();
        for (index, file) in files.iter().enumerate() {
            for word in split_words(&file.text) {
                match files_by_word.get_mut(word) {
                    Some(indexes) if indexes.last() == Some(&index) => {}
                    Some(indexes) => indexes.push(index),
                    None => drop(files_by_word.insert(word.into(), vec![index])),
                }
            }
        }
        Self { paths: files.iter().map(|file| file.path.clone()).collect(), files_by_word }
    }

    /// The path of a file that names both `package` and the definition that has `slot`.
    pub fn find_user(&self, package: &str, module: &ModuleIndex, slot: usize) -> Option<&str> {
        let importers = self.files_by_word.get(package)?;
        let name = match module.slots[slot].kind {
            SlotKind::Parameter { function, .. } | SlotKind::Return { function } => {
                module.get_caller_visible_name(function)
            }
            SlotKind::Variable { .. } if module.is_local(slot) => return None,
            SlotKind::Variable { .. } => module.slots[slot].name,
        };
        let mut users = self.files_by_word.get(name)?.iter();
        users.find(|user| importers.binary_search(user).is_ok()).map(|&user| &*self.paths[user])
    }
}
