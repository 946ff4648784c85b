//! Python code that may use the project, but that is not among its readable modules.

use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;

use super::source::read_lossy_text;
use super::{Project, list_python_files, split_directory};

#[derive(Clone, Copy, PartialEq)]
pub enum UnanalyzedKind {
    Notebook,
    /// It has no `.py` extension.
    Script,
    /// A module whose encoding or line ends are not supported.
    Unreadable,
    /// A module outside the project root.
    Outer,
}

pub struct UnanalyzedFile {
    /// Relative to the project root.
    pub path: String,
    pub kind: UnanalyzedKind,
    /// For a notebook, its code cells.
    pub text: String,
}

impl Project {
    /// The notebooks, scripts and unreadable modules in the project.
    pub fn read_unanalyzed_files(&self) -> Vec<UnanalyzedFile> {
        let others = self.get_other_python_files().iter().map(|path| {
            let is_notebook = path.ends_with(".ipynb");
            (path, if is_notebook { UnanalyzedKind::Notebook } else { UnanalyzedKind::Script })
        });
        let unreadable = self.files.iter().filter(|file| file.source.is_err());
        let unreadable = unreadable.map(|file| (&file.path, UnanalyzedKind::Unreadable));
        let files = others.chain(unreadable).map(|(path, kind)| (path.clone(), kind));
        let mut files = read_files(&self.root, files.collect());
        files.retain(|UnanalyzedFile { path, text, .. }| {
            split_directory(path).1.contains('.')
                || text.lines().next().is_some_and(is_python_shebang)
        });
        files
    }

    /// The modules that are outside the project, and below its ancestor `level_count` levels up.
    pub fn read_outer_files(&self, level_count: usize) -> Vec<UnanalyzedFile> {
        let Some(ancestor) = self.root.ancestors().nth(level_count) else { return Vec::new() };
        let mut paths = list_python_files(ancestor);
        paths.retain(|path| !ancestor.join(path).starts_with(&self.root));
        let files = paths.into_iter().map(|path| "../".repeat(level_count) + &path);
        read_files(&self.root, files.map(|path| (path, UnanalyzedKind::Outer)).collect())
    }
}

fn is_python_shebang(line: &str) -> bool {
    line.starts_with("#!") && (line.contains("python") || line.contains("uv run"))
}

/// `None` if `notebook` is not valid, as during a merge conflict.
fn extract_code_cells(notebook: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(notebook).ok()?;
    let cells = notebook["cells"].as_array()?.iter().filter(|cell| cell["cell_type"] == "code");
    let lines = cells.flat_map(|cell| {
        // The source is a list of lines, or one string.
        let parts =
            cell["source"].as_array().map_or(std::slice::from_ref(&cell["source"]), Vec::as_slice);
        parts.iter().filter_map(Value::as_str).chain(["\n"])
    });
    Some(lines.collect())
}

fn read_files(root: &Path, files: Vec<(String, UnanalyzedKind)>) -> Vec<UnanalyzedFile> {
    let files = files.into_par_iter().filter_map(|(path, kind)| {
        let text = read_lossy_text(&root.join(&path))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let code = (kind == UnanalyzedKind::Notebook).then(|| extract_code_cells(&text));
        Some(UnanalyzedFile { text: code.flatten().unwrap_or(text), path, kind })
    });
    files.collect()
}
