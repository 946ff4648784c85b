//! Finds the annotations that a program may read at run time.
//!
//! This is an escape analysis. It follows a function, its class and its module forward as values,
//! and protects the function if one of them reaches a reader: a function of the standard library
//! such as `get_type_hints`, or a package that is not known to ignore annotations. It works on
//! demand, and parses a file only if its text has a use of a name that is being followed.

mod bindings;
mod calls;
mod classes;
mod expressions;
mod installed;
mod known;
mod loaders;
mod modules;
mod namespaces;
mod packages;
mod parameters;
mod patterns;
mod protection;
mod references;
mod resolve;
mod search;
mod signatures;
mod state;
mod subclasses;
mod unchecked;
mod words;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use hintsmith_checker::{Memo, Snapshot};
use hintsmith_python::project::{FileId, Project, UnanalyzedFile};

use hintsmith_python::syntax::{
    ModuleIndex, ModuleIndexes, Node, NodeId, NodeRef, exceeds_max_depth,
};
use packages::{Exposure, Packages};
use resolve::Target;
use state::{Access, Edge, Escape, Location, State, ValueKind};
use subclasses::SubclassIndex;
use unchecked::UncheckedUses;
use words::WordUse;

/// What the running program may do with an annotation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum RuntimeUse {
    Unread,
    /// Evaluated but not acted on, so every name in it has to exist at run time.
    Evaluated,
    /// Acted on, so adding it would change what the program does.
    Read,
}

pub struct RuntimeAnnotationAnalysis<'a> {
    modules: &'a ModuleIndexes<'a>,
    packages: Packages,
    cache: Cache,
    unchecked_uses: UncheckedUses,
    /// The annotations go into stubs, which no program reads.
    is_disabled: bool,
    /// If set, the other files get annotations only in the overlay, so they need no analysis.
    editable_files: Option<FxHashSet<FileId>>,
}

/// Each entry is a function of its key and of the original source text. A `u8` is a depth limit.
#[derive(Default)]
struct Cache {
    escapes: Memo<State, Arc<[Escape]>>,
    states: Memo<State, Arc<State>>,
    /// By the address of the interned state.
    edges: Memo<usize, Arc<[(Edge, u8)]>>,
    targets: Memo<(NodeRef, u8), Arc<[Target]>>,
    bindings: Memo<(NodeRef, u8), Vec<Target>>,
    star_targets: Memo<(FileId, Arc<str>, u8), Vec<Target>>,
    /// By class, name and whether the receiver is an instance.
    members: Memo<(NodeRef, Arc<str>, bool, u8), Vec<Target>>,
    ancestors: Memo<(NodeRef, u8), Arc<[Target]>>,
    plugins: Memo<FileId, bool>,
    parsable_files: Memo<FileId, bool>,
    package_names: OnceLock<FxHashSet<Box<str>>>,
    subclasses: OnceLock<SubclassIndex>,
    files_by_word: Memo<(String, WordUse), Arc<[FileId]>>,
    word_nodes: Memo<(FileId, String), Arc<[NodeId]>>,
}

/// One thread's view of the analysis.
struct Context<'a> {
    project: &'a Project,
    modules: &'a ModuleIndexes<'a>,
    snapshot: &'a Snapshot<'a>,
    packages: &'a Packages,
    cache: &'a Cache,
    unchecked_uses: &'a UncheckedUses,
}

impl<'a> RuntimeAnnotationAnalysis<'a> {
    pub fn new(modules: &'a ModuleIndexes<'a>) -> Self {
        let (packages, cache, unchecked_uses) = Default::default();
        Self { modules, packages, cache, unchecked_uses, is_disabled: false, editable_files: None }
    }

    /// An analysis that finds no reader, for annotations that go into stubs.
    pub fn new_disabled(modules: &'a ModuleIndexes<'a>) -> Self {
        Self { is_disabled: true, ..Self::new(modules) }
    }

