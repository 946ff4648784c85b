//! The import graph, from a text scan so that no file has to be parsed.
//!
//! Lines in strings may be mistaken for imports. Extra edges are safe for every caller.

use itertools::Itertools;
use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileId, Project, has_word};

pub(crate) struct ImportLine<'a> {
    /// As written, with its leading dots.
    pub module: &'a str,
    /// The names of a `from` import.
    pub names: Vec<&'a str>,
}

pub(crate) fn scan_imports(text: &str) -> Vec<ImportLine<'_>> {
    let mut imports = Vec::new();
    for offset in memmem::find_iter(text.as_bytes(), "import") {
        let rest = &text[offset + "import".len()..];
        let head = text[..offset].trim_end_matches([' ', '\t']);
        let head = head.strip_suffix("\\\n").or(head.strip_suffix("\\\r\n")).unwrap_or(head);
        let before = head[head.rfind(['\n', ';', ':']).map_or(0, |end| end + 1)..].trim();
        if !rest.starts_with([' ', '\t', '(', '*', '\\']) {
            continue;
        }
        if before.is_empty() {
            let modules = parse_import_names(rest).into_iter();
            imports.extend(modules.map(|module| ImportLine { module, names: Vec::new() }));
        } else if let Some(module) = before.strip_prefix("from ") {
            imports.push(ImportLine { module: module.trim(), names: parse_import_names(rest) });
        }
    }
    imports
}

fn parse_import_names(rest: &str) -> Vec<&str> {
    let is_bracketed = rest.trim_start_matches([' ', '\t']).starts_with('(');
    let mut names = Vec::new();
    for line in rest.lines() {
        let code = line.split(['#', ';']).next().unwrap_or_default();
        let items = code.split([',', '(', ')', '\\']);
        names.extend(items.filter_map(|item| item.split_whitespace().next()));
        if if is_bracketed { code.contains(')') } else { !code.ends_with('\\') } {
            break;
        }
    }
    names
}

impl Project {
    /// The absolute name of the module that `file` imports as `relative`.
    pub fn to_absolute_module(&self, file: FileId, relative: &str) -> String {
        let rest = relative.trim_start_matches('.');
        let level = relative.len() - rest.len();
        if level == 0 {
            return relative.to_owned();
        }
        let mut parts: Vec<&str> = self[file].module.split('.').collect();
        parts.truncate((parts.len() + usize::from(self[file].is_package())).saturating_sub(level));
        parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
        parts.join(".")
    }

    /// The project file for `module`. Non-package directories above `file` are import roots too.
    pub fn resolve_module_file(&self, file: FileId, module: &str) -> Option<FileId> {
        self.find_module_file(module).or_else(|| {
            let importer = &self[file].module;
            let directories = importer.rmatch_indices('.').map(|(dot, _)| &importer[..dot]);
            let mut roots =
                directories.filter(|directory| self.find_module_file(directory).is_none());
            roots.find_map(|directory| self.find_module_file(&format!("{directory}.{module}")))
        })
    }

    /// The files that `file` imports, and their parent packages that do not contain `file`.
    pub fn get_imports(&self, file: FileId) -> &[FileId] {
        self[file].imports.get_or_init(|| {
            let prefix = format!("{}.", self[file].module);
            let mut files = Vec::new();
            for line in scan_imports(self.get_text(file)) {
                let module = self.to_absolute_module(file, line.module);
                let parents = module.match_indices('.').map(|(dot, _)| &module[..dot]);
                let parents = parents.filter(|name| {
                    line.names.is_empty() || !prefix.starts_with(&module[..=name.len()])
                });
                files.extend(parents.filter_map(|name| self.resolve_module_file(file, name)));
                let submodules: Vec<FileId> = (line.names.iter())
                    .filter_map(|name| self.resolve_module_file(file, &format!("{module}.{name}")))
                    .collect();
                if submodules.len() < line.names.len().max(1) || !prefix.starts_with(&module) {
                    files.extend(self.resolve_module_file(file, &module));
                }
                files.extend(submodules);
            }
            files.sort();
            files.dedup();
            files
        })
    }

    /// The files of the top-level `package` and of its possible transitive importers. This excludes
    /// the unrelated parts of a large repository from a search.
    pub fn find_dependents(&self, package: &str) -> Vec<FileId> {
        /// With more new packages in one step, searching for each costs more than it saves.
        const MAX_NEW_PACKAGES: usize = 8;
        let (mut packages, mut frontier) = (FxHashSet::from_iter([package]), vec![package]);
        while !frontier.is_empty() {
            if frontier.len() > MAX_NEW_PACKAGES {
                return self.iter_files().collect();
            }
            let importers = frontier.iter().flat_map(|name| self.find_files_with_word(name));
            frontier = importers.map(|file| self[file].get_top_package()).collect();
            frontier.retain(|name| packages.insert(name));
        }
        self.iter_files().filter(|&file| packages.contains(self[file].get_top_package())).collect()
    }

