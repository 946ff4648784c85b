//! The stub of a module that other stubs import, but whose interface is not known.

use itertools::Itertools;

use super::StubHeader;
use super::variables::IMPLICIT_ATTRIBUTES;
use hintsmith_python::syntax::ModuleIndex;

/// Gives every name the type `Incomplete`. `module` is the index of the file `source`, if readable.
pub fn generate_placeholder(source: &str, module: Option<&ModuleIndex>) -> String {
    // `import *` does not consult `__getattr__`, so the public definitions are listed.
    let names = module.into_iter().flat_map(|module| {
        let functions = module.functions.iter().map(|function| function.path.as_str());
        let classes = module.classes.iter().map(|class| class.path.as_str());
        functions.chain(classes).chain(module.variables.keys().copied())
    });
    let is_public = |name: &str| !name.starts_with('_') || name.ends_with("__");
    let names = names.filter(|name| {
        is_public(name)
            && !name.contains('.')
            && !IMPLICIT_ATTRIBUTES.contains(name)
            && !matches!(*name, "Incomplete" | "__getattr__")
    });
    let variables = names.sorted().dedup().map(|name| format!("{name}: Incomplete\n")).join("");
    let separator = if variables.is_empty() { "" } else { "\n" };
    let body = format!(
        "from _typeshed import Incomplete\n\n{variables}{separator}\
         def __getattr__(name: str) -> Incomplete: ...\n"
    );
    StubHeader::prepend_header(source, &body)
}
