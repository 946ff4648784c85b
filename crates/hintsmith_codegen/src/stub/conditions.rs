//! Evaluates `if` conditions as a type checker does.

use itertools::Itertools;

use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node};

/// The recursion limit for resolving names such as `PY3` to their values.
const MAX_DEPTH: usize = 8;

/// The values of `sys.platform` that flake8-pyi accepts.
pub const PLATFORMS: &[&str] = &["linux", "win32", "cygwin", "darwin"];

static_regex! {
    STATIC_CONDITION = {
        let version = r"sys\.version_info(\[:2\])? ?([<>]=?) ?\(\d+(, ?\d+|,)\)|sys\.version_info\[0\] ?([<>=!]=|[<>]) ?\d+|sys\.version_info\[:2\] ?[=!]= ?\(\d+, ?\d+\)";
        let platform = r#"sys\.platform ?[=!]= ?"\w+"|sys\.platform\.startswith\("\w+"\)"#;
        format!("^({version}|{platform})$")
    };
}

pub enum ConditionValue {
    Always,
    Never,
    /// Depends only on the Python version and the platform. Holds the condition's stub text.
    Static(String),
    Unknown,
}

pub fn evaluate_condition(module: &ModuleIndex, condition: Node) -> ConditionValue {
    let operand =
        condition.field(Field::Argument).filter(|_| condition.kind() == Kind::NotOperator);
    match normalize_text(condition).as_str() {
        "False" | "0" | "__name__ == \"__main__\"" | "\"__main__\" == __name__" => {
            ConditionValue::Never
        }
        _ if condition.get_last_name() == "TYPE_CHECKING" => ConditionValue::Always,
        _ if operand.is_some_and(|operand| operand.get_last_name() == "TYPE_CHECKING") => {
            ConditionValue::Never
        }
        _ => render_condition(module, condition, false, MAX_DEPTH)
            .map_or(ConditionValue::Unknown, ConditionValue::Static),
    }
}

fn normalize_text(node: Node) -> String {
    node.text().split_whitespace().join(" ").replace('\'', "\"")
}

/// Renders `node` with each `not` applied to the comparisons below it, as flake8-pyi requires.
fn render_condition(
    module: &ModuleIndex,
    node: Node,
    is_negated: bool,
    depth: usize,
) -> Option<String> {
    let render_operand = |name: Field, operator: &str| {
        let text = render_condition(module, node.field(name)?, is_negated, depth.checked_sub(1)?)?;
        let other_operator = if operator == "and" { " or " } else { " and " };
        Some(if text.contains(other_operator) { format!("({text})") } else { text })
    };
    let render_windows_test = |is_windows: bool| {
        format!("sys.platform {} \"win32\"", if is_windows != is_negated { "==" } else { "!=" })
    };
    match (node.kind(), normalize_text(node).as_str()) {
        (Kind::NotOperator, _) => render_condition(
            module,
            node.field(Field::Argument)?,
            !is_negated,
            depth.checked_sub(1)?,
        ),
        (Kind::BooleanOperator, _) => {
            let operator = if (node.get_operator() == "and") != is_negated { "and" } else { "or" };
            let (left, right) =
                (render_operand(Field::Left, operator)?, render_operand(Field::Right, operator)?);
            Some(format!("{left} {operator} {right}"))
        }
        (Kind::Identifier, _) => {
            let value = module.find_single_binding(node)?.get_assigned_value()?;
            render_condition(module, value, is_negated, depth.checked_sub(1)?)
        }
        (_, "os.name == \"nt\"" | "platform.system() == \"Windows\"" | "os.name != \"posix\"") => {
            Some(render_windows_test(true))
        }
        (_, "os.name != \"nt\"" | "platform.system() != \"Windows\"" | "os.name == \"posix\"") => {
            Some(render_windows_test(false))
        }
        (_, text) if !STATIC_CONDITION.is_match(text) => None,
        (Kind::Call, text) => {
            let prefix = node.get_argument(0)?.get_string_content()?;
            let mut platforms = PLATFORMS.iter().filter(|platform| platform.starts_with(prefix));
            Some(match (platforms.next(), is_negated) {
                (Some(platform), false) => format!("sys.platform == {platform:?}"),
                (Some(platform), true) => format!("sys.platform != {platform:?}"),
                (None, false) => text.to_owned(),
                (None, true) => format!("not {text}"),
            })
        }
        _ => render_comparison(node, is_negated),
    }
}

/// Compares a version tuple only with `<` and `>=`.
fn render_comparison(node: Node, is_negated: bool) -> Option<String> {
    let (mut left, right) = (node.get_first_child()?.text(), node.children().last()?);
    let (mut operator, mut value) = (node.get_operator(), normalize_text(right));
    if is_negated {
        let opposites = [("<", ">="), (">", "<="), ("==", "!=")];
        let mut pairs = opposites.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        operator = pairs.find(|pair| pair.0 == operator)?.1;
    }
    if right.kind() == Kind::Tuple && !matches!(operator, "==" | "!=") {
        let numbers = right.children().map(|number| number.text().parse::<u16>().ok());
        // The whole `version_info` is longer than the tuple, and so is never equal to it.
        let increment = u32::from(matches!(operator, ">" | "<=") && left.ends_with(']'));
        if let [major, minor] = numbers.collect::<Option<Vec<_>>>()?[..] {
            value = format!("({major}, {})", u32::from(minor) + increment);
        }
        (left, operator) = ("sys.version_info", if operator.starts_with('<') { "<" } else { ">=" });
    }
    Some(format!("{left} {operator} {value}"))
}
