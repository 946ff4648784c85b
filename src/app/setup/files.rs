//! The two files that hold the App's settings.

use std::fs::DirBuilder;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::registration::App;
use crate::github::derive_api_url;
use hintsmith_system::paths::PathExt;

const SETTINGS_FILE: &str = "hintsmith.env";
const KEY_FILE: &str = "private-key.pem";
const DEFAULT_SERVER_URL: &str = "https://github.com";

pub(super) struct OutputDirectory {
    /// As given on the command line.
    path: PathBuf,
    /// The key file's absolute path, so that the server can start in any directory.
    key_setting: String,
}

impl OutputDirectory {
    /// Checks in advance that the files can be saved: GitHub returns the private key only once.
    pub fn new(path: &Path) -> Result<Self> {
        let key_path = std::path::absolute(path.join(KEY_FILE))?;
        let key_setting = key_path.to_str().map(|_| key_path.to_slash_string());
        let key_setting = key_setting.filter(|value| is_portable_value(value)).with_context(|| {
            format!(
                "a settings file cannot contain {}; set --out to a directory whose path is UTF-8, \
                 with no apostrophe or backslash",
                path.display()
            )
        })?;
        let directory = Self { path: path.to_owned(), key_setting };
        for file in [directory.get_settings_path(), directory.get_key_path()] {
            ensure!(
                file.symlink_metadata().is_err(),
                "{} exists already; move it, or set --out to another directory",
                file.display()
            );
        }
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        (builder.recursive(true).create(path))
            .and_then(|()| create_private_file(path, "A test that files can be written here."))
            .with_context(|| format!("cannot write in {}", path.display()))?;
        Ok(directory)
    }

    pub fn get_settings_path(&self) -> PathBuf {
        self.get_path(SETTINGS_FILE)
    }

    pub fn get_key_path(&self) -> PathBuf {
        self.get_path(KEY_FILE)
    }

    /// The path of the settings file, quoted for a shell.
    pub fn quote_settings_path(&self) -> String {
        quote_value(&self.get_settings_path().to_string_lossy())
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.path.strip_prefix(".").unwrap_or(&self.path).join(name)
    }

    pub fn save_settings(
        &self,
        app: &App,
        secret: &str,
        server_url: &str,
        api_url: &str,
    ) -> Result<()> {
        let id = app.id.to_string();
        let mut settings = vec![
            ("APP_ID", id.as_str()),
            ("PRIVATE_KEY_FILE", &self.key_setting),
            ("WEBHOOK_SECRET", secret),
        ];
        if server_url != DEFAULT_SERVER_URL || api_url != derive_api_url(DEFAULT_SERVER_URL) {
            settings.extend([("GITHUB_URL", server_url), ("GITHUB_API_URL", api_url)]);
        }
        let lines = settings
            .iter()
            .map(|(name, value)| format!("HINTSMITH_{name}={}\n", quote_value(value)));
        // Attempt both writes even if one fails.
        let key = self.create_file(KEY_FILE, &app.pem);
        match (key, self.create_file(SETTINGS_FILE, &lines.collect::<String>())) {
            (Err(first), Err(second)) => bail!("{first:#}; {second:#}"),
            (key, settings) => key.and(settings),
        }
    }

    fn create_file(&self, name: &str, text: &str) -> Result<()> {
        let path = self.get_path(name);
        let format_error = || format!("cannot write {}", path.display());
        let file = create_private_file(&self.path, text).with_context(format_error)?;
        if let Err(failure) = file.persist_noclobber(&path) {
            let (_, temp_path) = failure.file.keep()?;
            bail!(
                "{} ({}), so it is saved as {}",
                format_error(),
                failure.error,
                temp_path.display()
            );
        }
        Ok(())
    }
}

/// A temporary file has mode 0600 from its creation.
fn create_private_file(directory: &Path, text: &str) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix_in("hintsmith-", directory)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Whether dotenvy, systemd and Compose all read `value` verbatim. Their escape rules differ.
pub(super) fn is_portable_value(value: &str) -> bool {
    !value.is_empty() && !value.contains(|c: char| c.is_control() || matches!(c, '\'' | '\\'))
}

/// Quotes only if necessary, because `docker run --env-file` treats quotes as part of the value.
fn quote_value(value: &str) -> String {
    let is_bare =
        value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-:+@".contains(&byte));
    if is_bare { value.to_owned() } else { format!("'{value}'") }
}
