//! Finds interpreters and programs from an environment's layout, without running any.

use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Environment;
use hintsmith_python::static_regex;
use hintsmith_system::paths::PathExt;

const PROGRAM_DIRECTORY_NAMES: [&str; 2] = ["bin", "Scripts"];
/// npm and version managers install batch files on Windows.
const PROGRAM_SUFFIXES: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat"] } else { &[""] };
/// The launchers of pip and uv have about 100 kB. A larger program is native.
const MAX_LAUNCHER_BYTES: u64 = 1 << 20;

static_regex! {
    LAUNCHER_SHEBANG = r#"#!"?([^"\x00\r\n]*python[\w.]*\.exe)"#;
}

/// The environment of `path`, which is one or the interpreter of one. No link is resolved.
pub(crate) fn get_prefix(path: &Path) -> PathBuf {
    let Some(directory) = path.parent().filter(|_| !path.is_dir()) else { return path.to_owned() };
    let is_program_directory = PROGRAM_DIRECTORY_NAMES.iter().any(|name| directory.ends_with(name));
    directory.parent().filter(|_| is_program_directory).unwrap_or(directory).to_owned()
}

/// The directories that can hold the programs of the environment at `prefix`. On Windows, conda
/// and a base installation have the interpreter in `prefix` itself.
pub(crate) fn list_program_directories(prefix: &Path) -> Vec<PathBuf> {
    let directories = PROGRAM_DIRECTORY_NAMES.iter().map(|name| prefix.join(name));
    directories.chain(cfg!(windows).then(|| prefix.to_owned())).collect()
}

pub(crate) fn find_interpreter(environment: &Environment) -> Option<PathBuf> {
    let site_packages =
        environment.site_packages.first().filter(|_| !environment.is_search_path)?;
    let mut directories = site_packages.ancestors().take(4).flat_map(list_program_directories);
    directories.find_map(|directory| find_python(&directory))
}

pub(crate) fn find_executable(directory: &Path, name: &str) -> Option<PathBuf> {
    let mut paths = PROGRAM_SUFFIXES.iter().map(|suffix| directory.join(format!("{name}{suffix}")));
    paths.find(|path| path.is_file())
}

/// Never a batch file, which cannot take an argument of several lines.
fn find_python(directory: &Path) -> Option<PathBuf> {
    let paths = ["python3", "python"].map(|name| directory.join(format!("{name}{EXE_SUFFIX}")));
    paths.into_iter().find(|path| path.is_file())
}

/// The interpreter that a Windows console script starts. pip and uv embed its path in the `.exe`,
/// and conda puts a script beside that.
fn find_launcher_interpreter(program: &Path) -> Option<PathBuf> {
    if program.with_file_name(format!("{}-script.py", program.file_stem()?.display())).is_file() {
        return program.ancestors().skip(1).take(2).find_map(find_python);
    }
    if program.metadata().ok()?.len() > MAX_LAUNCHER_BYTES {
        return None;
    }
    let bytes = fs::read(program).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let interpreter = PathBuf::from(&LAUNCHER_SHEBANG.captures_iter(&text).last()?[1]);
    // A relocatable environment has a relative path.
    Some(program.parent()?.join(interpreter)).filter(|path| path.is_file())
}

/// The interpreter in the shebang. For a shell script, such as pyenv's shim, the sibling Python.
pub(crate) fn find_script_interpreter(program: &Path, search_path: &[PathBuf]) -> Option<PathBuf> {
    if program.extension().is_some_and(|extension| extension == "exe") {
        return find_launcher_interpreter(program);
    }
    let mut head = Vec::new();
    File::open(program).ok()?.take(1024).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let mut words = head.strip_prefix("#!")?.lines().next()?.split_whitespace().map(Path::new);
    let runner = words.find(|word| !word.ends_with("env") && *word != Path::new("-S"))?;
    match runner.file_name()?.to_str()? {
        "node" => None,
        name if !name.starts_with("python") => find_python(program.to_real_path().ok()?.parent()?),
        _ if runner.is_absolute() => Some(runner.to_owned()),
        name => search_path.iter().find_map(|directory| find_executable(directory, name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_of_an_interpreter_follows_each_layout() {
        for path in ["env/bin/python", "env/Scripts/python.exe", "env/python.exe"] {
            assert_eq!(get_prefix(Path::new(path)), Path::new("env"));
        }
    }

    #[test]
    fn a_windows_launcher_names_its_interpreter() {
        let directory = tempfile::tempdir().unwrap();
        let write_file = |name: &str, bytes: &[u8]| {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, bytes).unwrap();
            path
        };
        let interpreter = write_file("my env/Scripts/python.exe", b"MZ");
        let shebang = format!("#!\"{}\"\r\nPK\x03\x04", interpreter.display());
        let launcher = write_file("tools/mypy.exe", &[b"MZ\xff#!\0", shebang.as_bytes()].concat());
        assert_eq!(find_script_interpreter(&launcher, &[]), Some(interpreter));

        let interpreter = write_file(&format!("conda/python{EXE_SUFFIX}"), b"MZ");
        write_file("conda/Scripts/mypy-script.py", b"");
        let launcher = write_file("conda/Scripts/mypy.exe", b"MZ");
        assert_eq!(find_script_interpreter(&launcher, &[]), Some(interpreter));

        let native_program = write_file("conda/Scripts/pyrefly.exe", b"MZ\0#!\0");
        assert_eq!(find_script_interpreter(&native_program, &[]), None);
    }
}
