//! What the dynamic loader, name resolution, TLS, uv and the external checkers read.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hintsmith_system::paths::PathExt;

pub const CHECKER_PROGRAMS: &[&str] = &["mypy", "pyright", "basedpyright", "pyrefly"];
const SUPPORT_PROGRAMS: &[&str] = &["uv", "python3", "python", "node"];
const MAX_SCRIPT_BYTES: u64 = 4096;

const SYSTEM_PREFIXES: &[&str] = &["/", "/usr", "/usr/local"];
/// Not a whole prefix: it can be `~/.local`, or a directory with the operator's own files.
const PREFIX_ENTRIES: &[&str] = &["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
const SYSTEM_PATHS: &[&str] = &[
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/gai.conf",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/ld.so.preload",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/resolv.conf",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/gnu/store",
    "/nix/store",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/usr/local/share/ca-certificates",
    "/usr/share",
    "/var/lib/ca-certificates",
];
/// Runtimes size their heaps and thread pools from these. `self` is the analysis process.
pub const PROC_FILES: &[&str] =
    &["/proc/cpuinfo", "/proc/meminfo", "/proc/self/cgroup", "/proc/self/mountinfo", "/proc/stat"];
/// The index's credentials for uv, and the Node.js that pyright's PyPI package installs.
const HOME_ENTRIES: &[&str] = &[".netrc", ".cache/pyright-python"];
/// Each holds a path or a list of paths.
const PATH_VARIABLES: &[&str] = &[
    "LD_LIBRARY_PATH",
    "NETRC",
    "PATH",
    "PYENV_ROOT",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "SSL_CLIENT_CERT",
];

/// The paths need not exist.
pub fn find_runtime_paths() -> BTreeSet<PathBuf> {
    let mut finder = PathFinder::default();
    finder.paths.extend(SYSTEM_PATHS.iter().map(PathBuf::from));
    finder.paths.extend(PATH_VARIABLES.iter().flat_map(|name| read_path_variable(name)));
    // A mypy that is a wrapper script starts this program for the directories of dependencies.
    finder.paths.extend(env::current_exe());
    for home in read_path_variable("HOME") {
        finder.paths.extend(HOME_ENTRIES.iter().map(|entry| home.join(entry)));
    }
    SYSTEM_PREFIXES.iter().for_each(|prefix| finder.add_prefix(Path::new(prefix)));
    let names = CHECKER_PROGRAMS.iter().chain(SUPPORT_PROGRAMS);
    names.flat_map(|name| find_programs(name)).for_each(|program| finder.add_program(&program));
    finder.paths
}

/// Every executable called `name` on `PATH`.
pub fn find_programs(name: &str) -> Vec<PathBuf> {
    let candidates = read_path_variable("PATH").into_iter().map(|directory| directory.join(name));
    candidates.filter(|path| is_executable(path)).collect()
}

fn read_path_variable(name: &str) -> Vec<PathBuf> {
    let value = env::var_os(name).unwrap_or_default();
    env::split_paths(&value).filter(|path| path.is_absolute()).collect()
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

#[derive(Default)]
struct PathFinder {
    paths: BTreeSet<PathBuf>,
    visited_programs: BTreeSet<PathBuf>,
}

impl PathFinder {
    /// Adds the installation of `program` and of each program that it links to or starts.
    fn add_program(&mut self, program: &Path) {
        let directory = program.parent().and_then(|parent| parent.to_real_path().ok());
        let (Some(directory), Some(name)) = (directory, program.file_name()) else { return };
        let program = directory.join(name);
        if !is_executable(&program) || !self.visited_programs.insert(program.clone()) {
            return;
        }
        self.add_installation(&directory);
        // One link at a time: a virtual environment's `python` needs both ends of its link.
        match fs::read_link(&program) {
            Ok(target) => self.add_program(&directory.join(target)),
            Err(_) => list_script_paths(&program).iter().for_each(|path| self.add_program(path)),
        }
        self.paths.insert(program);
    }

    fn add_installation(&mut self, program_directory: &Path) {
        // Packages of npm and Homebrew load their siblings.
        let is_package_store =
            |path: &&Path| path.ends_with("node_modules") || path.ends_with("Cellar");
        self.paths
            .extend(program_directory.ancestors().filter(is_package_store).map(Path::to_owned));
        let Some(prefix) = program_directory.parent() else { return };
        if program_directory.ends_with("shims") {
            // The root of a version manager, such as pyenv.
            self.paths.insert(prefix.to_owned());
        } else if program_directory.ends_with("bin") {
            self.add_prefix(prefix);
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        self.paths.extend(PREFIX_ENTRIES.iter().map(|entry| prefix.join(entry)));
        // The interpreter of a virtual environment can be a copy, with its library elsewhere.
        let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        if let Some((_, home)) = pairs.find(|(key, _)| key.trim() == "home") {
            self.add_program(&Path::new(home.trim()).join("python3"));
        }
    }
}

/// The absolute paths in a script: its interpreter, and what a wrapper executes.
fn list_script_paths(program: &Path) -> Vec<PathBuf> {
    let mut head = Vec::new();
    File::open(program).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut head)).ok();
    let Some(script) = head.strip_prefix(b"#!").map(String::from_utf8_lossy) else {
        return Vec::new();
    };
    let quoted = script.split(['"', '\'']);
    let words = quoted.clone().flat_map(str::split_whitespace);
    quoted.chain(words).filter(|word| word.starts_with('/')).map(PathBuf::from).collect()
}
