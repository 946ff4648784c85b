//! Parses a type from an annotation, or from prose such as "list of str, optional".

use regex::Captures;

use super::{CALLABLE, TUPLE, TYPE, Type};
use crate::static_regex;

const MAX_TOKENS: usize = 100;

static_regex! {
    /// Sphinx roles, such as ``:class:`~a.B` `` and ``:class:`title <a.B>` ``.
    ROLE = r"(?::[a-z]+)+:`(?:[^`<]*<)?[~.!]*([^`>]*)>?`";
    /// An array in numpydoc's prose, with its shape and its dtype before or after it.
    ARRAY = r"(?ix)
        (?: (?:^|\s+) (?: (?: \([^()]*\) | \[[^\[\]]*\] ) (?:\s+or)?
            | \w+\s?x\s?\w\b | (?:\d|n)[-\ ]?d(?:im|imensional)?
            | float\d* | int\d* | integer | bool | boolean | complex | real | numeric ) )* (?:^|\s+|\b)
        (?:(?:np|numpy)[.\ ])? (?:nd-?)?arrays? (?<like>[-_\ ]?like)? \b
        (?: ,?\s* (?:(?:of|with)\s+)? (?:shape|size|length|dtype) \s*[=:]?\s* (?:[(\[][^()\[\]]*[)\]]|[\w.]+)
            | ,?\s* \([^()]*\) | \s*\[[^\[\]]*\]
            | \s+of\s+ (?:float|int|integer|bool|boolean|complex|number)\d*s?\b )*";
    TOKEN = r#"\.\.\.|"[^"]*"|'[^']*'|[^\s\[\](){}<>,|:=/`~*'"]+|[\[\](){}<>,|:=/]"#;
}

/// `resolve_class` maps a name that is not built in to a type with `Unknown` arguments.
/// Returns `None` unless every union member in `text` is parsed and resolved.
pub fn parse_type(text: &str, resolve_class: &dyn Fn(&str) -> Option<Type>) -> Option<Type> {
    let text = ROLE.replace_all(text, "$1");
    let has_arrays = text.contains("rray") && resolve_class("ndarray").is_some();
    let text = if has_arrays { ARRAY.replace_all(&text, get_array_word) } else { text };
    let words = TOKEN
        .find_iter(&text)
        .map(|token| token.as_str())
        .map(|word| if word == "..." { word } else { word.trim_end_matches('.') });
    let tokens: Vec<&str> = words
        .filter(|word| {
            !matches!(*word, "" | "\\" | "a" | "an" | "A" | "An" | "the" | "instance" | "instances")
                && !matches!(*word, "positive" | "non-negative" | "nonnegative")
        })
        .collect();
    let mut parser = Parser {
        tokens: Some(&tokens[..]).filter(|tokens| tokens.len() <= MAX_TOKENS)?,
        resolve_class,
    };
    // Skip a leading "optional", with or without parentheses.
    if let ["(", "optional" | "Optional", ")", rest @ ..] | ["optional", rest @ ..] = parser.tokens
    {
        parser.tokens = rest.strip_prefix(&[","]).unwrap_or(rest);
    }
    let mut members = vec![parser.parse_union()?];
    while parser.consume_token(",") {
        parser.consume_token("or");
        if parser.tokens.first().is_none_or(|word| {
            ["optional", "default", "defaults", "required", "shape"]
                .contains(&word.to_lowercase().as_str())
        }) {
            parser.tokens = &[];
        } else {
            members.push(parser.parse_union()?);
        }
    }
    // A remark, a range or a list of values may follow, but no other prose.
    matches!(
        parser.tokens,
        [] | ["(" | "{" | ">" | "optional" | "object" | "objects", ..]
            | ["in", "[" | "(" | "{", ..]
    )
    .then(|| Type::new_union(members))
}

fn get_array_word(phrase: &Captures) -> &'static str {
    if phrase.name("like").is_some() { " array_like" } else { " ndarray" }
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    resolve_class: &'a dyn Fn(&str) -> Option<Type>,
}

