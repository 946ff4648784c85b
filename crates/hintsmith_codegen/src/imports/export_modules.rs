//! Lists the modules from which a class can be imported, the preferred one first.

use itertools::Itertools;

use super::resolver::NameResolver;
use hintsmith_python::project::has_word;
use hintsmith_python::types::{Origin, QualifiedName};

/// Classes of `typing` that `collections.abc` does not have under the same name.
const ONLY_IN_TYPING: &[&str] =
    &["IO", "TextIO", "BinaryIO", "AbstractSet", "ContextManager", "AsyncContextManager"];

impl NameResolver<'_> {
    /// Drops those of `modules` that re-export `symbol` implicitly, unless none would remain.
    pub fn prefer_explicit_exports(
        &self,
        modules: Vec<String>,
        symbol: &str,
        origin: Origin,
    ) -> Vec<String> {
        // Without a new import, the module that the file already has is the only choice.
        if origin == Origin::StandardLibrary || !self.may_import {
            return modules;
        }
        let (snapshot, module_index) = (self.snapshot, self.module_index);
        // A file that already uses the implicit name is not checked strictly.
        let is_used = |module: &str| {
            module_index.imports.iter().any(|import| {
                import.symbol.unwrap_or(import.module).rsplit('.').next()
                    == module.rsplit('.').next()
                    && has_word(module_index.tree.text, &format!("{}.{symbol}", import.local_name))
            })
        };
        let accepted = (modules.iter())
            .filter(|module| !snapshot.is_implicit_reexport(module, symbol) || is_used(module))
            .cloned()
            .collect_vec();
        let defines_symbol =
            |module: &String| snapshot.lookup_symbol(self.file, module, symbol).is_some();
        if accepted.iter().any(defines_symbol) { accepted } else { modules }
    }

    pub fn list_export_modules(&self, name: &QualifiedName, origin: Origin) -> Vec<String> {
        let module = name.get_module();
        if module == "typing" {
            let is_only_typing = ONLY_IN_TYPING.contains(&name.get_path())
                || name.get_path().starts_with("Supports");
            let mut modules = vec!["collections.abc", "typing"];
            modules.retain(|candidate| *candidate == "typing" || !is_only_typing);
            if self.style.imports_abcs_from_typing {
                modules.reverse();
            }
            return modules.into_iter().map(str::to_owned).collect();
        }
        let packages = module.match_indices('.').map(|(dot, _)| &module[..dot]);
        if origin == Origin::Project {
            return [module].into_iter().chain(packages).map(str::to_owned).collect();
        }
        if module.starts_with("numpy.") && matches!(name.get_path(), "ArrayLike" | "NDArray") {
            return vec!["numpy.typing".to_owned()];
        }
        // Third-party classes are imported from the shortest public module that re-exports them.
        let public = packages
            .chain([module])
            .map(|candidate| candidate.trim_start_matches('_').replace("weakrefset", "weakref"));
        public.filter(|candidate| !candidate.contains("._") && candidate != "typeshed").collect()
    }
}
