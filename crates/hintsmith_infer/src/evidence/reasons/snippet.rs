//! Quotes code on one line. Long code loses whole tokens, and its brackets stay balanced.

use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::text::is_identifier_character;

const MAX_SNIPPET_BYTES: usize = 50;
/// In code that is too long, a longer string literal becomes `"..."`.
const MAX_STRING_BYTES: usize = 24;

struct Token<'a> {
    text: &'a str,
    /// The number of enclosing brackets. A bracket does not enclose itself.
    depth: usize,
    is_string: bool,
    follows_space: bool,
}

/// A CommonMark code span, whose fence is longer than any run of backticks in `code`.
pub fn format_code(code: &str) -> String {
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{code}{padding}{fence}")
}

/// A code span for `node`, or for the header of a compound statement.
pub fn quote_node(node: Node) -> String {
    let tokens = split_tokens(node);
    let attempts = [(usize::MAX, usize::MAX)].into_iter();
    let mut snippets = attempts
        .chain([usize::MAX, 2, 1, 0].map(|max_depth| (max_depth, MAX_STRING_BYTES)))
        .map(|(max_depth, max_string_bytes)| join_tokens(&tokens, max_depth, max_string_bytes));
    let snippet = snippets.find(|snippet| snippet.len() <= MAX_SNIPPET_BYTES);
    format_code(&snippet.unwrap_or_else(|| truncate_tokens(&tokens)))
}

fn split_tokens(node: Node<'_>) -> Vec<Token<'_>> {
    let body = node.field(Field::Body).or(node.field(Field::Consequence));
    let body = body.filter(|body| body.kind() == Kind::Block);
    let text = &node.text()[..body.map_or(node.end(), Node::start) - node.start()];
    let mut strings = node.descendants().filter(|inner| inner.kind() == Kind::String).peekable();
    let (mut tokens, mut offset, mut depth, mut follows_space) = (Vec::new(), 0, 0usize, false);
    while let Some(first) = text[offset..].chars().next() {
        let (rest, start) = (&text[offset..], node.start() + offset);
        while strings.next_if(|string| string.start() < start).is_some() {}
        let string = strings.next_if(|string| string.start() == start);
        let length = match string {
            Some(string) => Some(string.text().len()),
            None if first == '#' => rest.find('\n'),
            None if is_identifier_character(first) => rest.find(|c| !is_identifier_character(c)),
            None => Some(first.len_utf8()),
        };
        let text = &rest[..length.unwrap_or(rest.len())];
        offset += text.len();
        if first.is_whitespace() || matches!(first, '#' | '\\') {
            follows_space = true;
            continue;
        }
        depth = depth.saturating_sub(")]}".contains(first).into());
        tokens.push(Token { text, depth, is_string: string.is_some(), follows_space });
        depth += usize::from("([{".contains(first));
        follows_space = false;
    }
    tokens.pop_if(|last| body.is_some() && last.text == ":");
    tokens
}

/// Replaces the contents of the brackets at `max_depth` with `...`.
fn join_tokens(tokens: &[Token], max_depth: usize, max_string_bytes: usize) -> String {
    let (mut snippet, mut previous_depth) = (String::new(), 0);
    for token in tokens {
        let (opens, closes) = (token.depth > previous_depth, token.depth < previous_depth);
        previous_depth = token.depth;
        if token.depth > max_depth {
            snippet += if opens && token.depth - 1 == max_depth { "..." } else { "" };
            continue;
        }
        // The trailing comma before a bracket on its own line.
        if closes && token.follows_space && snippet.ends_with(',') {
            snippet.pop();
        }
        if token.follows_space && !opens && !closes && token.text != "." {
            snippet.push(' ');
        }
        if token.is_string && (token.text.len() > max_string_bytes || token.text.contains('\n')) {
            let prefix = token.text.split(['"', '\'']).next().unwrap_or_default();
            snippet += &format!("{prefix}\"...\"");
        } else {
            snippet += token.text;
        }
    }
    snippet
}

/// Cuts outside all brackets, before a space or an attribute access.
fn truncate_tokens(tokens: &[Token]) -> String {
    let is_boundary = |&index: &usize| {
        let Token { text, depth, follows_space, .. } = tokens[index];
        let is_access = text == "." && !tokens[index - 1].text.starts_with(char::is_numeric);
        depth == 0 && !")]}".contains(text) && (follows_space || is_access)
    };
    let prefixes = (1..tokens.len())
        .filter(is_boundary)
        .map(|end| join_tokens(&tokens[..end], 0, MAX_STRING_BYTES) + " ...");
    let longest = prefixes.take_while(|prefix| prefix.len() <= MAX_SNIPPET_BYTES).last();
    longest.unwrap_or_else(|| join_tokens(tokens, 0, MAX_STRING_BYTES))
}

#[cfg(test)]
mod tests {
    use super::quote_node;
    use hintsmith_python::syntax::Tree;

    #[test]
    fn keeps_tokens_and_brackets_whole() {
        let name = "a_rather_long_identifier";
        for (code, expected) in [
            ("f('a  # b')".to_owned(), "`f('a  # b')`".to_owned()),
            ("[\n  1,  # one (\n  2,\n]".into(), "`[1, 2]`".into()),
            ("'a `b`'".into(), "`` 'a `b`' ``".into()),
            ("for x in y:  # z\n    pass".into(), "`for x in y`".into()),
            (format!("f(g({name}, {name}), 1)"), "`f(g(...), 1)`".into()),
            (format!("f'{{{name}}} ({{{name}}})'"), "`f\"...\"`".into()),
            (format!("{name} + {name} + 1"), format!("`{name} + ...`")),
        ] {
            let tree = Tree::parse(&code);
            assert_eq!(quote_node(tree.root().get_first_child().unwrap()), expected);
        }
    }
}