    /// Those of `files` that import `target`, directly or transitively.
    pub fn filter_importers(&self, files: &[FileId], target: FileId) -> Vec<FileId> {
        let mut importers: FxHashMap<FileId, Vec<FileId>> = FxHashMap::default();
        compute_closure(files, |file| {
            for &imported in self.get_imports(file) {
                importers.entry(imported).or_default().push(file);
            }
            self.get_imports(file).to_vec()
        });
        let reached =
            compute_closure(&[target], |file| importers.remove(&file).unwrap_or_default());
        files.iter().copied().filter(|file| reached.contains(file)).collect()
    }

    /// Those of `files` in which the bare `name` can refer to its definition in `defining_file`.
    pub fn filter_name_importers(
        &self,
        files: &[FileId],
        name: &str,
        defining_file: FileId,
    ) -> Vec<FileId> {
        let alias = format!(" as {name}");
        let (mut matching, mut importers) =
            (vec![defining_file], FxHashMap::<FileId, Vec<FileId>>::default());
        for &file in files {
            let lines = scan_imports(self.get_text(file));
            // Only the checker can resolve a star import or an alias.
            if has_word(self.get_text(file), &alias)
                || lines.iter().any(|line| line.names.contains(&"*"))
            {
                matching.push(file);
            }
            for line in lines.iter().filter(|line| line.names.contains(&name)) {
                match self.resolve_module_file(file, &self.to_absolute_module(file, line.module)) {
                    Some(source) if files.contains(&source) || source == defining_file => {
                        importers.entry(source).or_default().push(file);
                    }
                    // The source does not contain `name`, so it gets it from a star import.
                    Some(_) => matching.push(file),
                    None => {}
                }
            }
        }
        let matching =
            compute_closure(&matching, |file| importers.remove(&file).unwrap_or_default());
        files.iter().copied().filter(|file| matching.contains(file)).collect()
    }

    /// Whether `file` has a `from` import of `name`, or of `*`.
    pub fn may_import_name(&self, file: FileId, name: &str) -> bool {
        let mut names = scan_imports(self.get_text(file)).into_iter().flat_map(|line| line.names);
        names.any(|imported| imported == name || imported == "*")
    }

    /// `files` and the files that they import, directly or transitively.
    pub(super) fn compute_import_closure(&self, files: &[FileId]) -> FxHashSet<FileId> {
        compute_closure(files, |file| self.get_imports(file).to_vec())
    }

    /// Whether `target` can be imported while `file` is still being initialized.
    pub fn may_import(&self, file: FileId, target: FileId) -> bool {
        let reached = self[file]
            .all_imports
            .get_or_init(|| self.compute_import_closure(&[file]).into_iter().sorted().collect());
        let text = self.get_text(file);
        reached.binary_search(&target).is_ok()
            || text.contains("import_module")
            || text.contains("__import__")
    }

    /// The modules that `file` imports with `*`, as written.
    fn iter_star_imports(&self, file: FileId) -> impl Iterator<Item = &str> {
        scan_imports(self.get_text(file))
            .into_iter()
            .filter(|line| line.names == ["*"])
            .map(|line| line.module)
    }

    /// Whether a name added to `file` would appear in another module through `import *`.
    pub fn is_star_imported(&self, file: FileId) -> bool {
        let starred = self.star_imported.get_or_init(|| {
            let with_star =
                self.iter_files().filter(|&file| self.get_text(file).contains("import *"));
            let modules = with_star
                .flat_map(|file| self.iter_star_imports(file).map(move |module| (file, module)));
            modules
                .filter_map(|(file, module)| {
                    self.resolve_module_file(file, &self.to_absolute_module(file, module))
                })
                .collect()
        });
        starred.contains(&file)
    }
}

pub fn compute_closure(
    start: &[FileId],
    mut get_successors: impl FnMut(FileId) -> Vec<FileId>,
) -> FxHashSet<FileId> {
    let mut seen: FxHashSet<FileId> = start.iter().copied().collect();
    let mut pending = start.to_vec();
    while let Some(file) = pending.pop() {
        pending.extend(get_successors(file).into_iter().filter(|&other| seen.insert(other)));
    }
    seen
}
