//! Python projects, their settings and syntax, the type value, and annotation coverage.

pub mod coverage;
pub mod definitions;
mod macros;
pub mod project;
pub mod syntax;
pub mod text;
pub mod types;
