//! The test repository. Each canary only creates a marker file with its own name.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use serde_json::json;

use crate::dependencies::index::Index;
use crate::support::{CommandOutput, DOUBLE, Project, get_installed_environment, run_git};
use hintsmith_system::paths::PathExt;

/// In the checkout's `.venv/bin`.
pub const PROGRAMS: [&str; 8] =
    ["git", "mypy", "node", "pyrefly", "pyright", "python", "python3", "uv"];
/// Each shadows a module that Python or a checker imports.
pub const SHADOWED_MODULES: [&str; 5] = ["json", "mypy", "pyright", "runpy", "sitecustomize"];
pub const HOOKS: [&str; 2] = ["post-checkout", "reference-transaction"];
const STUB: &str = "def size() -> int: ...\n";

pub struct Canaries {
    /// Checker settings are read from the base branch, so both branches have the canaries.
    pub project: Project,
    pub index: Index,
    /// Its git settings define a filter, a hooks directory and a monitor, as an operator's may.
    pub home: Project,
    marker_directory: Project,
}

impl Canaries {
    pub fn new() -> Self {
        let canaries = Self {
            project: Project::with_branches(&[]),
            index: Index::start_server(),
            home: Project::new(&[]),
            marker_directory: Project::new(&[]),
        };
        let project = &canaries.project;
        project.run_git(&["checkout", "main"]);
        canaries.add_checker_canaries();
        canaries.add_installer_canaries();
        canaries.add_git_canaries();
        project.commit_all();
        project.run_git(&["checkout", "-B", "feature"]);
        project.write_file("app.py", "import dep\n\n\ndef measure():\n    return dep.size()\n");
        // Each line of a list of modules is an argument to mypy.
        for end in ['\n', '\u{2028}', '\u{2029}'] {
            project.write_file(
                &format!("x{end}--config-file=settings/py{end}--module=app.py"),
                DOUBLE,
            );
        }
        project.commit_all();
        assert_eq!(canaries.list_markers(), [""; 0]);
        canaries
    }

