//! The diagnostic type of every checker, and the classification of their rules.

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use hintsmith_python::project::FileId;

/// The phrases with which the checkers report a path that returns no value.
const MISSING_RETURN_PHRASES: &[&str] = &[
    "missing return",
    "implicitly return",
    "all code paths",
    "missing an explicit",
    "return value expected",
];

/// What a diagnostic is about, whichever checker reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// An argument has the wrong type.
    ArgumentType,
    /// The arguments do not match the parameters in number or name.
    ArgumentBinding,
    /// No overload accepts the arguments.
    NoOverload,
    NotCallable,
    Assignment,
    Attribute,
    /// Some member of a union lacks the attribute.
    UnionAttribute,
    Subscript,
    Iteration,
    Operator,
    Return,
    MissingReturn,
    AnyReturn,
    Yield,
    EmptyBody,
    /// The result of a function that returns only `None` is used.
    NoneResult,
    Override,
    /// An override whose whole signature is incompatible, whatever its types.
    SignatureOverride,
    UntypedVariable,
    UntypedDefinition,
    UntypedCall,
    /// A check, a cast or a branch that the types make redundant.
    RedundantCode,
    UnusedIgnore,
    UnusedAwaitable,
    Deprecated,
    UnresolvedImport,
    UndefinedName,
    Syntax,
    Crash,
    Other,
}

