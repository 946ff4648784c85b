//! Converts typed code to the untyped code that its authors might have written.
//!
//! Code that would leak an annotation is removed too: imports that only annotations used, casts,
//! overloads and, for most projects, the types in docstrings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};

use hintsmith_python::syntax::{ATTRS_DECORATORS, Field, Kind, ModuleIndex, Node, find_scope};
use hintsmith_python::text::{Edit, Edits};

/// The first capture group of each pattern is a type in a docstring.
static DOCUMENTED_TYPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"(?m)^[ \t]*(:(?:type|rtype|vartype)\b[^\n"']*)$"#,
        r#":param ([^:\n"']+ )\w+:"#,
        r#"(?m)^[ \t]+\*{0,2}\w+( ?\([^\n"']*?\)):"#,
        r#"(?m)^[ \t]+\w+( : [^\n"']+)$"#,
        r#"(?:Returns|Yields)(?::|\n[ \t]*-+)\n[ \t]*([\w.]+(?:\[[^\n"']*\])?(?:: |(?m:$)))"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

#[derive(Clone, Copy, Debug)]
pub struct StripOptions {
    /// The fraction of functions that stay annotated.
    pub keep_fraction: f32,
    pub keeps_docstring_types: bool,
}

/// `files` are the modules of a whole project, by path.
pub fn strip_annotations(
    files: &BTreeMap<&str, &ModuleIndex>,
    options: StripOptions,
) -> BTreeMap<String, String> {
    let field_classes = find_field_classes(files);
    let imports = files.values().flat_map(|module_index| &module_index.imports);
    let exported: FxHashSet<(&str, &str)> = imports
        .filter_map(|import| Some((import.module.rsplit('.').next()?, import.symbol?)))
        .collect();
    let stripped = files.iter().map(|(&path, module_index)| {
        let text = apply_removals(
            module_index,
            find_annotation_removals(path, module_index, &field_classes, options),
        );
        let module = path
            .trim_end_matches(".py")
            .trim_end_matches("/__init__")
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let stripped_module = ModuleIndex::new(&text);
        let (used_before, used_after) =
            (collect_used_names(module_index), collect_used_names(&stripped_module));
        let leaks_label = |name: &str| {
            used_before.contains(name)
                && !used_after.contains(name)
                && !exported.contains(&(module, name))
        };
        (
            path.to_owned(),
            apply_removals(&stripped_module, find_import_removals(&stripped_module, leaks_label)),
        )
    });
    stripped.collect()
}

type Removal = (Range<usize>, String);

fn apply_removals(module_index: &ModuleIndex, mut removals: Vec<Removal>) -> String {
    removals.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let mut previous_end = 0;
    let outermost = removals.into_iter().filter(|(range, _)| {
        range.start >= previous_end
            && range.start <= range.end
            && std::mem::replace(&mut previous_end, range.end) <= range.end
    });
    let edits = outermost.map(|(range, text)| Edit { range, text, slots: Vec::new() });
    Edits::new(edits.collect())
        .apply_to_range(module_index.tree.text, 0..module_index.tree.text.len())
}

fn get_base_names(class: Node<'_>) -> impl Iterator<Item = &str> {
    class.get_bases().map(Node::get_last_name)
}

/// The classes whose annotations declare fields, which the program needs in order to run.
fn find_field_classes<'a>(files: &BTreeMap<&str, &'a ModuleIndex>) -> FxHashSet<&'a str> {
    let classes = files
        .values()
        .flat_map(|module_index| {
            module_index.classes.iter().map(|class| (class.name, module_index.get_node(class.node)))
        })
        .collect_vec();
    let mut names =
        FxHashSet::from_iter(["NamedTuple", "TypedDict", "BaseModel", "BaseSettings", "Struct"]);
    while let Some((name, _)) = classes.iter().find(|(name, node)| {
        !names.contains(name) && get_base_names(*node).any(|base| names.contains(base))
    }) {
        names.insert(name);
    }
    names
}

