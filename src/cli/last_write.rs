//! Recognises the uncommitted output of the last `--write`.
//!
//! Annotations are facts to the engine. A repeated command would take its own for the authors',
//! and spread their uncertainty to further slots in each run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::run_with_spinner;
use crate::git::find_head_commit;
use crate::llm_args::find_user_cache_directory;
use hintsmith_checker::Environment;
use hintsmith_engine::{Options, Progress, Report, compute_short_digest, run_in_thread_pool};
use hintsmith_python::project::{Project, Settings};
use hintsmith_system::cache::{Entry, trim_cache};

const MAX_CACHE_BYTES: u64 = 10 << 20;
const DIGEST_FILE_NAME: &str = "digest";
pub(super) const REPEATED_NOTE: &str = "nothing has changed since this command wrote its \
    annotations; once they are committed, they count as evidence for further ones";

/// A command with its inputs, other than the project's files.
pub(super) struct Invocation {
    pub root: PathBuf,
    settings: Settings,
    options: Options,
    /// The command's own arguments, in any format.
    arguments: String,
}

impl Invocation {
    pub fn new(root: &Path, settings: &Settings, options: &Options, arguments: String) -> Self {
        // A preview shows what `--write` would add, so both have one digest.
        // Nor do the questions and their answers change what is inferred.
        let options = Options {
            allows_unconfirmed: false,
            lists_questions: false,
            lists_suggestions: false,
            answers: Vec::new(),
            ..options.clone()
        };
        Self { root: root.to_owned(), settings: settings.clone(), options, arguments }
    }

    /// Skips `task` if this command last wrote the project and no input has changed since.
    pub fn run_unless_repeated(
        &self,
        task: impl FnOnce(Progress) -> Result<Report>,
    ) -> Result<Report> {
        match self.is_repeated() {
            true => Ok(Report { notes: vec![REPEATED_NOTE.into()], ..Report::default() }),
            false => run_with_spinner(task),
        }
    }

    pub fn is_repeated(&self) -> bool {
        self.matches_recorded_digest().unwrap_or(false)
    }

    fn matches_recorded_digest(&self) -> Result<bool> {
        // A run that has written nothing must not create the cache.
        let cache = find_cache_directory()?;
        Ok(cache.join(self.compute_entry_name()).exists()
            && fs::read(self.open_entry()?.get_path().join(DIGEST_FILE_NAME))?
                == self.compute_digest()?)
    }

    /// Records the project as it now is.
    pub fn record_write(&self) -> Result<()> {
        let entry = self.open_entry()?;
        fs::write(entry.get_path().join(DIGEST_FILE_NAME), self.compute_digest()?)?;
        trim_cache(&find_cache_directory()?, MAX_CACHE_BYTES)
    }

    fn open_entry(&self) -> Result<Entry> {
        Entry::open_entry(&find_cache_directory()?, &self.compute_entry_name())
    }

    fn compute_entry_name(&self) -> String {
        compute_short_digest(&[&self.root.to_string_lossy(), &self.arguments])
    }

    fn compute_digest(&self) -> Result<Vec<u8>> {
        let Self { root, settings, options, .. } = self;
        let environment = Environment::find_environment(root, options.python.as_deref())?;
        // Installing a package changes the modification time of its site-packages directory.
        let program = std::env::current_exe()?;
        let paths = environment.site_packages.iter().chain(&options.model).chain([&program]);
        let get_time = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let times = Vec::from_iter(paths.map(|path| (path, get_time(path))));
        run_in_thread_pool(0, || {
            let project = Project::from_root(root, settings)?;
            let mut hasher = Sha256::new();
            hasher.update(serde_json::to_vec(settings)?);
            let (checker_files, commit) =
                (settings.checker_files.get_texts(), find_head_commit(root));
            hasher.update(format!(
                "{:?}",
                (options, &project.metadata, checker_files, commit, times)
            ));
            for file in project.iter_files() {
                hasher.update([&project[file].path, "\0", project.get_text(file), "\0"].concat());
            }
            Ok(hasher.finalize().to_vec())
        })
    }
}

fn find_cache_directory() -> Result<PathBuf> {
    Ok(find_user_cache_directory().context("there is no cache directory")?.join("hintsmith/writes"))
}
