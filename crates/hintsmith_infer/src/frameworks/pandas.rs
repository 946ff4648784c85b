//! pandas. `numpy` has the rules for operators.

use super::tables::{Table, matches_name};
use super::{Framework, FrameworkFunction, Tracer, numpy};
use crate::evidence::SlotEvidence;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

const FRAME: &str = "pandas.core.frame:DataFrame";

pub(super) const FRAMEWORK: Framework = Framework {
    packages: &["pandas"],
    stub_package: Some("pandas-stubs"),
    classes: &[("pandas", &["DataFrame", "Series"])],
    accesses: ACCESSES,
    functions: &[("pandas", &["crosstab get_dummies melt merge pivot_table() -> DataFrame"])],
    resolve_placeholder: numpy::FRAMEWORK.resolve_placeholder,
    infer_slot_type,
    infer_expression_type,
    ..Framework::EMPTY
};

const ACCESSES: Table = &[
    (
        FRAME,
        &["T: DataFrame", "assign corr cov join melt merge pivot* query set_index() -> DataFrame"],
    ),
    (FRAME, &["reset_index select_dtypes() -> DataFrame"]),
    ("pandas.core.series:Series", &["map value_counts() -> Series", "to_frame() -> DataFrame"]),
    (
        "pandas.core.generic:NDFrame",
        &[
            "abs astype clip copy diff drop drop_duplicates dropna fillna head isna() -> Receiver",
            "notna rank reindex rename replace round shift sort_index sort_values() -> Receiver",
            "to_numpy() -> ndarray",
        ],
    ),
];

const FRAME_MEMBERS: &str =
    "assign iterrows itertuples melt pivot pivot_table select_dtypes set_index";

fn infer_slot_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    let is_named = matches_name("df df_* *_df dataframe", function.slot.name);
    let uses_columns = evidence.constraints.requires_member("columns")
        && function.tracer.imports_package("pandas");
    let distinctive = if is_named || uses_columns { "*" } else { FRAME_MEMBERS };
    function
        .match_members(evidence, distinctive, "DataFrame")
        .filter(|_| !evidence.constraints.is_narrowed)
}

fn infer_expression_type(tracer: &Tracer, node: Node) -> Option<Type> {
    match node.kind() {
        // With `inplace=True` a method returns `None`.
        Kind::Call if node.get_keyword_argument("inplace").is_some() => Some(Type::Unknown),
        Kind::Subscript => {
            let frame = tracer.get_type(node.field(Field::Value)?).exclude_none();
            let key = node.field(Field::Subscript).filter(|_| frame.is_class(FRAME))?;
            match key.kind() {
                Kind::String => tracer.lookup_class("Series"),
                Kind::List | Kind::Slice => Some(frame),
                _ => numpy::find_container(tracer, [key].into_iter()).map(|_| frame),
            }
        }
        _ => None,
    }
}

pub(super) fn resolve_word(tracer: &Tracer, word: &str) -> Option<Type> {
    let name = word.strip_prefix("pd.").or(word.strip_prefix("pandas.")).unwrap_or(word);
    let class =
        ["DataFrame", "Series"].into_iter().find(|class| class.eq_ignore_ascii_case(name))?;
    tracer.lookup_class(class)
}
