//! The text that the rules insert around code. It uses no name that a module could shadow.

use std::cmp::Reverse;

use ruff_text_size::TextRange;

use hintsmith_python::text::Edit;

/// Each wrapped expression ends in a parenthesis, so that no generated node has the range of an
/// original one. `not 0.5` is a `bool` whose value ty does not know.
pub(super) enum Wrapper {
    /// Widens a string literal to `LiteralString`.
    WidenedString,
    /// Widens any literal to its class, as for the items of a list.
    WidenedLiteral,
    /// A test that narrows only where it is true.
    PositiveTest,
    /// The same for a `case`, inserted before its colon.
    CaseGuard,
    /// An expression with the same type, which tests do not narrow.
    UnnarrowedValue,
    /// An expression that is checked, but whose type is then unknown.
    UnknownValue,
    /// The receiver of an attribute, so that an assignment does not add to the attribute's type.
    DetachedReceiver,
    /// Some operands of `and` or `or`.
    OperandGroup,
    /// A call statement that is assumed to return.
    ReturningCall,
    /// Whole lines before a statement.
    PrecedingLines(String),
}

impl Wrapper {
    /// Whether ty may miss an error because of it.
    pub(super) fn is_lossy(&self) -> bool {
        matches!(self, Self::UnknownValue | Self::DetachedReceiver)
    }

    fn get_prefix_and_suffix(&self) -> (&str, &str) {
        match self {
            Self::WidenedString => ("((", ").strip())"),
            Self::WidenedLiteral => ("([", "][0])"),
            Self::PositiveTest => ("(", " and not 0.5)"),
            Self::CaseGuard => (" if (not 0.5)", ""),
            Self::OperandGroup => ("(", ")"),
            Self::UnnarrowedValue | Self::DetachedReceiver => ("((", ",)[0])"),
            Self::UnknownValue => ("((", ", [][0])[1])"),
            Self::ReturningCall => ("(", " if 1 else 0)"),
            Self::PrecedingLines(lines) => (lines, ""),
        }
    }
}

#[derive(Default)]
pub(super) struct Wrappers(Vec<(TextRange, Wrapper)>);

impl Wrappers {
    /// Of two wrappers with the same `range`, the first is the outer one.
    pub(super) fn wrap_range(&mut self, range: TextRange, wrapper: Wrapper) {
        self.0.push((range, wrapper));
    }

    pub(super) fn retain_wrappers(&mut self, should_keep: impl Fn(&Wrapper) -> bool) {
        self.0.retain(|(_, wrapper)| should_keep(wrapper));
    }

    /// The insertions, in the order that they need at equal offsets.
    pub(super) fn into_edits(mut self) -> Vec<Edit> {
        self.0.sort_by_key(|(range, _)| (range.start(), Reverse(range.end())));
        let wrappers = self.0.iter();
        let prefixes = wrappers.clone().map(|(range, wrapper)| {
            let (prefix, _) = wrapper.get_prefix_and_suffix();
            (range.start(), prefix)
        });
        let suffixes = wrappers.rev().map(|(range, wrapper)| {
            let (_, suffix) = wrapper.get_prefix_and_suffix();
            (range.end(), suffix)
        });
        (suffixes.chain(prefixes).filter(|(_, text)| !text.is_empty()))
            .map(|(offset, text)| Edit::new_insertion(offset.into(), text.into(), Vec::new()))
            .collect()
    }
}