/// The rules of each kind, separated by whitespace: those of ty, mypy, pyright and pyrefly, in that
/// order. Pyright's are in lower case.
#[rustfmt::skip]
const RULES: &[(DiagnosticKind, &str)] = {
    use DiagnosticKind::*;
    &[
        (ArgumentType, "invalid-argument-type invalid-super-argument arg-type reportargumenttype
            reportunknownargumenttype bad-argument-type incompatible-overload-argument
            unknown-argument-type"),
        (ArgumentBinding, "missing-argument unknown-argument too-many-positional-arguments
            parameter-already-assigned positional-only-parameter-as-kwarg
            pydantic-discarded-extra-argument call-arg bad-argument-count bad-keyword-argument
            potential-bad-keyword-argument unexpected-positional-argument"),
        (NoOverload, "no-matching-overload call-overload"),
        (NotCallable, "call-non-callable reportoptionalcall not-callable"),
        (Assignment, "invalid-assignment unsound-assignment assignment method-assign
            reportassignmenttype bad-assignment instance-var-assign"),
        (Attribute, "unresolved-attribute possibly-missing-attribute invalid-attribute-access
            attr-defined reportattributeaccessissue reportoptionalmemberaccess
            reportfunctionmemberaccess missing-attribute implicitly-defined-attribute"),
        (UnionAttribute, "union-attr"),
        (Subscript, "not-subscriptable index-out-of-bounds index reportindexissue
            reportoptionalsubscript bad-index"),
        (Iteration, "not-iterable reportoptionaliterable"),
        (Operator, "unsupported-operator operator reportoperatorissue reportoptionaloperand
            unsupported-operation"),
        (Return, "invalid-return-type unsound-return-statement return return-value exit-return
            reportreturntype bad-return unannotated-return unknown-return-type"),
        (AnyReturn, "no-any-return no-any-return-explicit no-any-return-implicit"),
        (Yield, "invalid-yield unsound-yield"),
        (EmptyBody, "empty-body"),
        (NoneResult, "func-returns-value"),
        (Override, "invalid-method-override invalid-attribute-override invalid-dataclass-override
            invalid-explicit-override invalid-named-tuple-override missing-override-decorator
            override-of-final-method override-of-final-variable override explicit-override
            mutable-override reportincompatiblemethodoverride reportincompatiblevariableoverride
            reportimplicitoverride bad-override bad-override-mutable-attribute
            bad-override-param-name bad-param-name-override"),
        (UntypedVariable, "var-annotated"),
        (UntypedDefinition, "no-untyped-def"),
        (UntypedCall, "no-untyped-call"),
        (RedundantCode, "redundant-cast redundant-final-classvar redundant-expr redundant-self
            unreachable reportunnecessarycast reportunnecessarycomparison reportunnecessarycontains
            reportunnecessaryisinstance reportunreachable redundant-condition unnecessary-comparison
            unnecessary-type-conversion unreachable-except-clause unreachable-match-case"),
        (UnusedIgnore, "unused-ignore-comment unused-type-ignore-comment unused-ignore
            reportunnecessarytypeignorecomment unused-type-ignore"),
        (UnusedAwaitable, "unused-awaitable"),
        (Deprecated, "deprecated reportdeprecated"),
        (UndefinedName, "unresolved-reference possibly-unresolved-reference name-defined
            reportundefinedvariable unknown-name"),
        (Syntax, "invalid-syntax invalid-syntax-in-forward-annotation experimental-syntax syntax
            parse-error"),
        (Crash, "crash"),
    ]
};

static KINDS_BY_RULE: LazyLock<FxHashMap<&str, DiagnosticKind>> = LazyLock::new(|| {
    let rules = RULES.iter();
    rules
        .flat_map(|&(kind, codes)| codes.split_whitespace().map(move |code| (code, kind)))
        .collect()
});

impl DiagnosticKind {
    fn from_rule(code: &str, message: &str) -> Self {
        let has_phrase = |phrase: &&str| message.to_lowercase().contains(phrase);
        match KINDS_BY_RULE.get(code) {
            Some(Self::Return) if MISSING_RETURN_PHRASES.iter().any(has_phrase) => {
                Self::MissingReturn
            }
            Some(Self::Override) if message.starts_with("Signature of") => Self::SignatureOverride,
            Some(&kind) => kind,
            // ty uses the same rule for a name that a resolved module lacks.
            None if code == "unresolved-import" && message.starts_with("Cannot resolve") => {
                Self::UnresolvedImport
            }
            None => Self::Other,
        }
    }

    pub fn is_argument(self) -> bool {
        matches!(self, Self::ArgumentType | Self::ArgumentBinding)
    }

    pub fn is_return(self) -> bool {
        matches!(self, Self::Return | Self::MissingReturn | Self::AnyReturn)
    }

    pub fn is_override(self) -> bool {
        matches!(self, Self::Override | Self::SignatureOverride)
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// The name of the checker that reported it.
    pub checker: &'static str,
    pub kind: DiagnosticKind,
    /// The rule's name, such as `invalid-argument-type`. Compare `kind` instead of testing it.
    pub code: String,
    pub message: String,
    /// In the text that was checked.
    pub range: Range<usize>,
    /// The start offsets of the project definitions that it refers to, in the same text.
    pub related_locations: Vec<(FileId, usize)>,
}

impl Diagnostic {
    pub fn new(checker: &'static str, code: String, message: String, range: Range<usize>) -> Self {
        let kind = DiagnosticKind::from_rule(&code, &message);
        Self { checker, kind, code, message, range, related_locations: Vec::new() }
    }

    /// For a checker that failed on the code at `offset`.
    pub fn from_crash(checker: &'static str, message: String, offset: usize) -> Self {
        Self::new(checker, "crash".into(), message, offset..offset)
    }

    /// The callee or the overridden member that ty names.
    pub fn find_subject(&self) -> Option<&str> {
        let quoted = self.message.split('`').nth(1).unwrap_or_default();
        quoted.rsplit('.').next().filter(|_| self.kind.is_argument() || self.kind.is_override())
    }

    /// The text of the type that ty expected.
    pub fn find_expected_type(&self) -> Option<&str> {
        self.message.split_once("Expected `")?.1.split('`').next()
    }

    /// ty writes `~None` for a value that cannot be `None`.
    pub fn mentions_none(&self) -> bool {
        self.message.replace("~None", "").contains("None")
    }

    /// The codes with which `# type: ignore[...]` suppresses only this diagnostic. `None` if
    /// mypy's code for it is unknown.
    pub fn list_ignore_codes(&self) -> Option<Vec<String>> {
        match (self.checker, self.code.as_str()) {
            ("mypy", code) => Some(vec![code.into()]),
            ("ty", code @ "invalid-method-override") => {
                Some(vec!["override".into(), format!("ty:{code}")])
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DiagnosticKind::*;
    use super::*;

    #[test]
    fn rule_is_classified_by_its_whole_name() {
        for (code, message, expected) in [
            ("arg-type", "", ArgumentType),
            ("reportargumenttype", "", ArgumentType),
            ("missing-attribute-patch-target", "", Other),
            ("type-arg", "", Other),
            ("parameter-already-assigned", "", ArgumentBinding),
            ("func-returns-value", "", NoneResult),
            ("return", "Missing return statement", MissingReturn),
            ("return-value", "Incompatible return value type", Return),
            ("override", "Signature of \"run\" incompatible with supertype", SignatureOverride),
            ("unresolved-import", "Cannot resolve imported module `a`", UnresolvedImport),
            ("unresolved-import", "Module `a` has no member `b`", Other),
        ] {
            assert_eq!(DiagnosticKind::from_rule(code, message), expected, "{code}: {message}");
        }
    }

    #[test]
    fn no_rule_has_two_kinds() {
        let rule_count = RULES.iter().flat_map(|(_, codes)| codes.split_whitespace()).count();
        assert_eq!(KINDS_BY_RULE.len(), rule_count);
    }
}
