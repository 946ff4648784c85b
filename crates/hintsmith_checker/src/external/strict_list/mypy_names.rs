//! The names that mypy gives to files when the project runs it. An override needs exactly those.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::external::CheckerAdapter;
use crate::external::annotation_rules::is_enabled;
use crate::external::mypy::Mypy;
use crate::external::settings::ConfigFiles;
use hintsmith_python::project::{FileId, Project};
use hintsmith_python::static_regex;
use hintsmith_python::text::is_dotted_name_character;

static_regex! {
    PACKAGE_ARGUMENT = r#"\bmypy\b.*[\s"'](?:-p|--package)\b"#;
}

/// For each of `files`, its name or the reason that no override can name it.
pub(super) fn list_module_names(
    project: &Project,
    settings: ConfigFiles,
    files: &[FileId],
) -> Result<Vec<Result<String, &'static str>>> {
    let (mypy, all) = (Mypy::new(settings)?, settings.all);
    let has_explicit_bases = mypy.settings.get("explicit_package_bases").is_some_and(is_enabled)
        || all.iter_task_texts().any(|text| text.contains("--explicit-package-bases"));
    let is_given_names = ["packages", "modules"].iter().any(|key| mypy.settings.contains_key(*key))
        || all.iter_task_texts().any(|text| PACKAGE_ARGUMENT.is_match(text));
    let bases = [mypy.list_search_directories(), vec![settings.directory.to_owned()]].concat();
    let imported = project.collect_top_level_imports();
    let names = Vec::from_iter(files.iter().map(|&file| {
        let path = all.project_directory.join(&project[file].path);
        let explicit_base = path.ancestors().find(|parent| bases.iter().any(|base| base == parent));
        let base = match explicit_base.filter(|_| has_explicit_bases) {
            _ if is_given_names => None,
            Some(base) => Some(base.to_owned()),
            // mypy rejects a file that it finds under two names, so its imported name is in use.
            None if imported.contains(project[file].get_top_package()) => None,
            None => Some(all.project_directory.join(find_package_base(project, file))),
        };
        let Some(base) = base else { return project[file].module.clone() };
        let stem = path.strip_prefix(base).unwrap_or(&path).with_extension("");
        stem.iter().map(|name| name.to_string_lossy()).filter(|name| name != "__init__").join(".")
    }));
    // A stub shares the name of its source.
    let sources = names.iter().zip(files).filter(|(_, file)| !project[**file].is_stub());
    let counts = sources.map(|(name, _)| name).counts();
    let validate_name = |(name, &file): (&String, &FileId)| {
        let file_name = project[file].path.rsplit('/').next().unwrap_or_default();
        let is_valid = !name.is_empty()
            && file_name.matches('.').count() == 1
            && name
                .chars()
                .all(|character| is_dotted_name_character(character) || character == '-');
        match counts.get(name) {
            _ if !is_valid => Err("it has no valid module name"),
            Some(2..) => Err("another file has the same module name"),
            _ => Ok(name.clone()),
        }
    };
    Ok(names.iter().zip(files).map(validate_name).collect())
}

/// The parent of the outermost package that contains `file`, or else the file's directory.
fn find_package_base(project: &Project, file: FileId) -> &Path {
    let path = Path::new(&project[file].path);
    let is_package = |directory: &&Path| {
        let mut names = ["__init__.py", "__init__.pyi"].into_iter();
        names.any(|name| project.find_file(&format!("{}/{name}", directory.display())).is_some())
    };
    let outermost = path.ancestors().skip(1).filter(is_package).last();
    outermost.unwrap_or(path).parent().unwrap_or(path)
}
