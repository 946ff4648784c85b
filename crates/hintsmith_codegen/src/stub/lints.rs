//! flake8-pyi's rules for imports, conditions and assignments. A rule is suppressed where following
//! it would change the module's interface, as renaming a public type variable would.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::LineSource;
use super::conditions::PLATFORMS;
use super::expressions::{MAX_STRING_BYTES, is_path, is_simple};
use super::items::{Content, Item, Line};
use super::typing_names::{find_forbidding_rule, find_modern_name};
use crate::imports::NewImport;
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Field, Kind, Node, Tree};

static_regex! {
    OLDER_VERSION_TEST = r"^(el)?if sys\.version_info < \([\d, ]+\):$";
    LOWER_CASE_NAME = r"^_?[a-z]";
    TYPE_VARIABLE_NAME = r"^_.*[a-z]T\d?$";
    FINAL_LITERAL = r"^([\w.]+\.)?Final\[([\w.]+\.)?Literal\[[^,]*\]\]$";
}

pub fn apply_lint_rules(items: &mut [Item]) {
    let mut referenced = FxHashSet::default();
    collect_references(items, &mut referenced);
    Linter { referenced }.lint_items(items, false);
}

/// The names that a definition other than their own references.
fn collect_references(items: &[Item], referenced: &mut FxHashSet<String>) {
    for item in items {
        match item {
            Item::Branches(branches) => {
                branches.iter().for_each(|(_, items)| collect_references(items, referenced))
            }
            Item::Named { name, content, .. } => {
                if let Content::Lines(lines) | Content::Class(lines, _) = content {
                    let references = lines.iter().flat_map(|line| &line.references);
                    referenced.extend(references.filter(|other| *other != name).cloned());
                }
                if let Content::Class(_, members) = content {
                    collect_references(members, referenced);
                }
            }
        }
    }
}

struct Linter {
    referenced: FxHashSet<String>,
}

impl Linter {
    /// `is_in_enum` holds if flake8-pyi recognizes the class as an enum, by the names of its bases.
    fn lint_items(&self, items: &mut [Item], is_in_enum: bool) {
        for item in items {
            let (name, content) = match item {
                Item::Named { name, content, .. } => (name, content),
                Item::Branches(branches) => {
                    order_branches(branches);
                    for (condition, items) in branches {
                        condition.ignore_codes.extend(list_condition_codes(&condition.text));
                        self.lint_items(items, is_in_enum);
                    }
                    continue;
                }
            };
            let is_unused = name.starts_with('_') && !self.referenced.contains(name);
            match content {
                Content::Import(import) => {
                    if let Some(line) = modernize_import(import) {
                        *content = Content::Lines(vec![line]);
                    }
                }
                Content::Lines(lines) => {
                    lines.iter_mut().for_each(|line| lint_line(line, is_unused, is_in_enum))
                }
                Content::Class(lines, members) => {
                    lines.iter_mut().for_each(|line| lint_line(line, is_unused, false));
                    let header = lines.last().and_then(|line| line.text.split_once('('));
                    let mut bases =
                        header.into_iter().flat_map(|(_, bases)| bases.split([',', ')']));
                    let is_enum =
                        bases.any(|base| base.ends_with("Enum") || base.ends_with("Flag"));
                    self.lint_items(members, is_enum);
                }
            }
        }
    }
}

/// Imports the symbol from its current module. Returns a line if the import still violates a rule.
fn modernize_import(import: &mut NewImport) -> Option<Line> {
    let text = import.symbol.clone()?;
    let (symbol, alias) = text.split_once(" as ").unwrap_or((&text, &text));
    let module = import.module.clone();
    let code = match find_modern_name(&module, symbol) {
        ("collections.abc", "Set") if alias == "AbstractSet" && alias != text => {
            if symbol == "Set" { return None } else { "Y038" }
        }
        ("collections.abc", "Set") if alias == "AbstractSet" => {
            (import.module, import.symbol) =
                ("collections.abc".into(), Some("Set as AbstractSet".into()));
            return None;
        }
        ("collections.abc", "Set") => {
            if symbol == "Set" {
                "Y025"
            } else {
                "Y038"
            }
        }
        (modern_module, modern_symbol) if modern_symbol == symbol => {
            import.module = modern_module.to_owned();
            find_forbidding_rule(&module, symbol)?
        }
        (_, "str") => "Y039",
        _ => "Y022",
    };
    Some(Line {
        source: LineSource::Import(format!("from {module}")),
        text: format!("from {module} import {text}"),
        ignore_codes: vec![code],
        ..Line::default()
    })
}

/// Puts the branch for the newer Python first.
fn order_branches(branches: &mut Vec<(Line, Vec<Item>)>) {
    let index =
        branches.iter().position(|(condition, _)| OLDER_VERSION_TEST.is_match(&condition.text));
    let has_else = branches.last().is_some_and(|(condition, _)| condition.text == "else:");
    let Some(index) = index.filter(|_| has_else) else { return };
    let mut rest = branches.split_off(index + 1);
    let newer = match &mut rest[..] {
        [(_, items)] => std::mem::take(items),
        _ => {
            rest[0].0.text.replace_range(.."el".len(), "");
            vec![Item::Branches(rest)]
        }
    };
    let (condition, items) = &mut branches[index];
    condition.text = condition.text.replacen('<', ">=", 1);
    let older = std::mem::replace(items, newer);
    if !older.is_empty() {
        branches.push((Line { text: "else:".into(), ..Line::default() }, older));
    }
}

