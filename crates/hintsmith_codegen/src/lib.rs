//! Writes types as safe source text: annotations, imports, stubs and guards.

mod annotation;
mod eligibility;
mod guards;
mod imports;
mod stub;
mod style;

pub use annotation::render::Aliases;
pub use annotation::{AnnotatedFile, Editor};
pub use eligibility::runtime::{RuntimeAnnotationAnalysis, RuntimeUse};
pub use eligibility::slots::{
    is_annotatable, is_checked_as_receiver, is_ignored, is_optional_attribute, is_optional_variable,
};
pub use guards::{Guard, Guards, is_guardable};
pub use imports::symbols::{resolve_import, resolve_symbol};
pub use stub::{
    LineSource, Stub, StubGenerator, StubHeader, TracedAttribute, generate_placeholder,
};
