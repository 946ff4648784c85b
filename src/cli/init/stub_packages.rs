//! Finds the stub packages that a project's imports lack.

use std::fs;

use itertools::Itertools;

use hintsmith_checker::Environment;
use hintsmith_checker::dependencies::is_manifest;
use hintsmith_python::project::{Project, read_config};

/// On each line, a top-level module without types of its own, and the package with its stubs.
const STUB_PACKAGES: &str = include_str!("stub_packages.txt");

/// Those that are neither installed nor declared, in the order of their modules.
pub fn list_missing_stub_packages(
    project: &Project,
    environment: &Environment,
) -> Vec<&'static str> {
    let imported = project.collect_top_level_imports();
    let manifests = read_manifests(project);
    let is_name_character = |character: char| character.is_alphanumeric() || character == '-';
    let declared = manifests.split(|character| !is_name_character(character)).counts();
    let is_missing = |&(module, package): &(&str, &str)| {
        let is_typed = environment.site_packages.iter().any(|directory| {
            directory.join(format!("{module}-stubs")).is_dir()
                || directory.join(module).join("py.typed").is_file()
        });
        !is_typed
            && project.find_module_file(module).is_none()
            && !declared.contains_key(&*package.to_lowercase())
    };
    let entries = STUB_PACKAGES.lines().filter_map(|line| line.split_once(' '));
    let entries = entries.filter(|(module, _)| imported.contains(module)).filter(is_missing);
    entries.map(|(_, package)| package).unique().collect()
}

/// The joined texts of the project's manifests, with package names normalized.
fn read_manifests(project: &Project) -> String {
    let paths = ["", "requirements/"].into_iter().flat_map(|directory| {
        let entries = fs::read_dir(project.root.join(directory)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| is_manifest(name)).map(move |name| format!("{directory}{name}"))
    });
    let mut texts = paths.filter_map(|path| read_config(&project.root, &path).ok()?);
    texts.join("\n").to_lowercase().replace('_', "-")
}
