//! Markdown syntax, with untrusted text escaped.

use crate::git::escape_control_characters;
use hintsmith_python::static_regex;

/// GitHub detects mentions, references and links even after a backslash, but not in code spans,
/// so every word that is not plain text becomes a code span.
pub(super) fn escape_prose(text: &str) -> String {
    let text = escape_control_characters(text);
    let (mut words, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let (word, tail) = rest.split_at(find_word_end(rest));
        words.push(escape_word(word));
        rest = tail.trim_start();
    }
    words.join(" ")
}

/// The offset of the first whitespace outside a code span.
fn find_word_end(text: &str) -> usize {
    let mut rest = text;
    while let Some(offset) = rest.find(|c: char| c == '`' || c.is_whitespace()) {
        rest = &rest[offset..];
        if !rest.starts_with('`') {
            return text.len() - rest.len();
        }
        rest = split_code_span(rest).map_or(rest.trim_start_matches('`'), |(_, tail)| tail);
    }
    text.len()
}

/// The content of the code span that `text` starts with, and the text after it.
fn split_code_span(text: &str) -> Option<(&str, &str)> {
    static_regex! { FENCE = "`+"; }
    let mut fences = FENCE.find_iter(text);
    let opening = fences.next().filter(|fence| fence.start() == 0)?;
    let closing = fences.find(|fence| fence.len() == opening.len())?;
    Some((&text[opening.end()..closing.start()], &text[closing.end()..]))
}

fn escape_word(word: &str) -> String {
    static_regex! { PLAIN = r"^\(?(?:\pL+(?:['-]\pL+)*|\d+%?)\)?$"; }
    let trimmed = word.trim_end_matches([',', '.', ';', ':']);
    if trimmed.is_empty() || PLAIN.is_match(trimmed) {
        return word.to_owned();
    }
    let (prefix, span) = word.split_at(usize::from(word.starts_with('(')));
    match split_code_span(span) {
        Some((code, suffix)) if suffix.chars().all(|c| "),.;:".contains(c)) => {
            let unpadded = code.strip_prefix(' ').and_then(|code| code.strip_suffix(' '));
            let code = unpadded.filter(|code| !code.is_empty()).unwrap_or(code);
            format!("{prefix}{}{suffix}", format_code(code))
        }
        _ => format_code(trimmed) + &word[trimmed.len()..],
    }
}

pub fn format_code(text: &str) -> String {
    let ticks = "`".repeat(measure_longest_backtick_run(text) + 1);
    let padding = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{padding}{}{padding}{ticks}", escape_control_characters(text))
}

/// A fenced block of `lines`, the last of which has no line end.
pub(crate) fn format_code_block(tag: &str, lines: &str) -> String {
    let fence = "`".repeat(measure_longest_backtick_run(lines).max(2) + 1);
    format!("{fence}{tag}\n{lines}\n{fence}")
}

pub fn format_details(title: &str, content: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{content}\n\n</details>")
}

/// `label` is Markdown. GitHub would expand a bare permalink into a code snippet.
pub(super) fn format_link(label: &str, url: &str) -> String {
    format!("[{label}]({url})")
}

/// As many items as fit in `max_bytes`, and a count of the others.
pub(crate) fn format_list(mut items: impl Iterator<Item = String>, max_bytes: usize) -> String {
    let mut lines = Vec::new();
    let mut used_bytes = 0;
    while let Some(item) = items.next() {
        used_bytes += item.len() + "- \n".len();
        if used_bytes > max_bytes {
            lines.push(format!("- and {} more", 1 + items.count()));
            break;
        }
        lines.push(format!("- {item}"));
    }
    lines.join("\n")
}

fn measure_longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_words_and_code_spans_are_unchanged() {
        let text = "returns `a + b` (an int) at shop/cart.py:12, 2 times.";
        assert_eq!(escape_prose(text), "returns `a + b` (an int) at `shop/cart.py:12`, 2 times.");
    }

    #[test]
    fn a_code_span_ends_at_a_fence_of_the_same_length() {
        let text = "returns `` \"a` @b\" ``, (`x y`).";
        assert_eq!(escape_prose(text), text);
        assert_eq!(escape_prose("``a` @b"), "``` ``a` ``` `@b`");
    }

    #[test]
    fn markup_becomes_code() {
        assert_eq!(
            escape_prose("@team #1 GH-2 <b> [a](b) :x: a`b\n# c"),
            r"`@team` `#1` `GH-2` `<b>` `[a](b)` `:x`: `` a`b\n# `` c"
        );
    }

    #[test]
    fn a_fence_is_longer_than_any_backtick_run_in_its_content() {
        assert_eq!(format_code_block("suggestion", "x = '```'"), "````suggestion\nx = '```'\n````");
    }
}
