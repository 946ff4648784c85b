//! Extracts type texts from a docstring in Sphinx, Google or NumPy style.

use crate::static_regex;

static_regex! {
    SPHINX_TYPE = r"^[:@](?:type|vartype) +\\?\*{0,2}([^ :]+) *: *(.*)";
    SPHINX_PARAMETER =
        r"^:(?:param|parameter|arg|keyword|ivar|var) +(.+?) +\*{0,2}([^ :]+):(?: |$)";
    SPHINX_RESULT = r"^[:@]([ry])type: *(.*)";
    SPHINX_RESULT_TEXT = r"^[:@]returns?: *(.*)";
    GOOGLE_ENTRY = r"^\*{0,2}([^ (:]+) *\((.+?)\) *(?::|$)";
}

#[derive(Debug, Default, PartialEq)]
pub struct Docstring {
    /// The name and type text of each parameter and attribute, without `*` or `**`.
    pub names: Vec<(String, String)>,
    /// Several entries are the elements of a tuple or the members of a union.
    pub returns: Vec<String>,
    pub yields: Vec<String>,
    /// The description of the return value.
    pub result_text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Names,
    Returns,
    Yields,
}

fn parse_section_title(title: &str) -> Option<Section> {
    Some(match title.to_lowercase().as_str() {
        "args" | "arguments" | "parameters" | "params" | "keyword args" | "keyword arguments"
        | "other parameters" | "attributes" => Section::Names,
        "returns" | "return" => Section::Returns,
        "yields" | "yield" => Section::Yields,
        _ => return None,
    })
}