fn find_annotation_removals(
    path: &str,
    module_index: &ModuleIndex,
    field_classes: &FxHashSet<&str>,
    options: StripOptions,
) -> Vec<Removal> {
    let text = module_index.tree.text;
    let is_kept = |node: Node| match module_index.get_function_index(node) {
        Some(index) => {
            let hash = Sha256::digest(format!("{path} {}", module_index.functions[index].path))[0];
            f32::from(hash) < options.keep_fraction * 256.0 || node.has_decorator(&["register"])
        }
        None => {
            node.kind() == Kind::ClassDefinition
                && get_base_names(node).any(|base| base == "Protocol")
        }
    };
    let find_delimiter = |node: Node, delimiter: char| {
        text[node.end()..].find(delimiter).map_or(node.end(), |distance| node.end() + distance)
    };
    let build_deletion = |range: Range<usize>| (range, String::new());
    let mut removals = Vec::new();
    for node in module_index
        .tree
        .root()
        .walk_descendants(|node| !is_kept(node))
        .filter(|&node| !is_kept(node))
    {
        let (first, annotation) = (node.get_first_child().unwrap_or(node), node.field(Field::Type));
        match (node.kind(), annotation) {
            (Kind::FunctionDefinition, _) if node.has_decorator(&["overload"]) => {
                removals.push((node.parent().range(), "pass".into()))
            }
            (Kind::FunctionDefinition, _) => {
                removals.extend(
                    node.field(Field::Parameters).zip(node.field(Field::ReturnType)).map(
                        |(list, result)| build_deletion(list.end()..find_delimiter(result, ':')),
                    ),
                );
            }
            (Kind::TypedParameter, _) => removals.push(build_deletion(first.end()..node.end())),
            (Kind::TypedDefaultParameter, Some(annotation)) => {
                removals.push(build_deletion(first.end()..find_delimiter(annotation, '=')))
            }
            (Kind::Assignment, Some(annotation)) => {
                let owner = find_scope(node);
                let is_field = module_index
                    .get_class_index(owner)
                    .is_some_and(|class| field_classes.contains(module_index.classes[class].name))
                    || (owner.kind() == Kind::ClassDefinition
                        && (owner.has_decorator(&["dataclass"])
                            || owner.has_decorator(ATTRS_DECORATORS)));
                match node.field(Field::Right) {
                    _ if is_field || annotation.get_last_name() == "TypeAlias" => {}
                    Some(_) => {
                        removals.push((first.end()..find_delimiter(annotation, '='), " ".into()))
                    }
                    None => removals.push((node.range(), "pass".into())),
                }
            }
            (Kind::Call, _) if matches!(first.text(), "cast" | "t.cast" | "typing.cast") => {
                if let Some((target_type, value)) = node.get_arguments().collect_tuple() {
                    removals.push((node.start()..find_delimiter(target_type, ',') + 1, "(".into()));
                    let has_comma = text[value.end()..node.end()].contains(',');
                    removals.extend(has_comma.then(|| {
                        build_deletion(find_delimiter(value, ',')..find_delimiter(value, ',') + 1)
                    }));
                }
            }
            (Kind::String, _)
                if !options.keeps_docstring_types
                    && node.parent().kind() == Kind::ExpressionStatement =>
            {
                let types = DOCUMENTED_TYPES
                    .iter()
                    .flat_map(|pattern| pattern.captures_iter(node.text()))
                    .filter_map(|captures| captures.get(1));
                removals.extend(types.map(|group| {
                    build_deletion(node.start() + group.start()..node.start() + group.end())
                }));
            }
            _ => {}
        }
    }
    removals
}

/// Every name that is read, with those in short strings, which may be types or `__all__` entries.
fn collect_used_names<'a>(module_index: &'a ModuleIndex) -> FxHashSet<&'a str> {
    let nodes = module_index.tree.root().walk_descendants(|node| !node.is_import());
    let relevant = nodes.filter(|node| match node.kind() {
        Kind::Identifier => module_index.scopes.get_symbol(*node).is_some(),
        Kind::String => {
            node.parent().kind() != Kind::ExpressionStatement
                && node.parent().kind() != Kind::ArgumentList
                && node.text().len() < 120
        }
        _ => false,
    });
    relevant
        .flat_map(|node| {
            node.text().split(|character: char| !character.is_alphanumeric() && character != '_')
        })
        .collect()
}

fn find_import_removals(
    module_index: &ModuleIndex,
    leaks_label: impl Fn(&str) -> bool,
) -> Vec<Removal> {
    let statements = module_index.imports.iter().chunk_by(|import| import.statement);
    let removals = statements.into_iter().filter_map(|(statement, imports)| {
        let statement = module_index.get_node(statement);
        let items = statement.fields(Field::Name).zip(imports).collect_vec();
        let kept = items
            .iter()
            .filter(|(_, import)| !leaks_label(module_index.get_node(import.binding).text()))
            .map(|(item, _)| item.text())
            .collect_vec();
        let text = match statement.field(Field::ModuleName) {
            _ if kept.is_empty() => "pass".to_owned(),
            Some(module) => format!("from {} import {}", module.text(), kept.join(", ")),
            None => format!("import {}", kept.join(", ")),
        };
        (kept.len() < items.len()).then(|| (statement.range(), text))
    });
    removals.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_annotations_and_code_that_leaks_them() {
        let typed = ModuleIndex::new(concat!(
            "from pathlib import Path, PurePath\nfrom typing import NamedTuple, cast\n",
            "class Point(NamedTuple):\n    x: int\n",
            "def size(path: PurePath, unit: str = 'kB') -> int:\n",
            "    '''Measures.\n\n    :param PurePath path: the file\n    '''\n",
            "    total: int = cast(int, Path(path).stat())\n    return total\n",
        ));
        let stripped = strip_annotations(
            &[("a.py", &typed)].into(),
            StripOptions { keep_fraction: 0.0, keeps_docstring_types: false },
        );
        let expected = concat!(
            "from pathlib import Path\nfrom typing import NamedTuple\n",
            "class Point(NamedTuple):\n    x: int\n",
            "def size(path, unit= 'kB'):\n",
            "    '''Measures.\n\n    :param path: the file\n    '''\n",
            "    total = ( Path(path).stat())\n    return total\n",
        );
        assert_eq!(stripped["a.py"], expected);
    }
}
