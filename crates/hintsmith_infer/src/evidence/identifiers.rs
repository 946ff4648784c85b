//! Splits identifiers into words, and compares words.

/// `parse_HTTPHeader2` gives `parse`, `http` and `header`.
pub fn split_identifier(identifier: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut letters = identifier.chars().peekable();
    let mut follows_lowercase = false;
    while let Some(letter) = letters.next() {
        let starts_word = letter.is_uppercase()
            && (follows_lowercase || letters.peek().is_some_and(|next| next.is_lowercase()));
        if (starts_word || !letter.is_alphabetic()) && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if letter.is_ascii_alphabetic() {
            word.push(letter.to_ascii_lowercase());
        } else if letter.is_alphabetic() {
            word.extend(letter.to_lowercase());
        }
        follows_lowercase = letter.is_lowercase();
    }
    words.extend((!word.is_empty()).then_some(word));
    words
}

/// The singular of `word`, if it has a plural suffix.
pub fn to_singular(word: &str) -> Option<String> {
    if let Some(stem) = word.strip_suffix("ies") {
        return Some(format!("{stem}y"));
    }
    let stem =
        word.strip_suffix('s').filter(|stem| stem.len() > 1 && !stem.ends_with(['s', 'u']))?;
    let es_stem = stem
        .strip_suffix('e')
        .filter(|stem| ["ss", "x", "ch", "sh"].iter().any(|end| stem.ends_with(end)));
    Some(es_stem.unwrap_or(stem).to_owned())
}

/// Whether `short` equals `long` or is a conventional abbreviation of it: `ctx`, `req`, `cfg`.
pub fn is_abbreviation(short: &str, long: &str) -> bool {
    let mut letters = long.chars();
    short == long
        || (short.len() >= 3
            && short.len() <= 6
            && short.chars().next() == long.chars().next()
            && short.chars().all(|letter| letters.any(|other| other == letter))
            && (long.starts_with(short)
                || !short[short.ceil_char_boundary(1)..].contains(['a', 'e', 'i', 'o', 'u'])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_identifiers_and_matches_plurals_and_abbreviations() {
        assert_eq!(split_identifier("_parse_HTTPHeader2"), ["parse", "http", "header"]);
        assert_eq!(
            ["entries", "boxes", "paths", "class"].map(to_singular),
            [Some("entry".into()), Some("box".into()), Some("path".into()), None]
        );
        assert_eq!(
            [("ctx", "context"), ("req", "request"), ("cat", "constant")]
                .map(|(a, b)| is_abbreviation(a, b)),
            [true, true, false]
        );
    }
}
