//! Resolves the text of an answer to a type.

use itertools::Itertools;

use crate::questions::format_candidate;
use hintsmith_checker::{ResolvedSymbol, Snapshot};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Inference;
use hintsmith_python::types::{ClassLookup, NameLookup, QualifiedName, Type, parse_annotation};

/// The modules whose names need no qualifier, unless the file or the project defines them.
const IMPLICIT_MODULES: [&str; 3] = ["typing", "collections.abc", "collections"];

/// One type for each of `slots`. A name that only one slot's file knows is valid for all.
pub fn resolve_answer(
    inference: &Inference,
    slots: &[SlotId],
    text: &str,
) -> Result<Vec<Type>, String> {
    let (text, snapshot) = (text.trim(), &inference.overlay.checker.take_snapshot());
    let rankings = slots.iter().filter_map(|slot| inference.rankings.get(slot));
    let candidates = &rankings.flatten().map(|scored| &scored.ty).unique().collect_vec();
    // A question shows its candidates with unqualified names.
    let mut shown = candidates.iter().flat_map(|&ty| [ty.clone(), ty.strip_optional()]);
    let candidate = shown.find(|ty| format_candidate(ty) == text);
    let results = slots.iter().map(|&slot| {
        parse_annotation(text, &AnswerLookup { inference, snapshot, slot, candidates })
    });
    let results = results.collect_vec();
    let fallback = match results.iter().find_or_first(|result| result.is_ok()) {
        Some(Ok(ty)) => ty.clone(),
        Some(Err(reason)) => candidate.ok_or(reason)?.replace_unknown_with_any(),
        None => return Ok(Vec::new()),
    };
    Ok(results.into_iter().map(|result| result.unwrap_or_else(|_| fallback.clone())).collect())
}

/// Annotation text that resolves to `ty` in any file.
pub fn format_qualified(ty: &Type) -> String {
    let join_types = |types: &[Type], separator| types.iter().map(format_qualified).join(separator);
    match ty {
        Type::Class(name, arguments) => {
            let module = Some(name.get_module()).filter(|&module| module != "builtins");
            let head = module.into_iter().chain([name.get_path()]).join(".");
            match arguments.is_empty() {
                true => head,
                false => format!("{head}[{}]", join_types(arguments, ", ")),
            }
        }
        Type::Parameters(types) => format!("[{}]", join_types(types, ", ")),
        Type::Union(members) => join_types(members, " | "),
        _ => ty.to_string(),
    }
}

struct AnswerLookup<'a> {
    inference: &'a Inference<'a>,
    snapshot: &'a Snapshot<'a>,
    slot: SlotId,
    candidates: &'a [&'a Type],
}

impl AnswerLookup<'_> {
    fn lookup_type(&self, module: &str, name: &str) -> Option<Type> {
        match self.snapshot.lookup_symbol(self.slot.file, module, name)? {
            ResolvedSymbol::Class(class) => Some(self.snapshot.instantiate_class(&class)),
            ResolvedSymbol::Alias(_, Type::Variable(_)) => {
                let module = &self.inference.graph.modules.project[self.slot.file].module;
                Some(Type::Variable(QualifiedName::new(module, name)))
            }
            // A generic alias without its arguments.
            ResolvedSymbol::Alias(_, ty) => Some(ty.map_types(&|part| match part {
                Type::Variable(_) => Type::Unknown,
                _ => part,
            })),
            _ => None,
        }
    }

    /// `name` in the module that `qualifier` is bound to in the slot's file, or else spells.
    fn lookup_qualified(&self, qualifier: &str, name: &str) -> Option<Type> {
        let imports = self.inference.graph.modules[self.slot.file].imports.iter();
        let imported = imports.filter_map(|import| {
            let rest = qualifier.strip_prefix(import.local_name)?;
            (rest.is_empty() || rest.starts_with('.')).then(|| import.get_imported_path() + rest)
        });
        imported.chain([qualifier.to_owned()]).find_map(|module| self.lookup_type(&module, name))
    }

    fn find_candidate_class(&self, name: &str) -> Option<Type> {
        let mut pending = self.candidates.to_vec();
        let mut classes = Vec::new();
        while let Some(ty) = pending.pop() {
            for member in ty.get_members() {
                classes.extend(member.get_name().filter(|class| class.get_last_name() == name));
                pending.extend(member.get_arguments());
            }
        }
        Some(self.snapshot.instantiate_class(classes.into_iter().all_equal_value().ok()?))
    }

    /// The only class of the project whose qualified name ends with `dotted`.
    fn find_project_class(&self, dotted: &str) -> Option<Type> {
        let modules = self.inference.graph.modules;
        let (project, suffix) = (modules.project, format!(".{dotted}"));
        let files = project.find_files_with_word(dotted.rsplit('.').next()?).into_iter();
        let files = files.filter(|&file| {
            (!project[file].is_test || project[self.slot.file].is_test)
                && self.snapshot.can_parse(file)
        });
        let classes = files.flat_map(|file| {
            let classes = modules[file].classes.iter();
            classes.map(move |class| modules.qualify_path(file, &class.path))
        });
        let mut matches = classes.filter(|class| {
            format!(".{}.{}", class.get_module(), class.get_path()).ends_with(&suffix)
        });
        Some(self.snapshot.instantiate_class(&matches.all_equal_value().ok()?))
    }
}

impl NameLookup for AnswerLookup<'_> {
    fn resolve_name(&self, dotted: &str) -> Option<Type> {
        if let Some((qualifier, name)) = dotted.rsplit_once('.') {
            return self
                .lookup_qualified(qualifier, name)
                .or_else(|| self.find_project_class(dotted));
        }
        let module = &self.inference.graph.modules.project[self.slot.file].module;
        let is_type_variable = matches!(dotted, "T" | "_T");
        (self.lookup_type(module, dotted))
            .or_else(|| is_type_variable.then(|| Type::Variable(QualifiedName::new("", "_T"))))
            .or_else(|| self.lookup_type("builtins", dotted))
            .or_else(|| self.find_candidate_class(dotted))
            .or_else(|| self.find_project_class(dotted))
            .or_else(|| IMPLICIT_MODULES.iter().find_map(|module| self.lookup_type(module, dotted)))
    }

    /// The user may name any literal.
    fn has_string(&self, _: &str) -> bool {
        true
    }
}
