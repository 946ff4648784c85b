//! Replaces function bodies with a placeholder. Lines keep their numbers.

use super::summary::{Function, ModuleSummary};

/// The bodies to strip from one file. Annotations do not change the order of its functions.
pub struct StrippedBodies {
    /// For each function of the summary.
    is_stripped: Vec<bool>,
    keeps_imports: bool,
}

impl StrippedBodies {
    /// `functions` are those of `text`, each with whether its body has to be checked.
    pub fn new<'a>(
        text: &str,
        functions: impl Iterator<Item = (&'a Function<'a>, bool)>,
        keeps_imports: bool,
    ) -> Self {
        let is_stripped = functions.map(|(function, needs_check)| {
            !(needs_check
                || function.assigns_attribute
                || function.assigns_global
                || function.has_significant_body
                || text[function.body.clone()].contains("# mypy:"))
        });
        Self { is_stripped: is_stripped.collect(), keeps_imports }
    }

    /// `summary` is that of `text`, which is the file with or without annotations.
    pub fn strip_text(&self, text: &str, summary: &ModuleSummary) -> String {
        let functions = summary.definitions.iter().flat_map(|definition| &definition.functions);
        let functions = functions.zip(&self.is_stripped).filter(|entry| *entry.1);
        let mut functions = Vec::from_iter(functions.map(|(function, _)| function));
        functions.sort_by_key(|function| function.body.start);
        let (mut stripped, mut offset) = (String::new(), 0);
        for Function { body, import_statements, .. } in functions {
            let imports = import_statements.iter().filter(|_| self.keeps_imports);
            let imports = String::from_iter(imports.flat_map(|range| [&text[range.clone()], ";"]));
            let count_lines = |code: &str| code.matches('\n').count();
            let padding = "\n".repeat(count_lines(&text[body.clone()]) - count_lines(&imports));
            // It needs no `return`, and unlike `...` it does not make a method abstract.
            stripped.extend([&text[offset..body.start], &imports, "assert(", &padding, "False)"]);
            offset = body.end;
        }
        stripped + &text[offset..]
    }
}