    /// Sets the directories in which the source of dependencies is looked up.
    pub fn with_site_packages(mut self, directories: &[PathBuf]) -> Self {
        self.packages.site_packages = directories.to_vec();
        self
    }

    /// Reports no reader outside `files`, which must include every file that is offered an edit.
    pub fn restrict_to_files(&mut self, files: &[FileId]) {
        self.editable_files = Some(files.iter().copied().collect());
    }

    /// Takes a definition to be read if it is named in one of `files` that may read annotations, or
    /// whose flag says that a checker of the project checks it.
    pub fn protect_used_names(&mut self, files: Vec<(UnanalyzedFile, bool)>) {
        let users = files.into_iter().filter_map(|(file, is_checked)| {
            let compute_exposure =
                || self.packages.compute_exposure(self.modules.project, &file.text);
            match if is_checked { Exposure::All } else { compute_exposure() } {
                Exposure::None => None,
                Exposure::Values => Some(unchecked::remove_called_names(file)),
                Exposure::All => Some(file),
            }
        });
        self.unchecked_uses = UncheckedUses::new(&Vec::from_iter(users));
    }

    /// Frees the searched states, and keeps their results. `edges` is keyed by their addresses.
    pub fn free_search_graph(&mut self) {
        (self.cache.edges, self.cache.states) = Default::default();
    }

    pub fn get_runtime_use(&self, snapshot: &Snapshot, file: FileId, slot: usize) -> RuntimeUse {
        let protection = self
            .create_context(snapshot, file)
            .and_then(|context| context.find_protection(file, slot));
        match protection {
            None => RuntimeUse::Unread,
            Some(protection)
                if protection.is_dispatch() && self.modules[file].slots[slot].is_return() =>
            {
                RuntimeUse::Evaluated
            }
            Some(_) => RuntimeUse::Read,
        }
    }

    /// Why the run-time use of `slot` is not [`RuntimeUse::Unread`].
    pub fn describe_runtime_use(
        &self,
        snapshot: &Snapshot,
        file: FileId,
        slot: usize,
    ) -> Option<String> {
        let context = self.create_context(snapshot, file)?;
        Some(context.describe_protection(&context.find_protection(file, slot)?))
    }

    /// Whether the program lists the names in `file`, so that it would notice a new import.
    pub fn is_namespace_enumerated(&self, snapshot: &Snapshot, file: FileId) -> bool {
        self.create_context(snapshot, file).is_some_and(|context| {
            context.find_escapes(Location::Module(file), ValueKind::Module).iter().any(|escape| {
                escape.value.kind == ValueKind::Module
                    && (escape.reader.access == Access::Names
                        || escape.reader.access >= Access::Members)
            })
        })
    }

    /// `None` if `file` needs no analysis.
    fn create_context<'b>(
        &'b self,
        snapshot: &'b Snapshot<'b>,
        file: FileId,
    ) -> Option<Context<'b>> {
        let Self { modules, packages, cache, unchecked_uses, is_disabled, editable_files } = self;
        let is_editable = editable_files.as_ref().is_none_or(|files| files.contains(&file));
        (!is_disabled && is_editable).then_some(Context {
            project: modules.project,
            modules,
            snapshot,
            packages,
            cache,
            unchecked_uses,
        })
    }
}

impl Cache {
    /// `None` for a file that nests too deeply. Syntax errors are tolerated: a file that the
    /// checker rejects may still register a function.
    fn get_module_index<'a>(
        &self,
        modules: &'a ModuleIndexes<'a>,
        file: FileId,
    ) -> Option<&'a ModuleIndex<'a>> {
        let is_parsable = || !exceeds_max_depth(modules.project.get_text(file));
        self.parsable_files.get_or_compute(&file, is_parsable).then(|| &modules[file])
    }
}

impl<'a> Context<'a> {
    fn get_module_index(&self, file: FileId) -> Option<&'a ModuleIndex<'a>> {
        self.cache.get_module_index(self.modules, file)
    }

    fn get_node(&self, node: NodeRef) -> Node<'a> {
        self.modules.get_node(node)
    }
}