fn list_condition_codes(condition: &str) -> impl Iterator<Item = &'static str> {
    let is_complex = condition.contains(".startswith(")
        || (condition.contains(" and ") && condition.contains(" or "));
    let has_unknown_platform = (condition.split("= \"").skip(1))
        .any(|rest| !PLATFORMS.contains(&rest.split('"').next().unwrap_or_default()));
    [is_complex.then_some("Y002"), has_unknown_platform.then_some("Y008")].into_iter().flatten()
}

/// `is_unused` holds for a private definition that only other modules use.
fn lint_line(line: &mut Line, is_unused: bool, is_in_enum: bool) {
    let is_class = line.text.starts_with("class ");
    let is_function = line.text.starts_with("def ") || line.text.starts_with("async def ");
    let may_violate = line.text.contains(['"', '\''])
        || (!is_function && (line.text.contains('=') || line.text.contains("Final[")))
        || (is_class && is_unused);
    if !may_violate {
        return;
    }
    let text =
        format!("{}{}", line.text.trim_start_matches('@'), if is_class { " ..." } else { "" });
    let tree = Tree::parse(&text);
    let Some(statement) = tree.root().get_first_child() else { return };
    line.ignore_codes.extend(statement.descendants().filter_map(find_literal_code));
    let bases = statement.get_bases().filter(|_| is_unused);
    line.ignore_codes.extend(bases.filter_map(|base| match base.get_last_name() {
        "Protocol" => Some("Y046"),
        "TypedDict" => Some("Y049"),
        _ => None,
    }));
    let assignment = match statement.kind() {
        Kind::TypeAliasStatement => Some(statement),
        _ => statement.get_first_child().filter(|node| node.kind() == Kind::Assignment),
    };
    if let Some(assignment) = assignment {
        line.ignore_codes.extend(list_assignment_codes(assignment, is_unused, is_in_enum));
    }
}

/// The rule that a string or a number violates at its position.
fn find_literal_code(node: Node) -> Option<&'static str> {
    if matches!(node.kind(), Kind::Integer | Kind::Float) {
        return (!is_simple(node)).then_some("Y054");
    }
    let (content, mut is_allowed) = (node.get_string_content()?, false);
    for (inner, outer) in node.ancestors().tuple_windows() {
        if ["Literal", "Annotated", "TypedDict", "deprecated"].contains(&outer.get_last_name()) {
            return None;
        }
        is_allowed |= match outer.kind() {
            Kind::ArgumentList => {
                outer.get_first_child() == Some(inner) && inner.get_keyword().is_none()
            }
            Kind::Assignment => inner.kind() != Kind::Call || outer.field(Field::Type).is_some(),
            Kind::AugmentedAssignment | Kind::DefaultParameter | Kind::TypedDefaultParameter => {
                true
            }
            _ => false,
        };
    }
    if is_allowed { (content.len() > MAX_STRING_BYTES).then_some("Y053") } else { Some("Y020") }
}

fn list_assignment_codes(assignment: Node, is_unused: bool, is_in_enum: bool) -> Vec<&'static str> {
    let name = assignment.field(Field::Left).map_or("", Node::get_last_name);
    let (annotation, value) = (assignment.field(Field::Type), assignment.field(Field::Right));
    let is_alias = assignment.kind() == Kind::TypeAliasStatement
        || annotation.is_some_and(|annotation| annotation.text().ends_with("TypeAlias"));
    if is_alias {
        let rules = [
            (LOWER_CASE_NAME.is_match(name), "Y042"),
            (TYPE_VARIABLE_NAME.is_match(name), "Y043"),
            (is_unused, "Y047"),
        ];
        return rules.into_iter().filter_map(|(applies, code)| applies.then_some(code)).collect();
    }
    let code = match (annotation, value) {
        _ if matches!(name, "__all__" | "__slots__" | "__match_args__") => None,
        (Some(annotation), None) => FINAL_LITERAL.is_match(annotation.text()).then_some("Y064"),
        (Some(_), Some(value)) => (value.kind() == Kind::Call).then_some("Y015"),
        (None, Some(call)) if call.kind() == Kind::Call => match call.get_last_name() {
            "TypeVar" | "ParamSpec" | "TypeVarTuple" if !name.starts_with('_') => Some("Y001"),
            "TypeVar" | "ParamSpec" | "TypeVarTuple" => is_unused.then_some("Y018"),
            "TypedDict" => is_unused.then_some("Y049"),
            _ => None,
        },
        (None, Some(value)) if !is_in_enum && !is_path(value) => match value.kind() {
            Kind::Ellipsis => None,
            Kind::None => Some("Y026"),
            _ => Some("Y052"),
        },
        (None, _) => None,
    };
    Vec::from_iter(code)
}