impl<'a> Parser<'a> {
    fn next_token(&mut self) -> Option<&'a str> {
        self.tokens.split_off_first().copied()
    }

    fn consume_token(&mut self, word: &str) -> bool {
        self.tokens.first() == Some(&word) && self.next_token().is_some()
    }

    fn parse_union(&mut self) -> Option<Type> {
        let mut members = vec![self.parse_term()?];
        while self.consume_token("|") || self.consume_token("or") || self.consume_token("/") {
            members.push(self.parse_term()?);
        }
        Some(Type::new_union(members))
    }

    fn parse_list(&mut self, closing_token: &str) -> Option<Vec<Type>> {
        let mut items = Vec::new();
        while !self.consume_token(closing_token) {
            items.push(self.parse_union()?);
            let _ = self.consume_token(",") || self.consume_token(":");
        }
        Some(items)
    }

    fn parse_term(&mut self) -> Option<Type> {
        let word = self.next_token()?;
        match word {
            "..." => return Some(Type::Ellipsis),
            "[" => return Some(Type::Parameters(self.parse_list("]")?.into())),
            "(" => {
                let items = self.parse_list(")")?;
                return Some(if let [single] = &items[..] {
                    single.clone()
                } else {
                    Type::new_generic(TUPLE, items)
                });
            }
            // NumPy lists a parameter's possible values in braces.
            "{" => return Some(Type::new_union(self.parse_list("}")?)),
            _ if word.starts_with(['"', '\'']) => return Some(Type::new_builtin("str")),
            _ if word.parse::<i64>().is_ok() => return Some(Type::new_builtin("int")),
            _ => {}
        }
        if let Some(count) = word.strip_suffix("-tuple").and_then(|count| count.parse::<u8>().ok())
        {
            let item = if self.consume_token("of") { self.parse_term()? } else { Type::Unknown };
            return Some(if item.is_class(TUPLE) {
                item
            } else {
                Type::new_generic(TUPLE, vec![item; count.min(9).into()])
            });
        }
        let name = word.strip_prefix("typing.").unwrap_or(word);
        let arguments = if self.consume_token("[") {
            self.parse_list("]")?
        } else if self.consume_token("<") {
            self.parse_list(">")?
        } else if self.tokens.first() == Some(&"(")
            && matches!(name, "list" | "tuple" | "dict" | "set")
            && self.tokens.get(1) != Some(&"optional")
        {
            self.next_token();
            self.parse_list(")")?
        } else if self.consume_token("of") || (name == "dict" && self.consume_token("mapping")) {
            return self.parse_container(name);
        } else {
            Vec::new()
        };
        match name {
            "Optional" => Some(Type::new_union(arguments).to_optional()),
            "Union" | "Literal" => Some(Type::new_union(arguments)),
            _ => self.apply_arguments(name, arguments),
        }
    }

    /// Parses the type arguments of the container `name`, which follow "of".
    fn parse_container(&mut self, name: &str) -> Option<Type> {
        let is_mapping = self.resolve_name(name)?.get_arguments().len() == 2
            && !name.eq_ignore_ascii_case("tuple");
        let mut arguments = if is_mapping && self.consume_token("{") {
            self.parse_list("}")?
        } else {
            vec![self.parse_term()?]
        };
        if is_mapping
            && (self.consume_token("to") || self.consume_token(":") || self.consume_token(","))
        {
            arguments.push(self.parse_term()?);
        }
        if name.eq_ignore_ascii_case("tuple") {
            return Some(if arguments[0].is_class(TUPLE) {
                arguments.remove(0)
            } else {
                Type::new_generic(TUPLE, [arguments.remove(0), Type::Ellipsis])
            });
        }
        if is_mapping && arguments.len() == 1 {
            arguments = if arguments[0].is_class(TUPLE) {
                arguments[0].get_arguments().to_vec()
            } else {
                vec![Type::new_builtin("str"), arguments.remove(0)]
            };
        }
        self.apply_arguments(name, arguments)
    }

    fn apply_arguments(&self, name: &str, arguments: Vec<Type>) -> Option<Type> {
        match self.resolve_name(name)? {
            base if arguments.is_empty() => Some(base),
            Type::Class(class, parameters)
                if parameters.len() == arguments.len() || class.as_str() == TUPLE =>
            {
                Some(Type::Class(class, arguments.into()))
            }
            _ => None,
        }
    }

    fn resolve_name(&self, name: &str) -> Option<Type> {
        let instantiate_class =
            |class: &str, count: usize| Type::new_generic(class, vec![Type::Unknown; count]);
        Some(match name {
            "None" | "none" | "NoneType" => Type::None,
            "Any" | "any" => Type::Any,
            "Self" | "self" => Type::SelfType,
            "str" | "string" | "strings" | "strs" | "String" | "unicode" | "basestring"
            | "text" => Type::new_builtin("str"),
            "int" | "integer" | "integers" | "ints" | "long" => Type::new_builtin("int"),
            "bool" | "boolean" | "booleans" | "bools" | "Boolean" | "True" | "False" => {
                Type::new_builtin("bool")
            }
            "float" | "floats" | "number" | "numbers" | "double" | "scalar" => {
                Type::new_builtin("float")
            }
            "bytes" | "bytestring" | "bytes-like" => Type::new_builtin("bytes"),
            "list" | "List" | "lists" => instantiate_class("builtins:list", 1),
            "set" | "Set" | "sets" => instantiate_class("builtins:set", 1),
            "dict" | "Dict" | "dicts" | "dictionary" | "dictionaries" => {
                instantiate_class("builtins:dict", 2)
            }
            "tuple" | "Tuple" | "tuples" => {
                Type::new_generic(TUPLE, [Type::Unknown, Type::Ellipsis])
            }
            "type" | "Type" | "class" => instantiate_class(TYPE, 1),
            "callable" | "Callable" | "function" | "func" => {
                Type::new_generic(CALLABLE, [Type::Ellipsis, Type::Unknown])
            }
            "iterable" | "Iterable" => instantiate_class("typing:Iterable", 1),
            "iterator" | "Iterator" | "generator" => instantiate_class("typing:Iterator", 1),
            "sequence" | "Sequence" => instantiate_class("typing:Sequence", 1),
            "mapping" | "Mapping" => instantiate_class("typing:Mapping", 2),
            "file-like" | "file" => instantiate_class("typing:IO", 1),
            "path-like" | "PathLike" => instantiate_class("os:PathLike", 1),
            _ => {
                return (self.resolve_class)(name)
                    .or_else(|| (self.resolve_class)(name.strip_suffix('s')?))
                    .or_else(|| {
                        // Prose capitalises common words: "Integer", "Dictionary".
                        let lower = name.to_lowercase();
                        (lower != name).then(|| {
                            Parser { tokens: &[], resolve_class: &|_| None }.resolve_name(&lower)
                        })?
                    });
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Type, parse_type};

    fn parse_to_string(text: &str) -> String {
        let resolve_class =
            |name: &str| name.ends_with("Cell").then(|| Type::new_class("grid:Cell"));
        parse_type(text, &resolve_class).map_or("-".into(), |ty| ty.to_string())
    }

    #[test]
    fn parses_annotations_and_prose() {
        for (text, expected) in [
            ("Optional[Dict[str, List[int]]]", "dict[str, list[int]] | None"),
            ("list of str, optional", "list[str]"),
            ("a list of Cells", "list[Cell]"),
            ("dict of str to int", "dict[str, int]"),
            ("tuple of (int, str)", "tuple[int, str]"),
            ("tuple of floats", "tuple[float, ...]"),
            ("str, int, or None", "int | str | None"),
            (":class:`~grid.Cell` or ``None``", "Cell | None"),
            ("{'left', 'right'}, default 'left'", "str"),
            ("Callable[[int], str]", "Callable[[int], str]"),
            ("list(str)", "list[str]"),
            ("int (optional)", "int"),
            ("2-tuple of int", "tuple[int, int]"),
            ("List of Booleans", "list[bool]"),
            ("(optional) list of int", "list[int]"),
        ] {
            assert_eq!(parse_to_string(text), expected, "{text}");
        }
    }

    #[test]
    fn parses_numpydoc_arrays_without_their_shapes() {
        let resolve_class = |name: &str| {
            matches!(name, "ndarray" | "array_like").then(|| Type::new_class(&format!("n:{name}")))
        };
        for (text, expected) in [
            ("array_like", "array_like"),
            ("array-like of shape (n_samples, n_features), default=None", "array_like"),
            ("(M, N) array_like, optional", "array_like"),
            ("[n, m] or [n] array-like", "array_like"),
            ("1-D float array", "ndarray"),
            ("numpy.ndarray, shape (N,)", "ndarray"),
            (":py:class:`numpy.ndarray` or None", "ndarray | None"),
            ("np.array of floats", "ndarray"),
            ("float or 2D array", "float | ndarray"),
            ("int, array", "int | ndarray"),
            ("list of arrays", "list[ndarray]"),
            ("list[ndarray[n, m]]", "list[ndarray]"),
            ("positive float in [0, 1]", "float"),
            ("str {'a', 'b'}", "str"),
        ] {
            let parsed = parse_type(text, &resolve_class).map(|ty| ty.to_string());
            assert_eq!(parsed.as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn rejects_partly_parsable_text() {
        for text in [
            "",
            "int or Widget",
            "list[",
            "list[int, str]",
            "True if it is empty",
            &"(".repeat(5000),
        ] {
            assert_eq!(parse_to_string(text), "-", "{text}");
        }
    }
}
