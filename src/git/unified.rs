//! Parses unified diffs. libgit2's parser accepts only git's own headers, and not all of those.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::bytes::Regex;

/// Editors and shells strip the empty context lines at the end of a diff.
const MAX_STRIPPED_CONTEXT_LINES: u32 = 3;

static HUNK_HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@"));
/// What follows the path in a file header.
static TIMESTAMP: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"\t| +\d{4}-\d\d-\d\d \d\d:\d\d"));
static MAIL_HEADER: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r"^From [0-9a-f]{40,64} "));
static BINARY_NOTICE: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^Binary files (.+) and (.+) differ$"));
static ONE_SIDED_NOTICE: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^Only in (.+?): (.+)$"));

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

#[derive(Default)]
pub struct UnifiedDiff<'a> {
    /// In the order of the input. Several commits can change one file.
    pub files: Vec<FileDiff<'a>>,
    /// The paths that `diff -r` found in only one of its two directories.
    pub one_sided_paths: Vec<String>,
    /// Whether the input has any header of a diff.
    pub has_header: bool,
}

impl<'a> UnifiedDiff<'a> {
    /// A renamed file with changes replaces the entry that its `rename to` line added.
    fn add_file(&mut self, file: FileDiff<'a>) {
        self.files
            .pop_if(|last| file.renamed_from.is_some() && last.renamed_from == file.renamed_from);
        self.files.push(file);
    }
}

#[derive(Default)]
pub struct FileDiff<'a> {
    /// `None` for a created file.
    pub old_path: Option<String>,
    /// `None` for a deleted file.
    pub new_path: Option<String>,
    /// How many leading components of both paths are a prefix such as `b/`, if git wrote them.
    pub prefix_length: Option<usize>,
    /// The file's previous path, without a prefix.
    pub renamed_from: Option<String>,
    /// The lines are not compared.
    pub is_binary: bool,
    pub hunks: Vec<Hunk<'a>>,
}

#[derive(Clone)]
pub struct Hunk<'a> {
    /// The numbers of the first line of each side. For an empty side, of the line after it.
    pub old_start: u32,
    pub new_start: u32,
    pub lines: Vec<(LineKind, &'a [u8])>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LineKind {
    Context,
    Addition,
    Deletion,
}

pub fn parse_diff(bytes: &[u8]) -> Result<UnifiedDiff<'_>> {
    let lines = Vec::from_iter(split_lines(bytes));
    let mut diff = UnifiedDiff::default();
    // What git's extended header says about the next file.
    let mut header = FileDiff::default();
    let mut is_in_message = false;
    let mut index = 0;
    while let Some(&line) = lines.get(index) {
        index += 1;
        if let Some(paths) = line.strip_prefix(b"diff --git ") {
            (diff.has_header, is_in_message) = (true, false);
            let has_prefix = paths[..paths.len() / 2] != paths[paths.len().div_ceil(2)..];
            header =
                FileDiff { prefix_length: Some(usize::from(has_prefix)), ..FileDiff::default() };
        } else if MAIL_HEADER.is_match(line) || is_in_message {
            is_in_message = line != b"---";
        } else if let Some(path) = line.strip_prefix(b"rename from ") {
            header.renamed_from = parse_path(path);
        } else if let Some(path) = line.strip_prefix(b"rename to ") {
            // These two lines never have a prefix. A pure rename has no further header.
            header.new_path = parse_path(path);
            diff.files.push(FileDiff {
                old_path: header.renamed_from.clone(),
                new_path: header.new_path.clone(),
                prefix_length: Some(0),
                renamed_from: header.renamed_from.clone(),
                ..FileDiff::default()
            });
        } else if let Some(path) = line.strip_prefix(b"copy to ") {
            header.new_path = parse_path(path);
        } else if let Some(captures) = BINARY_NOTICE.captures(line) {
            diff.has_header = true;
            let file = create_file_diff(std::mem::take(&mut header), &captures[1], &captures[2]);
            diff.add_file(FileDiff { is_binary: true, ..file });
        } else if let Some(captures) = ONE_SIDED_NOTICE.captures(line) {
            diff.has_header = true;
            let parts = parse_path(&captures[1]).zip(parse_path(&captures[2]));
            diff.one_sided_paths
                .extend(parts.map(|(directory, name)| format!("{directory}/{name}")));
        } else if let Some(old_path) = line.strip_prefix(b"--- ")
            && let Some(new_path) = lines.get(index).and_then(|line| line.strip_prefix(b"+++ "))
        {
            diff.has_header = true;
            index += 1;
            let mut file = create_file_diff(std::mem::take(&mut header), old_path, new_path);
            while lines.get(index).is_some_and(|line| line.starts_with(b"@@")) {
                file.hunks.push(parse_hunk(&lines, &mut index)?);
            }
            diff.add_file(file);
        } else {
            ensure!(
                !HUNK_HEADER.is_match(line),
                "line {index} starts a hunk that does not follow a file header or another hunk"
            );
        }
    }
    Ok(diff)
}

