//! Removes ty's internal notation from the types that a diagnostic message quotes.

use itertools::Itertools;

use hintsmith_python::text::is_identifier_character;

/// Only the code between backticks changes.
pub fn remove_internal_notation(message: &str) -> String {
    let parts = message.split('`').enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { clean_type(part) } else { part.into() }).join("`")
}

fn clean_type(text: &str) -> String {
    let (mut cleaned, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let is_after_name = cleaned.ends_with(is_identifier_character);
        if let Some(negated) = rest.strip_prefix(" & ~") {
            rest = skip_term(negated);
        } else if first == '@' && is_after_name {
            // The scope of a type variable, as in `Self@copy`.
            rest = rest[1..].trim_start_matches(is_identifier_character);
        } else if rest.starts_with("@Todo") {
            cleaned += "Any";
            rest = skip_term(&rest[1..]);
        } else {
            let length = rest.find(|character| !is_identifier_character(character));
            let (token, tail) = rest.split_at(length.unwrap_or(rest.len()).max(first.len_utf8()));
            cleaned += if matches!(token, "Unknown" | "Divergent") { "Any" } else { token };
            rest = tail;
        }
    }
    cleaned
}

/// The text after a name and its bracketed arguments.
fn skip_term(text: &str) -> &str {
    let rest = text.trim_start_matches(is_identifier_character);
    let mut depth = 0;
    let end = rest.find(|character| {
        let is_outside = depth == 0 && !matches!(character, '(' | '[');
        if !is_outside {
            depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        }
        is_outside
    });
    &rest[end.unwrap_or(rest.len())..]
}

#[cfg(test)]
mod tests {
    use super::remove_internal_notation;

    #[test]
    fn rewrites_only_quoted_types() {
        for (message, expected) in [
            ("Unknown name: `Unknown | None`", "Unknown name: `Any | None`"),
            ("found `list[@Todo(a (b))]`", "found `list[Any]`"),
            ("`Self@copy` or `UnknownHost`", "`Self` or `UnknownHost`"),
            ("`list[str & ~AlwaysFalsy & ~Literal[1]]`", "`list[str]`"),
        ] {
            assert_eq!(remove_internal_notation(message), expected);
        }
    }
}
