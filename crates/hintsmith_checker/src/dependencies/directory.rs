//! Reads manifests relative to one directory, and never outside the repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use globset::Glob;
use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::requirements::Requirements;
use hintsmith_python::project::parse_toml;
use hintsmith_system::paths::PathExt;

const MAX_MANIFEST_BYTES: u64 = 10_000_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Directory<'a> {
    /// The canonical path of the repository.
    pub root: &'a Path,
    /// Relative to `root`: empty, or with a final `/`.
    pub prefix: String,
}

impl<'a> Directory<'a> {
    pub(crate) fn from_root(root: &'a Path) -> Self {
        Self { root, prefix: String::new() }
    }

    /// The path of `name` relative to the repository, for notes.
    pub(crate) fn format_path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The canonical path of `name`, if it exists inside the repository.
    pub(crate) fn resolve_path(&self, name: &str) -> Option<PathBuf> {
        let path = self.root.join(&self.prefix).join(name).to_real_path().ok()?;
        (path.starts_with(self.root) && Path::new(name).is_relative()).then_some(path)
    }

    pub(crate) fn find_directory(&self, name: &str) -> Option<Self> {
        let path = self.resolve_path(name).filter(|path| path.is_dir())?;
        let components = path.strip_prefix(self.root).ok()?.iter();
        let prefix = components.map(|name| Some(format!("{}/", name.to_str()?)));
        Some(Self { root: self.root, prefix: prefix.collect::<Option<String>>()? })
    }

    /// The directories that match the glob `pattern`.
    pub(crate) fn find_matching_directories(&self, pattern: &str) -> Vec<Self> {
        let mut matches = BTreeSet::from([self.clone()]);
        for component in pattern.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let Ok(glob) = Glob::new(component) else { return Vec::new() };
            let matcher = glob.compile_matcher();
            let children = matches.iter().flat_map(|parent| {
                let names = parent.list_names("").into_iter().filter(|name| matcher.is_match(name));
                names.filter_map(|name| parent.find_directory(&name))
            });
            matches = children.collect();
        }
        matches.into_iter().collect()
    }

    /// The entries of `subdirectory`, sorted.
    pub(crate) fn list_names(&self, subdirectory: &str) -> Vec<String> {
        let entries = self.resolve_path(subdirectory).and_then(|path| fs::read_dir(path).ok());
        let entries = entries.into_iter().flatten().flatten();
        entries.flat_map(|entry| entry.file_name().into_string()).sorted().collect()
    }

    /// Adds a file that exists and cannot be read to `requirements.unparsed_files`.
    pub(crate) fn read_text(&self, name: &str, requirements: &mut Requirements) -> Option<String> {
        let path = self.resolve_path(name).filter(|path| path.is_file())?;
        let is_small = path.metadata().is_ok_and(|file| file.len() <= MAX_MANIFEST_BYTES);
        let bytes = is_small.then(|| fs::read(path).ok()).flatten();
        requirements.unparsed_files.extend(bytes.is_none().then(|| self.format_path(name)));
        // `decode` detects a byte-order mark: PowerShell saves `pip freeze` output as UTF-16.
        Some(UTF_8.decode(&bytes?).0.replace("\r\n", "\n"))
    }

    /// Parses TOML, or the JSON of `Pipfile.lock`.
    pub(crate) fn parse_file<T: DeserializeOwned>(
        &self,
        name: &str,
        requirements: &mut Requirements,
    ) -> Option<T> {
        let text = self.read_text(name, requirements)?;
        let parsed = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(&text).ok(),
            false => parse_toml(&text).ok(),
        };
        requirements.unparsed_files.extend(parsed.is_none().then(|| self.format_path(name)));
        parsed
    }
}
