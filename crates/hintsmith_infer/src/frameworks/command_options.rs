//! Reads the calls that declare options.

use hintsmith_python::syntax::Node;

/// The parameter or attribute name that receives an option's value.
pub(super) fn get_destination_name(call: Node) -> Option<String> {
    let names: Vec<&str> = call.get_arguments().filter_map(Node::get_string_content).collect();
    let explicit = call.get_keyword_argument("dest").and_then(Node::get_string_content);
    let positional = names.iter().find(|name| !name.starts_with('-'));
    let name = explicit.or(positional
        .or(names.iter().find(|name| name.starts_with("--")))
        .or(names.first())
        .copied())?;
    Some(name.split('/').next()?.trim().trim_start_matches('-').replace('-', "_").to_lowercase())
}

pub(super) fn has_keyword_value(call: Node, keyword: &str, text: &str) -> bool {
    call.get_keyword_argument(keyword)
        .is_some_and(|value| value.get_string_content().unwrap_or(value.text()) == text)
}
