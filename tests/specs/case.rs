//! The Markdown format of a specification.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use similar::TextDiff;

/// A file's block, a heading, or a line such as ``Options: `--guards` ``.
static SECTION_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let block = r"```(?<language>\w*) *(?<path>.*)\n(?<body>(?s:.*?))^```$";
    let setting = r"(?<key>Options|Skipped|Installed): `(?<words>.+)`";
    Regex::new(&format!(r"(?m)^(?:{block}|## (?<title>.+)|{setting})")).unwrap()
});

#[derive(Default)]
pub struct Case {
    pub title: String,
    pub options: Vec<String>,
    /// The paths that the report must list as skipped.
    pub skipped_paths: Vec<String>,
    /// The packages of `specs/packages` that hintsmith sees in a virtual environment.
    pub installed_packages: Vec<String>,
    pub files: Vec<File>,
}

pub struct File {
    pub path: String,
    pub before: String,
    pub after: String,
    /// The byte range of its code block in the Markdown.
    pub range: Range<usize>,
}

impl File {
    /// The code block that expects `after`.
    pub fn format_block(&self, after: &str) -> String {
        if self.before == after {
            return format!("```python {}\n{after}```", self.path);
        }
        let diff = TextDiff::from_lines(self.before.as_str(), after);
        let lines = diff.iter_all_changes().map(|line| format!("{}{}", line.tag(), line.value()));
        let body = lines.map(|line| if line == " \n" { "\n".into() } else { line }).join("");
        format!("```diff {}\n{body}```", self.path)
    }
}

pub fn parse_cases(markdown: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for section in SECTION_PATTERN.captures_iter(markdown) {
        let get_group = |name| section.name(name).map(|capture| capture.as_str());
        if let Some(title) = get_group("title") {
            cases.push(Case { title: title.into(), ..Case::default() });
            continue;
        }
        let case = cases.last_mut().expect("files and options follow a `## ` heading");
        if let Some(key) = get_group("key") {
            let list = match key {
                "Options" => &mut case.options,
                "Installed" => &mut case.installed_packages,
                _ => &mut case.skipped_paths,
            };
            list.extend(section["words"].split_whitespace().map(String::from));
            continue;
        }
        assert!(!section["path"].is_empty(), "{}: a block names no file", case.title);
        let [before, after] = ['+', '-'].map(|excluded_prefix| match &section["language"] {
            "diff" => extract_diff_side(&case.title, &section["body"], excluded_prefix),
            _ => section["body"].to_owned(),
        });
        let range = section.get(0).unwrap().range();
        case.files.push(File { path: section["path"].into(), before, after, range });
    }
    cases
}

/// One version of a file: the lines of `body` that do not start with `excluded_prefix`.
fn extract_diff_side(title: &str, body: &str, excluded_prefix: char) -> String {
    let lines = body.lines().filter(|line| !line.starts_with(excluded_prefix)).map(|line| {
        let text = line.strip_prefix([' ', '+', '-']).or(line.is_empty().then_some(""));
        text.unwrap_or_else(|| panic!("{title}: `{line}` has no diff prefix")).to_owned() + "\n"
    });
    lines.collect()
}
