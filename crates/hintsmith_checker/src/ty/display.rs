//! Parses a type from ty's display text, since ty's API does not expose type arguments.

use itertools::Itertools;

use hintsmith_python::types::{CALLABLE, QualifiedName, TUPLE, TYPE, Type};

pub(crate) struct TypeDisplay<'a> {
    pub text: &'a str,
    /// The class or alias whose name starts at an offset.
    pub resolve_at: &'a dyn Fn(usize) -> Option<Type>,
}

impl TypeDisplay<'_> {
    pub(crate) fn parse_type(&self) -> Type {
        self.parse_union(self.text)
    }

    /// The type that a value such as `int | None` or `list[str]` denotes in an annotation.
    pub(crate) fn parse_quoted_type(&self) -> Type {
        let inner = self.text.split_once('\'').and_then(|(_, rest)| rest.strip_suffix("'>"));
        inner.map_or(Type::Unknown, |inner| self.parse_union(inner))
    }

    fn parse_union(&self, text: &str) -> Type {
        // A signature's return type takes the rest of the text, with any `|` in it.
        match split_top_level(text, " -> ").next_tuple() {
            Some((head, _)) => self.parse_signature(head, &text[head.len() + " -> ".len()..]),
            None => Type::new_union(
                split_top_level(text, " | ").map(|part| self.parse_intersection(part)),
            ),
        }
    }

    fn parse_intersection(&self, text: &str) -> Type {
        if !text.contains('&') {
            return self.parse_atom(text);
        }
        let positive = split_top_level(text, " & ").filter(|part| !part.starts_with('~'));
        let mut parts = positive.map(|part| self.parse_atom(part));
        parts.find(|part| !part.is_dynamic()).unwrap_or_else(|| self.parse_atom(text))
    }

    fn parse_signature(&self, head: &str, returns: &str) -> Type {
        let list = find_bracket_groups(head)
            .last()
            .filter(|group| group.starts_with('('))
            .map(|group| strip_brackets(group));
        // A `ParamSpec` is shown as `**P@scope`.
        if let Some(variable) = list
            .and_then(|list| list.strip_prefix("**"))
            .filter(|name| name.contains('@') && !name.contains(' '))
        {
            return Type::new_generic(
                CALLABLE,
                [self.parse_atom(variable), self.parse_union(returns)],
            );
        }
        let required = split_top_level(list.unwrap_or("..."), ", ").filter(|parameter| {
            !matches!(*parameter, "" | "/") && split_top_level(parameter, "=").nth(1).is_none()
        });
        let parameters = required.map(|parameter| {
            let annotation = split_top_level(parameter, ": ").nth(1);
            let is_plain = !parameter.starts_with(['*', '.']);
            is_plain.then(|| self.parse_union(annotation.unwrap_or(parameter)))
        });
        Type::new_callable(parameters.collect(), self.parse_union(returns))
    }

    fn parse_atom(&self, text: &str) -> Type {
        if text.starts_with('(') && find_bracket_groups(text) == [text] {
            return self.parse_union(strip_brackets(text));
        }
        if let Some(class) = text.strip_prefix("<class '").and_then(|rest| rest.strip_suffix("'>"))
        {
            return Type::new_generic(TYPE, [self.parse_atom(class)]);
        }
        let (head, list) = match text.find('[') {
            Some(open) if text.ends_with(']') => {
                (&text[..open], split_top_level(strip_brackets(&text[open..]), ", ").collect())
            }
            _ => (text, Vec::new()),
        };
        let parse_arguments = || list.iter().map(|argument| self.parse_union(argument));
        match head {
            "None" => Type::None,
            "Any" => Type::Any,
            "Never" => Type::Never,
            "..." => Type::Ellipsis,
            "LiteralString" => Type::new_builtin("str"),
            "TypeGuard" | "TypeIs" => Type::new_builtin("bool"),
            "Literal" => self.parse_literals(&list),
            "Top" | "Bottom" => parse_arguments().next().unwrap_or_default(),
            "Overload" => Type::new_callable(None, Type::Unknown),
            "type" if !list.is_empty() => Type::new_generic(TYPE, parse_arguments()),
            "tuple" if list.iter().any(|item| item.starts_with('*') || *item == "()") => {
                Type::new_generic(TUPLE, [Type::Unknown, Type::Ellipsis])
            }
            _ if head.starts_with("<module") => Type::new_class("types:ModuleType"),
            _ if head.starts_with(['<', '@']) || head.contains(' ') => Type::Unknown,
            _ => match (head.split_once('@'), self.resolve_name(text)) {
                (Some(("Self", _)), _) => Type::SelfType,
                (Some((name, scope)), _) => Type::Variable(QualifiedName::new(scope, name)),
                (_, Type::Class(name, _)) if !list.is_empty() => {
                    Type::Class(name, parse_arguments().collect())
                }
                (_, named) => named,
            },
        }
    }

    fn resolve_name(&self, text: &str) -> Type {
        (self.resolve_at)(text.as_ptr().addr() - self.text.as_ptr().addr()).unwrap_or_default()
    }

    fn parse_literals(&self, values: &[&str]) -> Type {
        let literals = values.iter().filter(|value| !value.starts_with("...")).map(|&value| {
            let class = match value.as_bytes() {
                [b'"', ..] => "builtins:str",
                [b'b', b'"', ..] => "builtins:bytes",
                b"True" | b"False" => "builtins:bool",
                [b'-' | b'0'..=b'9', ..] => "builtins:int",
                _ => return self.resolve_name(value),
            };
            Type::Literal(value.into(), class.into())
        });
        let union = Type::new_union(literals);
        // ty truncated the list, so widen the literals to their class.
        if values.iter().any(|value| value.starts_with("...")) {
            union.widen_literals()
        } else {
            union
        }
    }
}

fn strip_brackets(bracketed: &str) -> &str {
    bracketed.get(1..bracketed.len().saturating_sub(1)).unwrap_or_default()
}

/// Each offset outside string literals, with the bracket depth before it.
fn iter_depths(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let bytes = text.as_bytes();
    let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
    (0..bytes.len()).filter_map(move |offset| {
        let (previous_depth, was_in_string) = (depth, in_string);
        match bytes[offset] {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'(' | b'[' | b'<' | b'{' => depth += 1,
            b'>' if bytes[..offset].ends_with(b"-") => {}
            b')' | b']' | b'>' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (!was_in_string).then_some((offset, previous_depth))
    })
}

fn split_top_level<'t>(text: &'t str, separator: &'static str) -> impl Iterator<Item = &'t str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find_top_level(text, separator.as_bytes());
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn find_top_level(text: &str, separator: &[u8]) -> Option<usize> {
    // Most texts lack the separator, and this search is much faster than tracking the depth.
    let bytes = text.as_bytes();
    memchr::memchr(*separator.trim_ascii().first()?, bytes)?;
    let is_match = |&(offset, depth): &(usize, usize)| {
        depth == 0 && bytes[offset] == separator[0] && bytes[offset..].starts_with(separator)
    };
    iter_depths(text).find(is_match).map(|(offset, _)| offset)
}

/// The outermost bracketed substrings.
fn find_bracket_groups(text: &str) -> Vec<&str> {
    let boundaries = iter_depths(text)
        .filter(|&(_, depth)| depth == 0)
        .map(|(offset, _)| offset)
        .chain([text.len()]);
    let spans = boundaries.tuple_windows().filter_map(|(start, end)| text.get(start..end));
    spans.filter(|span| span.starts_with(['(', '['])).collect()
}
