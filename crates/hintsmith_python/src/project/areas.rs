//! Tells production code from tests, scripts and the other code that supports it.

use super::Project;
use super::files::{is_test, list_parent_directories, split_directory};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Area {
    Production,
    Tests,
    Scripts,
    Examples,
    Docs,
    Benchmarks,
    Migrations,
}

impl Project {
    pub fn classify_path(&self, path: &str) -> Area {
        if is_test(path) {
            return Area::Tests;
        }
        for directory in list_parent_directories(path) {
            let (parent, name) = split_directory(directory.trim_end_matches('/'));
            // Inside a package, as in `django/db/migrations`, these names are those of modules.
            if name == "src" || (!parent.is_empty() && self.is_package(parent)) {
                break;
            }
            return match name {
                "test" | "testing" | "e2e" => Area::Tests,
                _ if name.ends_with("_tests") || name.ends_with("-tests") => Area::Tests,
                "scripts" | "script" | "bin" | "ci" | ".ci" | ".github" => Area::Scripts,
                "tools" if !self.is_package(directory) => Area::Scripts,
                "examples" | "example" | "samples" | "demo" | "demos" => Area::Examples,
                "docs" | "doc" | "docs_src" => Area::Docs,
                "benchmarks" | "benchmark" | "benches" | "bench" | "asv_bench" => Area::Benchmarks,
                "migrations" | "alembic" if !self.is_package(directory) => Area::Migrations,
                _ => continue,
            };
        }
        match path {
            "noxfile.py" | "fabfile.py" | "dodo.py" | "manage.py" => Area::Scripts,
            _ => Area::Production,
        }
    }
}