fn create_file_diff<'a>(header: FileDiff<'a>, old_path: &[u8], new_path: &[u8]) -> FileDiff<'a> {
    let (old_path, new_path) = (parse_path(old_path), parse_path(new_path));
    // The two paths of a rename or a copy differ even without a prefix.
    let is_unprefixed = header.new_path.is_some() && header.new_path == new_path;
    let prefix_length = if is_unprefixed { Some(0) } else { header.prefix_length };
    FileDiff { old_path, new_path, prefix_length, ..header }
}

/// Reads the hunk whose header is `lines[index]`, and moves `index` past it.
fn parse_hunk<'a>(lines: &[&'a [u8]], index: &mut usize) -> Result<Hunk<'a>> {
    let header = lines[*index];
    *index += 1;
    ensure!(!header.starts_with(b"@@@"), "line {index} starts a combined hunk of a merge");
    let [old_start, mut old_count, new_start, mut new_count] = parse_hunk_header(header)
        .with_context(|| format!("line {index} is not a valid hunk header"))?;
    let mut hunk = Hunk {
        old_start: old_start + u32::from(old_count == 0),
        new_start: new_start + u32::from(new_count == 0),
        lines: Vec::new(),
    };
    while old_count > 0 || new_count > 0 {
        let Some(line) = lines.get(*index) else {
            let has_change = hunk.lines.iter().any(|(kind, _)| *kind != LineKind::Context);
            ensure!(
                has_change && old_count == new_count && old_count <= MAX_STRIPPED_CONTEXT_LINES,
                "it ends in the middle of a hunk"
            );
            break;
        };
        *index += 1;
        let kind = match line.first() {
            Some(b' ') | None if old_count > 0 && new_count > 0 => LineKind::Context,
            Some(b'+') if new_count > 0 => LineKind::Addition,
            Some(b'-') if old_count > 0 => LineKind::Deletion,
            Some(b'\\') => continue,
            _ => bail!("line {index} does not match the line counts of its hunk"),
        };
        old_count -= u32::from(kind != LineKind::Addition);
        new_count -= u32::from(kind != LineKind::Deletion);
        hunk.lines.push((kind, line.get(1..).unwrap_or_default()));
    }
    if lines.get(*index).is_some_and(|line| line.starts_with(b"\\")) {
        *index += 1;
    }
    Ok(hunk)
}

/// The start and the line count of the old side, then of the new side.
fn parse_hunk_header(line: &[u8]) -> Option<[u32; 4]> {
    let captures = HUNK_HEADER.captures(line)?;
    let parse_number = |group| match captures.get(group) {
        // The limit of `i32` keeps the sum of a start and a count from overflowing.
        Some(digits) => str::from_utf8(digits.as_bytes()).ok()?.parse().ok().map(i32::unsigned_abs),
        None => Some(1),
    };
    Some([parse_number(1)?, parse_number(2)?, parse_number(3)?, parse_number(4)?])
}

/// `None` for `/dev/null`.
fn parse_path(text: &[u8]) -> Option<String> {
    let text = TIMESTAMP.split(text).next().unwrap_or_default().trim_ascii();
    let bytes = match text {
        b"/dev/null" => return None,
        [b'"', quoted @ .., b'"'] => unescape_path(quoted),
        [b'\'', quoted @ .., b'\''] => quoted.to_vec(),
        _ => text.to_vec(),
    };
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Decodes the C escapes that git and GNU diff write.
fn unescape_path(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [] => return bytes,
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), rest)
            }
            [b'\\', letter, rest @ ..] => {
                let index = b"abtnvfr".iter().position(|known| known == letter);
                (index.map_or(*letter, |index| b"\x07\x08\t\n\x0b\x0c\r"[index]), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

/// The lines without their line ends.
pub fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').map(|mut line| {
        while let [rest @ .., b'\r' | b'\n'] = line {
            line = rest;
        }
        line
    })
}