impl Docstring {
    pub fn parse(text: &str) -> Self {
        // A long entry continues after a backslash.
        let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
        let lines: Vec<(usize, &str)> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| (line.len() - line.trim_start().len(), line.trim()))
            .collect();
        let is_underline = |index: usize| {
            lines.get(index).is_some_and(|(_, line)| {
                line.len() > 2 && line.bytes().all(|byte| matches!(byte, b'-' | b'='))
            })
        };
        let mut docstring = Self::default();
        for (index, &(indent, line)) in lines.iter().enumerate() {
            let get_nested_lines =
                || lines[index + 1..].iter().take_while(|(line_indent, _)| *line_indent > indent);
            let join_continuation = |start: &str| {
                get_nested_lines()
                    .take(3)
                    .fold(start.to_owned(), |text, (_, continuation)| text + " " + continuation)
            };
            if line.starts_with([':', '@']) {
                if let Some(entry) = SPHINX_TYPE.captures(line) {
                    docstring.names.insert(0, (entry[1].to_owned(), join_continuation(&entry[2])));
                } else if let Some(entry) = SPHINX_PARAMETER.captures(line) {
                    docstring.names.push((entry[2].to_owned(), entry[1].to_owned()));
                } else if let Some(entry) = SPHINX_RESULT.captures(line) {
                    docstring
                        .get_results_mut(if &entry[1] == "r" {
                            Section::Returns
                        } else {
                            Section::Yields
                        })
                        .push(join_continuation(&entry[2]));
                } else if let Some(entry) = SPHINX_RESULT_TEXT.captures(line) {
                    docstring.result_text = join_continuation(&entry[1]).trim().to_owned();
                }
            } else if let Some(section) = line.strip_suffix(':').and_then(parse_section_title) {
                if section == Section::Returns {
                    docstring.result_text = join_continuation("").trim().to_owned();
                }
                let depth = get_nested_lines().next().map_or(0, |(line_indent, _)| *line_indent);
                docstring.parse_google_section(
                    section,
                    get_nested_lines()
                        .filter(|(line_indent, _)| *line_indent == depth)
                        .map(|(_, line)| *line),
                );
            } else if let Some(section) =
                parse_section_title(line).filter(|_| is_underline(index + 1))
            {
                if section == Section::Returns
                    && let Some((_, first)) = lines.get(index + 2)
                {
                    docstring.result_text =
                        first.split_once(" : ").map_or(*first, |parts| parts.1).to_owned();
                }
                let depth = lines[index + 1].0;
                let entries = (index + 2..lines.len())
                    .take_while(|&next| !is_underline(next + 1))
                    .map(|next| lines[next]);
                docstring.parse_numpy_section(
                    section,
                    entries.filter(|(line_indent, _)| *line_indent == depth).map(|(_, line)| line),
                );
            }
        }
        docstring
    }

    pub fn get_type_text(&self, name: &str) -> Option<&str> {
        self.names.iter().find(|(documented, _)| documented == name).map(|(_, text)| text.as_str())
    }

    fn get_results_mut(&mut self, section: Section) -> &mut Vec<String> {
        if section == Section::Yields { &mut self.yields } else { &mut self.returns }
    }

    fn parse_google_section<'a>(
        &mut self,
        section: Section,
        mut entries: impl Iterator<Item = &'a str>,
    ) {
        if section == Section::Names {
            self.names.extend(
                entries
                    .filter_map(|line| GOOGLE_ENTRY.captures(line))
                    .map(|entry| (entry[1].to_owned(), entry[2].to_owned())),
            );
        } else if let Some(first) = entries.next() {
            let text = first.split_once(": ").map_or(first.trim_end_matches(':'), |(text, _)| text);
            self.get_results_mut(section).push(
                GOOGLE_ENTRY.captures(text).map_or(text.to_owned(), |entry| entry[2].to_owned()),
            );
        }
    }

    fn parse_numpy_section<'a>(
        &mut self,
        section: Section,
        entries: impl Iterator<Item = &'a str>,
    ) {
        // Skip directives and prose between the entries.
        for line in entries
            .filter(|line| !line.starts_with("..") && !line.ends_with('.') || line.contains(" : "))
        {
            let parts = line.split_once(" : ").or_else(|| {
                line.split_once(": ").filter(|(names, _)| !names.contains(['`', '{', '[', '(']))
            });
            match (section, parts) {
                (Section::Names, Some((names, text))) => {
                    let names =
                        names.split(',').map(|name| name.trim().trim_start_matches(['\\', '*']));
                    self.names.extend(names.map(|name| (name.to_owned(), text.to_owned())));
                }
                (Section::Names, None) => {}
                // `low, high : float` documents two results.
                _ => {
                    let (names, text) = parts.unwrap_or(("", line));
                    self.get_results_mut(section).extend(names.split(',').map(|_| text.to_owned()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Docstring;

    #[test]
    fn numpy_entries_continue_after_a_backslash_and_may_name_several_results() {
        let docstring = Docstring::parse("Returns\n-------\nlow, high : int or \\\nNone\n");
        assert_eq!(docstring.returns, ["int or  None", "int or  None"]);
    }

    #[test]
    fn sphinx_google_and_numpy_styles_parse_to_the_same_types() {
        assert_eq!(
            Docstring::parse(
                "Returns\n-------\nint\n    The size.\n\n.. versionadded:: 2\n\nSee above."
            )
            .returns,
            ["int"]
        );
        let sphinx = "Cuts.\n\n:param str text: What to cut.\n:param width: How wide.\n:type width: int or\n    None\n:rtype: list of str";
        let google = "Cuts.\n\n  Args:\n    text (str): What to cut.\n      Note (long): on a line of its own.\n    width (int or None): How wide.\n\n  Returns:\n    list of str: The lines.";
        let numpy = "Cuts.\n\nParameters\n----------\ntext : str\n    What to cut.\nwidth : int or None\n\nReturns\n-------\nlines : list of str\n\nNotes\n-----\nfast : very";
        for text in [sphinx, google, numpy, &google.replace('\n', "\r\n")] {
            let docstring = Docstring::parse(text);
            assert_eq!(
                (docstring.get_type_text("text"), docstring.get_type_text("width")),
                (Some("str"), Some("int or None")),
                "{text}"
            );
            assert_eq!(
                (docstring.names.len(), &docstring.returns[..]),
                (2, &["list of str".to_owned()][..]),
                "{text}"
            );
        }
    }
}
