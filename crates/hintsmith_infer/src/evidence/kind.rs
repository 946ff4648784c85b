//! The kinds of evidence. Each is a feature of the model; `reasons` has their text.

macro_rules! evidence_kinds {
    ($($name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum EvidenceKind { $($name,)* }

        impl EvidenceKind {
            pub const ALL: &[EvidenceKind] = &[$(EvidenceKind::$name,)*];
        }
    };
}

evidence_kinds! {
    SpecialMethod,
    Convention,
    ReturnsNothing,
    EmptyBody,
    AlwaysRaises,
    ReturnsSelf,
    Returned,
    Yielded,
    Default,
    Argument,
    ArgumentByName,
    Assigned,
    Contents,
    Rebound,
    OneOfValues,
    PassedToDeclared,
    PassedOn,
    PassedAsPart,
    Carried,
    StoredIn,
    ReturnedAs,
    Alternative,
    Compared,
    Operand,
    LibraryParent,
    DeclaredParent,
    Parent,
    Override,
    Overrides,
    Sibling,
    Property,
    Callback,
    Forwarded,
    Option,
    ParsedOptions,
    Fixture,
    Documented,
    Required,
    Tested,
    TestedOrOther,
    HasMembers,
    LinkedMembers,
    Structure,
    ElementUse,
    Identity,
    Decorator,
    Generalised,
    AllValues,
    Literals,
    DefaultOrOther,
    BaseClass,
    CoveringAlias,
    ClassVariable,
    Anything,
    Predicted,
    Retrieved,
    Linked,
    NamesakeMembers,
    ClassName,
    PluralName,
    AliasName,
    SameInterface,
    DeclaredNamesake,
    Namesake,
    NamesakeInFile,
    SimilarName,
    VariableName,
    SingularName,
    RelatedName,
}

impl EvidenceKind {
    /// Whether this kind is a direct observation of the slot. Depends on the variant order.
    pub(crate) fn is_observation(self) -> bool {
        self < Self::Generalised
    }

    /// Whether this kind is based on more than a name. Depends on the variant order.
    pub fn is_code_evidence(self) -> bool {
        self < Self::ClassVariable
    }
}