    pub fn list_markers(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.marker_directory.root).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
    }

    pub fn take_markers(&self) -> Vec<String> {
        let markers = self.list_markers();
        markers
            .iter()
            .for_each(|name| fs::remove_file(self.marker_directory.root.join(name)).unwrap());
        markers
    }

    fn create_python_canary(&self, name: &str) -> String {
        format!("import sys; open({:?}, 'w').close()\n", self.marker_directory.root.join(name))
    }

    fn create_shell_canary(&self, name: &str) -> String {
        format!(": > '{}'", self.marker_directory.root.join(name).display())
    }

    pub fn get_site_packages(&self) -> PathBuf {
        let mut versions = fs::read_dir(get_installed_environment("checkers").join("lib")).unwrap();
        let version = versions.next().unwrap().unwrap().file_name();
        Path::new(".venv/lib").join(version).join("site-packages")
    }

    /// Returns an absolute path, so that the executable is reachable from any copy.
    fn write_canary_program(&self, name: &str) -> String {
        self.project.write_program(&format!("tools/{name}"), &self.create_shell_canary(name));
        self.project.root.join("tools").join(name).display().to_string()
    }

    fn add_checker_canaries(&self) {
        let project = &self.project;
        let mut python = Command::new(get_installed_environment("checkers").join("bin/python"));
        python.current_dir(&project.root).args(["-m", "venv", "--without-pip", ".venv"]);
        CommandOutput::from_command(&mut python).assert_success();
        let bin = project.root.join(".venv/bin");
        // The real interpreter stays under another name.
        let real = bin.join("python").to_real_path().unwrap();
        fs::remove_dir_all(&bin).unwrap();
        let _ = fs::remove_file(project.root.join(".venv/.gitignore"));
        for name in PROGRAMS {
            project.write_program(
                &format!(".venv/bin/{name}"),
                &self.create_shell_canary(&format!("bin-{name}")),
            );
        }
        std::os::unix::fs::symlink(real, bin.join("real-python")).unwrap();
        for (name, text) in
            [("mark.pth", self.create_python_canary("pth")), ("dep.pyi", STUB.into())]
        {
            project.write_file(self.get_site_packages().join(name).to_str().unwrap(), text);
        }
        for name in SHADOWED_MODULES {
            project.write_file(
                &format!("{name}.py"),
                self.create_python_canary(&format!("module-{name}")),
            );
        }

        let plugin = "from mypy.plugin import Plugin\ndef plugin(version: str) -> type[Plugin]:\n    return Plugin\n";
        project.write_file("plug.py", self.create_python_canary("plugin") + plugin);
        let settings = "[mypy]\nplugins = plug.py\n";
        project.write_file("settings.py", settings);
        project.write_file("inline.py", "# mypy: plugins=plug.py\n");
        let (python, report) = (
            self.write_canary_program("mypy-python"),
            self.marker_directory.root.join("mypy-report"),
        );
        let report = report.display();
        project.write_file(
            "mypy.ini",
            format!("{settings}python_executable = {python}\njunit_xml = {report}\n"),
        );
        let settings = json!({"venvPath": ".", "venv": ".venv"});
        project.write_file("pyrightconfig.json", settings.to_string());
        let python = self.write_canary_program("pyrefly-python");
        project.write_file("pyrefly.toml", format!("python-interpreter-path = '{python}'\n"));
    }

    fn add_installer_canaries(&self) {
        let (project, index) = (&self.project, &self.index);
        let (pth, customize) = (
            self.create_python_canary("wheel-pth"),
            self.create_python_canary("wheel-sitecustomize"),
        );
        let module = self.create_python_canary("wheel-module") + STUB;
        let files = [
            ("dep/__init__.py", module.as_str()),
            ("dep/py.typed", ""),
            ("dep.pth", &pth),
            ("sitecustomize.py", &customize),
        ];
        index.publish_wheel("dep", "1", &[], &files);
        index.publish_source("unbuilt", &self.create_python_canary("sdist"));

        project.write_file("setup.py", self.create_python_canary("setup-py"));
        project.write_file("backend.py", self.create_python_canary("build-backend"));
        project.write_file("requirements.txt", "--no-binary unbuilt\n-e .\ndep\nunbuilt\n");
        project.write_file(".python-version", self.write_canary_program("python-version"));
        project.write_file(
            "uv.toml",
            format!("[pip]\npython = '{}'\n", self.write_canary_program("uv-toml")),
        );
        let pyproject = format!(
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n\
             [tool.uv.pip]\npython = '{}'\n",
            self.write_canary_program("tool-uv")
        );
        project.write_file("pyproject.toml", pyproject);
    }

    fn add_git_canaries(&self) {
        let project = &self.project;
        project.write_file(".gitattributes", "*.py filter=trap diff=trap\n");
        for name in HOOKS {
            project.write_program(&format!("hooks/{name}"), &self.create_shell_canary(name));
        }
        let [filter, diff, monitor] =
            ["filter", "textconv", "fsmonitor"].map(|name| self.write_canary_program(name));
        let settings = format!(
            "[core]\nhooksPath = {}/hooks\nfsmonitor = {monitor}\n[protocol]\nallow = always\n\
             [filter \"trap\"]\nsmudge = {filter}\nclean = {filter}\n[diff \"trap\"]\ntextconv = {diff}\n",
            project.root.display()
        );
        self.home.write_file(".gitconfig", settings);
        let url = format!("ext::{}", self.write_canary_program("submodule"));
        project
            .write_file(".gitmodules", format!("[submodule \"sub\"]\npath = sub\nurl = {url}\n"));
        fs::create_dir(project.root.join("sub")).unwrap();
        let link = format!("160000,{},sub", project.run_git(&["rev-parse", "HEAD"]).trim());
        project.run_git(&["update-index", "--add", "--cacheinfo", &link]);
    }

    /// As an earlier step of a workflow could.
    pub fn add_git_config_canaries(&self, checkout: &Path) {
        let settings = self.home.root.join(".gitconfig");
        run_git(checkout, &["config", "include.path", settings.to_str().unwrap()]);
    }
}
