//! Path conversions that give comparable results on every platform.

use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

pub trait PathExt {
    /// `Path::canonicalize` without Windows's verbatim prefix, `\\?\`. A path with that prefix
    /// equals none from git, ty or a checker, and many programs reject it.
    fn to_real_path(&self) -> io::Result<PathBuf>;

    /// The text with `/` between components, and U+FFFD for invalid UTF-8.
    fn to_slash_string(&self) -> String;
}

impl PathExt for Path {
    fn to_real_path(&self) -> io::Result<PathBuf> {
        #[expect(clippy::disallowed_methods, reason = "this is the replacement")]
        let path = self.canonicalize()?;
        Ok(path.to_str().and_then(strip_verbatim_prefix).map_or(path, PathBuf::from))
    }

    fn to_slash_string(&self) -> String {
        self.to_string_lossy().replace(MAIN_SEPARATOR, "/")
    }
}

/// Long paths lose it too, unlike with `dunce`, so that each starts with its directory's path.
/// The standard library adds it again where a system call needs it.
fn strip_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    match rest.strip_prefix(r"UNC\") {
        Some(share) => Some(format!(r"\\{share}")),
        None => (rest.get(1..3) == Some(r":\")).then(|| rest.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verbatim_prefix_is_stripped_from_drives_and_shares_only() {
        for (path, expected) in [
            (r"\\?\C:\src\a.py", Some(r"C:\src\a.py")),
            (r"\\?\UNC\server\share\a.py", Some(r"\\server\share\a.py")),
            (r"\\?\Volume{1}\a.py", None),
            ("/src/a.py", None),
        ] {
            assert_eq!(strip_verbatim_prefix(path).as_deref(), expected);
        }
    }
}
