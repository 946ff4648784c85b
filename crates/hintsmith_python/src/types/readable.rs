//! Types as text for users. `Display` marks unknown parts with `?`, and feeds the model's tokens.

use itertools::Itertools;

use super::Type;
use crate::text::is_dotted_name_character;

impl Type {
    /// Valid annotation text with unqualified names.
    pub fn format_readable(&self) -> String {
        self.format_like("")
    }

    /// Writes names and unions as `annotation` does, such as `dt.date`, `List` or `Optional`.
    pub fn format_like(&self, annotation: &str) -> String {
        let find_name = |name: &str| {
            let is_typing_alias = |last: &str| {
                matches!(last, "List" | "Dict" | "Set" | "FrozenSet" | "Tuple" | "Type")
                    && last.to_lowercase() == name
            };
            annotation.split(|character| !is_dotted_name_character(character)).find(|dotted| {
                dotted.rsplit('.').next().is_some_and(|last| last == name || is_typing_alias(last))
            })
        };
        let format_all = |types: &[Type], separator: &str| {
            types.iter().map(|ty| ty.format_like(annotation)).join(separator)
        };
        match self {
            Self::Class(name, arguments) => {
                let head = find_name(name.get_last_name()).unwrap_or(name.get_last_name());
                match self.has_informative_arguments() {
                    true => format!("{head}[{}]", format_all(arguments, ", ")),
                    false => head.to_owned(),
                }
            }
            Self::Parameters(types) => format!("[{}]", format_all(types, ", ")),
            Self::Union(members) => match (find_name("Optional"), find_name("Union"), &members[..])
            {
                (Some(head), _, [member, Self::None]) => {
                    format!("{head}[{}]", member.format_like(annotation))
                }
                (_, Some(head), _) => format!("{head}[{}]", format_all(members, ", ")),
                _ => format_all(members, " | "),
            },
            Self::Unknown => Self::Any.format_like(annotation),
            _ => {
                let text = self.to_string();
                find_name(&text).map_or(text, str::to_owned)
            }
        }
    }

    /// False for `list[?]` and for `ndarray[tuple[Any, ...], dtype[Any]]`.
    fn has_informative_arguments(&self) -> bool {
        let is_numpy = self.get_name().is_some_and(|name| name.get_module() == "numpy");
        let is_informative = |part: &Type| match part {
            Self::Class(name, _) => !is_numpy || !matches!(name.get_last_name(), "dtype" | "tuple"),
            Self::Any => !is_numpy,
            _ => !matches!(part, Self::Unknown | Self::Ellipsis),
        };
        self.get_arguments().iter().any(|argument| argument.contains(&is_informative))
    }
}

#[cfg(test)]
mod tests {
    use super::Type;

    #[test]
    fn omits_unknown_arguments() {
        let array = Type::new_generic("numpy:ndarray", [Type::Unknown, Type::Unknown]);
        assert_eq!(array.format_readable(), "ndarray");
        let mapping = Type::new_generic("builtins:dict", [array, Type::Unknown]);
        assert_eq!(mapping.format_readable(), "dict[ndarray, Any]");
    }

    #[test]
    fn follows_the_annotation() {
        let dates = Type::new_generic("builtins:list", [Type::new_class("datetime:date")]);
        let annotation = "t.Optional[t.List[dt.date]]";
        assert_eq!(dates.format_like(annotation), "t.List[dt.date]");
        assert_eq!(dates.to_optional().format_like(annotation), annotation);
    }
}
