//! Finds the files that are worth parsing for the rules, in one scan of their lines.

use rustc_hash::FxHashMap;

/// Each limit is below the size at which the rules that it stands for save noticeable time.
const MAX_BRANCHES: usize = 32;
const MAX_LINES: usize = 500;
const MAX_COMMAS: usize = 220;
const MAX_ATTRIBUTE_STORES: usize = 24;
/// The limit for both the branches and the operations that combine their literals.
const MAX_COMBINATIONS: usize = 4;

/// The counts for the lines from one outermost function or class to the next.
#[derive(Default)]
struct Block {
    /// `None` outside a function.
    function_indent: Option<usize>,
    line_count: usize,
    branch_count: usize,
    comma_count: usize,
    /// Of statements such as `a += b`, `a = a + b` and `a = (a, b)`.
    update_count: usize,
    /// The operators in the latest run of lines that each have one, and the most in any run.
    operator_count: usize,
    max_operator_count: usize,
}

impl Block {
    fn add_line(&mut self, line: &[u8]) {
        let is_branch = |rest: &[u8]| {
            matches!(
                rest,
                [b'i', b'f', b' ' | b'(', ..]
                    | [b'o', b'r', b' ', ..]
                    | [b'e', b'l', b'i', b'f', ..]
                    | [b'c', b'a', b's', b'e', b' ', ..]
                    | [b'e', b'x', b'c', b'e', b'p', b't', ..]
                    | [b'f', b'o', b'r', b' ', ..]
            )
        };
        let (mut operator_count, mut comma_count) = (0, 0);
        for (index, byte) in line.iter().enumerate() {
            match byte {
                b',' => comma_count += 1,
                b'+' | b'|' => operator_count += 1,
                b'=' => self.update_count += usize::from(is_update(line, index)),
                b'(' | b' ' => {
                    let rest = &line[index + 1..];
                    let is_operand = rest.starts_with(b"and ") || rest == b"or" || rest == b"and";
                    self.branch_count += usize::from(is_operand || is_branch(rest));
                }
                _ => {}
            }
        }
        // Each item of `if key in (...)` is a test of its own.
        if is_branch(line) || line.starts_with(b"and ") {
            self.branch_count += 1 + comma_count;
        }
        self.line_count += 1;
        self.comma_count += comma_count;
        self.operator_count =
            if operator_count == 0 { 0 } else { self.operator_count + operator_count };
        self.max_operator_count = self.max_operator_count.max(self.operator_count);
    }

    fn exceeds_limits(&self) -> bool {
        let combination_count = self.update_count + self.max_operator_count.saturating_sub(1);
        self.branch_count > MAX_BRANCHES
            || self.line_count > MAX_LINES
            || self.comma_count > MAX_COMMAS
            || self.branch_count.min(combination_count) > MAX_COMBINATIONS
    }
}

/// Whether the `=` at `index` of `line` assigns a value that is computed from its target.
fn is_update(line: &[u8], index: usize) -> bool {
    let (target, value) = (line[..index].trim_ascii_end(), line[index + 1..].trim_ascii_start());
    matches!(target.last(), Some(b'+' | b'-' | b'*' | b'|' | b'&' | b'^'))
        || (value.strip_prefix(target).is_some_and(|rest| rest.starts_with(b" ")))
        || (value.strip_suffix(target).is_some_and(|rest| rest.ends_with(b" ")))
        || (matches!(value.first(), Some(b'(' | b'[' | b'{'))
            && value.split(|byte| b"()[]{},: ".contains(byte)).any(|item| item == target))
}

pub(super) fn may_be_expensive(text: &str) -> bool {
    let (mut block, mut module_call_count) = (Block::default(), 0);
    let mut store_counts: FxHashMap<&str, usize> = FxHashMap::default();
    for line in text.lines() {
        let code = line.trim_ascii_start();
        if code.is_empty() || code.starts_with('#') {
            continue;
        }
        let indent = line.len() - code.len();
        let is_outside = block.function_indent.is_none_or(|outer| indent <= outer);
        let is_function = code.starts_with("def ") || code.starts_with("async def ");
        if is_outside && (is_function || code.starts_with("class ")) {
            block = Block { function_indent: is_function.then_some(indent), ..Block::default() };
            continue;
        }
        block.add_line(code.as_bytes());
        module_call_count += usize::from(indent == 0 && code.ends_with(')'));
        if let Some(attribute) = code.strip_prefix("self.").or_else(|| code.strip_prefix("cls."))
            && let Some((name, _)) = attribute.split_once('=')
        {
            let store_count = store_counts.entry(name).or_default();
            *store_count += 1;
            if *store_count > MAX_ATTRIBUTE_STORES {
                return true;
            }
        }
        if block.exceeds_limits() || module_call_count > MAX_LINES {
            return true;
        }
    }
    false
}
