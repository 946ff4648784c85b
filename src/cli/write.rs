//! Writes a patch to disk, completely or not at all.

mod metadata;
mod operation;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;

use hintsmith_engine::FilePatch;
use hintsmith_system::interrupt::{defer_interrupts, is_interrupted};
use hintsmith_system::paths::PathExt;
use operation::Operation;

/// A change to the file at `path`, which is relative to the root of the transaction.
#[derive(Clone, Copy)]
pub(super) struct FileChange<'a> {
    pub path: &'a str,
    pub action: Action<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action<'a> {
    Create(&'a [u8]),
    Replace { old_bytes: &'a [u8], new_bytes: &'a [u8] },
    Remove,
}

impl<'a> From<&'a FilePatch> for FileChange<'a> {
    fn from(file: &'a FilePatch) -> Self {
        let action = match file.is_new {
            true => Action::Create(&file.new_bytes),
            false => Action::Replace { old_bytes: &file.old_bytes, new_bytes: &file.new_bytes },
        };
        Self { path: &file.path, action }
    }
}

impl FileChange<'_> {
    fn describe_failure(&self) -> String {
        let verb = match self.action {
            Action::Create(_) => "create",
            Action::Replace { .. } => "replace",
            Action::Remove => "remove",
        };
        format!("cannot {verb} {}", self.path)
    }
}

pub fn write_patch(root: &Path, files: &[FilePatch]) -> Result<()> {
    write_changes(root, files.iter().map(FileChange::from))
}

/// A patch is valid only as a whole, so an error or a signal rolls back every change.
pub(super) fn write_changes<'a>(
    root: &Path,
    changes: impl IntoIterator<Item = FileChange<'a>>,
) -> Result<()> {
    // Declared first, so that the temporary files are removed before it is released.
    let _critical_section = defer_interrupts();
    let mut transaction = Transaction::default();
    let result =
        transaction.stage_changes(root, changes).and_then(|()| transaction.commit_changes());
    result.map_err(|error| match transaction.roll_back_changes() {
        Ok(()) => error.context("nothing was written"),
        Err(rollback_error) => anyhow!("{error:#}; {rollback_error:#}"),
    })
}

#[derive(Default)]
struct Transaction<'a> {
    operations: Vec<Operation<'a>>,
    /// Parents come before their children.
    created_directories: Vec<PathBuf>,
}

impl<'a> Transaction<'a> {
    fn stage_changes(
        &mut self,
        root: &Path,
        changes: impl IntoIterator<Item = FileChange<'a>>,
    ) -> Result<()> {
        let mut changes_by_inode = BTreeMap::new();
        for change in changes {
            ensure!(!is_interrupted(), "the run was interrupted");
            let path =
                self.resolve_path(root, change).with_context(|| change.describe_failure())?;
            if let Action::Replace { .. } = change.action
                && let Some(inode) = metadata::find_shared_inode(&path)
                && let Some(other) = changes_by_inode.insert(inode, change)
            {
                ensure!(
                    other.action == change.action,
                    "{} and {} are hard links to one file, but need different annotations",
                    other.path,
                    change.path
                );
                continue;
            }
            self.operations.push(
                Operation::stage_change(path, change).with_context(|| change.describe_failure())?,
            );
        }
        // A write in place can run out of space, so it comes before the renames.
        self.operations.sort_by_key(|operation| !operation.is_in_place());
        Ok(())
    }

    /// The path without symbolic links. Creates the directory of a new file.
    fn resolve_path(&mut self, root: &Path, change: FileChange) -> Result<PathBuf> {
        let path = root.join(change.path);
        let (directory, name) =
            path.parent().zip(path.file_name()).context("it has no file name")?;
        if let Action::Create(_) = change.action {
            let missing_directories = directory.ancestors().take_while(|parent| !parent.exists());
            for parent in missing_directories.collect_vec().into_iter().rev() {
                // A path that ends in `..` exists as soon as its parent does.
                if !parent.exists() {
                    fs::create_dir(parent)?;
                    self.created_directories.push(parent.to_owned());
                }
            }
        }
        let real_path = match change.action {
            Action::Replace { .. } => path.to_real_path()?,
            _ => directory.to_real_path()?.join(name),
        };
        ensure!(
            real_path.starts_with(root.to_real_path()?),
            "it is a link that leads out of the project"
        );
        Ok(real_path)
    }

    fn commit_changes(&mut self) -> Result<()> {
        for operation in &self.operations {
            ensure!(
                operation.is_target_unchanged(),
                "{} changed while it was being checked; run this again",
                operation.change.path
            );
        }
        for operation in &mut self.operations {
            ensure!(!is_interrupted(), "the run was interrupted");
            operation.commit_change().with_context(|| operation.change.describe_failure())?;
        }
        Ok(())
    }

    fn roll_back_changes(mut self) -> Result<()> {
        // Dropping the uncommitted operations first frees the space of their temporary files.
        self.operations.retain(Operation::has_modified_target);
        let failures = self.operations.into_iter().rev().filter_map(|operation| {
            let path = operation.change.path;
            operation.roll_back_change().err().map(|error| format!("{path} ({error})"))
        });
        let failures = failures.collect_vec();
        for directory in self.created_directories.iter().rev() {
            fs::remove_dir(directory).ok();
        }
        ensure!(failures.is_empty(), "these files could not be restored: {}", failures.join(", "));
        Ok(())
    }
}
