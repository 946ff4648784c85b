//! `hintsmith trace` and its file format.

mod command;
mod format;
mod recorder;

use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;

use crate::support::{CommandOutput, Project, build_hintsmith_command, provision_resource};
use hintsmith_infer::trace::{ObservedType, Trace};
use hintsmith_python::syntax::ModuleIndex;

const TRACE_PATH: &str = "hintsmith-trace.json";
const LIBRARY_PATH: &str = "shop/library.py";

fn get_python(version: &str) -> PathBuf {
    provision_resource("pythons").join(format!("python{version}/bin/python"))
}

/// The oldest and the newest supported interpreter, or those in `HINTSMITH_TEST_PYTHONS`.
fn list_pythons() -> Vec<PathBuf> {
    match std::env::var_os("HINTSMITH_TEST_PYTHONS") {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => vec![get_python("3.9"), get_python("3.14")],
    }
}

/// A project with the package `shop`, and with `script` as `main.py`.
fn create_project(script: &str) -> Project {
    Project::new(&[
        ("pyproject.toml", ""),
        ("shop/__init__.py", ""),
        (LIBRARY_PATH, include_str!("trace/programs/library.py")),
        ("main.py", script),
    ])
}

fn build_trace_command(project: &Project) -> Command {
    let mut command = build_hintsmith_command();
    command.current_dir(&project.root).args(["trace", "--"]);
    command
}

fn trace_script(project: &Project, python: &PathBuf) -> CommandOutput {
    CommandOutput::from_command(build_trace_command(project).arg(python).arg("main.py"))
}

fn load_trace(project: &Project) -> Trace {
    Trace::load_files(&[project.root.join(TRACE_PATH)]).unwrap()
}

/// The observed signatures of the functions in the current text of `path`.
fn list_signatures(project: &Project, path: &str) -> Vec<String> {
    let (trace, text) = (load_trace(project), project.read_file(path));
    let index = ModuleIndex::new(&text);
    let module = trace.select_module(path, &index);
    let signatures = index.functions.iter_enumerated().filter_map(|(function_index, function)| {
        let observed = module.find_function(function_index)?;
        let format_parameter =
            |(name, types): (_, &Vec<_>)| format!("{name}: {}", format_union(types));
        let parameters = observed.parameters.iter().map(format_parameter).join(", ");
        let mut signature = format!("{}({parameters})", function.path);
        for (label, types) in [("yields", &observed.yields), ("->", &observed.returns)] {
            if !types.is_empty() {
                signature += &format!(" {label} {}", format_union(types));
            }
        }
        Some(signature)
    });
    signatures.collect()
}

fn format_union(types: &[ObservedType]) -> String {
    types.iter().map(format_type).join(" | ")
}

fn format_type(observed: &ObservedType) -> String {
    match observed {
        ObservedType::None => "None".into(),
        ObservedType::Function => "function".into(),
        ObservedType::Class(class) => format!("type[{}]", class.as_str()),
        ObservedType::Tuple(items) => format!("({})", items.iter().map(format_type).join(", ")),
        ObservedType::Instance { class, arguments } => {
            let name = class.as_str().trim_start_matches("builtins:");
            match arguments.iter().map(|types| format_union(types)).collect_vec() {
                arguments if arguments.is_empty() => name.into(),
                arguments => format!("{name}[{}]", arguments.join(", ")),
            }
        }
    }
}
