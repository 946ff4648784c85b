//! Formats stub items in typeshed's style.

use itertools::Itertools;

use super::items::{Content, Item, Line};
use super::{LineSource, Stub, StubGenerator, StubHeader};
use crate::imports::NewImport;
use crate::imports::inserter::ImportInserter;
use crate::style::FileStyle;

const INDENT: &str = "    ";

pub struct Printer<'a> {
    generator: &'a StubGenerator<'a>,
    inserter: ImportInserter<'a>,
    stub: Stub,
}

/// Adjacent items of different kinds are separated by a blank line.
#[derive(Clone, Copy, PartialEq)]
enum ItemKind {
    Variable,
    Function,
    EmptyClass,
    Block,
}

impl<'a> Printer<'a> {
    pub fn new(generator: &'a StubGenerator<'a>, style: &'a FileStyle<'a>) -> Self {
        let (project, module) = (generator.modules.project, &generator.modules[generator.file]);
        let inserter = ImportInserter { project, module_index: module, style, slots: Vec::new() };
        Self { generator, inserter, stub: Stub::default() }
    }

    pub fn print_stub(mut self, items: &[Item], source: &str) -> Stub {
        self.stub.lines.resize(StubHeader::LINE_COUNT, Default::default());
        self.print_block(items, "", false);
        Stub { text: StubHeader::prepend_header(source, &self.stub.text), ..self.stub }
    }

    fn print_block(&mut self, items: &[Item], indent: &str, is_in_class: bool) {
        let mut previous = self.print_imports(items, indent).then_some(ItemKind::Block);
        let inner_indent = format!("{indent}{INDENT}");
        for item in items {
            let Some(kind) = classify_item(item) else { continue };
            let needs_blank_line = |before: ItemKind| {
                before == ItemKind::Block
                    || (!is_in_class && (before != kind || kind == ItemKind::Block))
            };
            if previous.replace(kind).is_some_and(needs_blank_line) {
                self.push_line("", &LineSource::Synthetic, &[]);
            }
            match item {
                Item::Named { content: Content::Import(_), .. } => {}
                Item::Named { content: Content::Lines(lines), .. } => {
                    lines.iter().for_each(|line| self.print_line(line, indent, ""));
                }
                Item::Named { content: Content::Class(lines, members), .. } => {
                    for (index, line) in lines.iter().enumerate() {
                        let is_one_line = members.is_empty() && index + 1 == lines.len();
                        self.print_line(line, indent, if is_one_line { " ..." } else { "" });
                    }
                    self.print_block(members, &inner_indent, true);
                }
                Item::Branches(branches) => {
                    for (condition, items) in branches {
                        self.print_line(
                            condition,
                            indent,
                            if items.is_empty() { " ..." } else { "" },
                        );
                        self.print_block(items, &inner_indent, is_in_class);
                    }
                }
            }
        }
    }

    /// Returns whether any import was printed.
    fn print_imports(&mut self, items: &[Item], indent: &str) -> bool {
        let imports = items.iter().filter_map(|item| match item {
            Item::Named { content: Content::Import(import), .. } => Some(import),
            _ => None,
        });
        let imports = imports.collect_vec();
        // A re-export (`x as x`) makes the plain import redundant.
        let is_redundant = |import: &NewImport| {
            let reexport = import.symbol.as_ref().map(|name| format!("{name} as {name}"));
            reexport.is_some()
                && imports
                    .iter()
                    .any(|other| other.module == import.module && other.symbol == reexport)
        };
        let distinct = imports.iter().copied().filter(|import| !is_redundant(import));
        let (stars, named): (Vec<_>, Vec<_>) = distinct
            .unique_by(|import| (&import.module, &import.symbol))
            .partition(|import| import.symbol.as_deref() == Some("*"));
        let stars = stars.iter().map(|star| format!("{indent}from {} import *", star.module));
        let sections = [self.inserter.render_sections(&named, indent)].into_iter().chain(stars);
        let text = sections.filter(|text| !text.is_empty()).join("\n");
        let mut source = LineSource::Synthetic;
        for line in text.lines() {
            let words = line.split_whitespace().take(2).collect_vec();
            match words[..] {
                ["from" | "import", _] => {
                    source = LineSource::Import(words.join(" "));
                    self.push_line(
                        &format!("{line}{}", self.format_ignore_comment(&source, &[])),
                        &source,
                        &[],
                    );
                }
                _ => self.push_line(line, &source, &[]),
            }
        }
        !text.is_empty()
    }

    fn format_ignore_comment(&self, source: &LineSource, ignore_codes: &[&str]) -> String {
        let (lint_codes, mypy_codes): (Vec<&str>, Vec<&str>) =
            ignore_codes.iter().partition(|code| code.starts_with('Y'));
        let comment = match self.generator.suppressions.get(source) {
            None if mypy_codes.is_empty() => String::new(),
            Some(codes) if codes.is_empty() => "  # type: ignore".into(),
            codes => {
                let suppressed = codes.into_iter().flatten().map(String::as_str);
                let mut all_codes = suppressed.chain(mypy_codes).sorted().dedup();
                format!("  # type: ignore[{}]", all_codes.join(", "))
            }
        };
        match lint_codes.into_iter().sorted().dedup().join(", ") {
            codes if codes.is_empty() => comment,
            codes => format!("{comment}  # noqa: {codes}"),
        }
    }

    fn print_line(&mut self, line: &Line, indent: &str, end: &str) {
        let comment = self.format_ignore_comment(&line.source, &line.ignore_codes);
        let mut text = format!("{indent}{}{end}{comment}", line.text);
        // An ignore comment must be on the error's line, so a line with one is not wrapped.
        if let Some((head, items, tail)) = &line.parts
            && !items.is_empty()
            && comment.is_empty()
            && !self.inserter.style.fits_line_length(&text)
        {
            let items = items.iter().map(|item| format!("{indent}{INDENT}{item},\n")).join("");
            text = format!("{indent}{head}\n{items}{indent}{tail}");
        }
        self.push_line(&text, &line.source, &line.slots);
    }

    fn push_line(&mut self, text: &str, source: &LineSource, slots: &[usize]) {
        self.stub.text.extend([text, "\n"]);
        self.stub.lines.extend(text.split('\n').map(|_| (source.clone(), slots.to_vec())));
    }
}

fn classify_item(item: &Item) -> Option<ItemKind> {
    let Item::Named { content, .. } = item else { return Some(ItemKind::Block) };
    Some(match content {
        Content::Import(_) => return None,
        Content::Class(lines, members) if members.is_empty() && lines.len() == 1 => {
            ItemKind::EmptyClass
        }
        Content::Class(..) => ItemKind::Block,
        Content::Lines(lines) if lines.last()?.text.ends_with(": ...") => ItemKind::Function,
        Content::Lines(_) => ItemKind::Variable,
    })
}
