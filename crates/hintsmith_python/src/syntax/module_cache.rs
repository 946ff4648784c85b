//! The lazily built `ModuleIndex` of each file in a project.

use std::ops::Index;
use std::sync::OnceLock;

use super::{ModuleIndex, Node, NodeId};
use crate::project::{FileId, Project};
use crate::types::QualifiedName;

/// Identifies a syntax node in the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeRef {
    pub file: FileId,
    pub node: NodeId,
}

impl NodeRef {
    pub fn new(file: FileId, node: Node) -> Self {
        Self { file, node: node.id }
    }
}

pub struct ModuleIndexCache<'a> {
    project: &'a Project,
    modules: Vec<OnceLock<ModuleIndex<'a>>>,
}

/// Erases the cache's invariant lifetime, so that `ModuleIndexes` is covariant.
trait ModuleLookup: Sync {
    fn get_module(&self, file: FileId) -> &ModuleIndex<'_>;
    fn is_indexed(&self, file: FileId) -> bool;
}

pub struct ModuleIndexes<'a> {
    pub project: &'a Project,
    cache: &'a dyn ModuleLookup,
}

impl<'a> ModuleIndexCache<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, modules: project.iter_files().map(|_| OnceLock::new()).collect() }
    }

    pub fn get_modules(&self) -> ModuleIndexes<'_> {
        ModuleIndexes { project: self.project, cache: self }
    }
}

impl<'a> ModuleIndexes<'a> {
    pub fn get_node(&self, node_ref: NodeRef) -> Node<'a> {
        self.cache.get_module(node_ref.file).get_node(node_ref.node)
    }

    /// Whether `file` has been parsed.
    pub fn is_indexed(&self, file: FileId) -> bool {
        self.cache.is_indexed(file)
    }

    /// The name of the definition with the dotted `path` in `file`.
    pub fn qualify_path(&self, file: FileId, path: &str) -> QualifiedName {
        QualifiedName::new(&self.project[file].module, path)
    }
}

impl ModuleLookup for ModuleIndexCache<'_> {
    fn get_module(&self, file: FileId) -> &ModuleIndex<'_> {
        self.modules[file.to_index()].get_or_init(|| ModuleIndex::new(self.project.get_text(file)))
    }

    fn is_indexed(&self, file: FileId) -> bool {
        self.modules[file.to_index()].get().is_some()
    }
}

/// `file` must have been accepted by the checker, which enforces the nesting depth limit.
impl<'a> Index<FileId> for ModuleIndexes<'a> {
    type Output = ModuleIndex<'a>;

    fn index(&self, file: FileId) -> &ModuleIndex<'a> {
        self.cache.get_module(file)
    }
}
