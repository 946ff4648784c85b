//! Groups of a regular expression that may not take part in a match, and then give `None`.
//!
//! typeshed declares every group as `str | Any`, so the checker cannot tell.

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Ast, GroupKind, RepetitionKind, RepetitionRange};

use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node};

/// Whether `node` is `match.group(key)` or `match[key]` for an optional group of a literal pattern.
/// Any other access to the match, such as to `lastindex`, may show that the group took part.
pub(super) fn is_optional_group(module: &ModuleIndex, node: Node) -> bool {
    let find_optionality = || {
        let (subject, key) = match node.kind() {
            Kind::Subscript => (node.field(Field::Value)?, node.field(Field::Subscript)?),
            Kind::Call if node.get_last_name() == "group" && node.get_argument(1).is_none() => {
                (get_receiver(node)?, node.get_argument(0)?)
            }
            _ => return None,
        };
        let pattern = Parser::new().parse(&find_pattern(module, subject)?).ok()?;
        let key = key.get_string_content().or((key.kind() == Kind::Integer).then(|| key.text()))?;
        let is_other_access = |read: Node| {
            read != subject && matches!(read.parent().kind(), Kind::Attribute | Kind::Subscript)
        };
        Some(
            !module.iter_reads(subject).any(is_other_access)
                && has_optional_group(&pattern, key, false),
        )
    };
    find_optionality().unwrap_or_default()
}

fn get_receiver(call: Node<'_>) -> Option<Node<'_>> {
    call.field(Field::Function)?.field(Field::Object)
}

/// The literal pattern that produced the match object `subject`.
fn find_pattern(module: &ModuleIndex, subject: Node) -> Option<String> {
    let value = module.find_single_binding(subject).and_then(Node::get_assigned_value);
    let search = Some(value.unwrap_or(subject))
        .filter(|call| matches!(call.get_last_name(), "match" | "search" | "fullmatch"))?;
    let compiled = module.find_single_binding(get_receiver(search)?);
    let call = compiled.and_then(Node::get_assigned_value).unwrap_or(search);
    // The comments of a verbose pattern may contain parentheses.
    let is_verbose = call.descendants().any(|flag| matches!(flag.text(), "re.X" | "re.VERBOSE"));
    let literal = call.get_argument(0).filter(|_| !is_verbose)?;
    let (prefix, _) = literal.text().split_once(['"', '\''])?;
    let content = literal.get_string_content().filter(|_| !prefix.contains(['f', 'F']))?;
    let is_raw = prefix.contains(['r', 'R']);
    (get_receiver(call)?.text() == "re")
        .then(|| if is_raw { content.to_owned() } else { content.replace(r"\\", r"\") })
}

/// `key` is a group's index or name. `is_optional` says whether a match may skip `pattern`.
fn has_optional_group(pattern: &Ast, key: &str, is_optional: bool) -> bool {
    use RepetitionRange::{AtLeast, Bounded, Exactly};
    match pattern {
        Ast::Group(group) => {
            let is_named =
                matches!(&group.kind, GroupKind::CaptureName { name, .. } if name.name == key);
            if is_named || group.capture_index().is_some_and(|index| key.parse() == Ok(index)) {
                is_optional
            } else {
                has_optional_group(&group.ast, key, is_optional)
            }
        }
        Ast::Repetition(repetition) => {
            let may_be_empty = matches!(
                repetition.op.kind,
                RepetitionKind::ZeroOrOne
                    | RepetitionKind::ZeroOrMore
                    | RepetitionKind::Range(Exactly(0) | AtLeast(0) | Bounded(0, _))
            );
            has_optional_group(&repetition.ast, key, is_optional || may_be_empty)
        }
        Ast::Alternation(choice) => {
            choice.asts.iter().any(|ast| has_optional_group(ast, key, true))
        }
        Ast::Concat(parts) => {
            parts.asts.iter().any(|ast| has_optional_group(ast, key, is_optional))
        }
        _ => false,
    }
}
