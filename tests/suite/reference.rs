//! Generates `hintsmith.schema.json` and `docs/reference.md`, and checks that they are current.

use std::fs;
use std::path::Path;

use clap::{Arg, Command};
use hintsmith_python::project::Settings;
use itertools::Itertools;
use serde_json::{Value, json};

const UPDATE_VARIABLE: &str = "HINTSMITH_UPDATE_REFERENCE";
/// An option of this many commands is listed once.
const MIN_SHARING_COMMANDS: usize = 2;

fn assert_file_is_current(path: &str, expected: &str) {
    let full_path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os(UPDATE_VARIABLE).is_some() {
        fs::write(&full_path, expected).unwrap();
    }
    assert!(
        fs::read_to_string(full_path).unwrap() == expected,
        "{path} is out of date; run `{UPDATE_VARIABLE}=1 tests/run --test suite reference::`"
    );
}

fn format_sentence(text: impl ToString) -> String {
    let text = text.to_string();
    // Help text has its computed defaults in brackets.
    match text.split_once(" [default: ") {
        Some((help, default)) => format!("{help}. Default: {}.", default.trim_end_matches(']')),
        None => format!("{}.", text.trim_end_matches('.')),
    }
}

fn format_syntax(argument: &Arg) -> String {
    let names = argument.get_value_names().map(|names| names.iter().join(" "));
    let choices = argument.get_possible_values().iter().map(|value| value.get_name()).join("|");
    let value = if choices.is_empty() { names.unwrap_or_default() } else { choices };
    match argument.get_long() {
        None => value,
        Some(name) if !argument.get_action().takes_values() => format!("--{name}"),
        Some(name) if argument.is_require_equals_set() => format!("--{name}[={value}]"),
        Some(name) => format!("--{name} {value}"),
    }
}

fn format_argument(argument: &Arg) -> String {
    let variable = argument.get_env().map(|name| format!(", `{}`", name.display()));
    let help = argument.get_help().map(|help| format!(": {}", format_sentence(help)));
    let default = (argument.get_default_values().first())
        .filter(|_| argument.get_action().takes_values())
        .map(|value| format!(" Default: `{}`.", value.display()));
    let details = [variable, help, default].into_iter().flatten().join("");
    format!("- `{}`{details}\n", format_syntax(argument))
}

fn list_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    (command.get_arguments())
        .filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
}

fn format_commands() -> String {
    let mut program = hintsmith::cli::build_command();
    program.build();
    // `train` is not in a default build.
    let commands = (program.get_subcommands())
        .filter(|command| {
            !command.is_hide_set() && !["help", "train"].contains(&command.get_name())
        })
        .collect_vec();
    let options = commands.iter().flat_map(|command| {
        let options = list_arguments(command).filter(|argument| !argument.is_positional());
        options.map(|option| (format_argument(option), command.get_name()))
    });
    let options = options.collect_vec();
    let mut shared = options.iter().cloned().into_group_map();
    shared.retain(|_, names| names.len() >= MIN_SHARING_COMMANDS);

    let mut text = "## Commands\n".to_owned();
    for command in &commands {
        let about = format_sentence(command.get_about().unwrap());
        let items = list_arguments(command).map(format_argument);
        let items = items.filter(|item| !shared.contains_key(item)).join("");
        let epilogue = command.get_after_help().map(|help| format!("```text\n{help}\n```\n"));
        text += &format!("\n### {}\n\n{about}\n", command.get_name());
        for paragraph in [items].into_iter().chain(epilogue).filter(|text| !text.is_empty()) {
            text += &format!("\n{paragraph}");
        }
    }
    text += "\n## Shared options\n";
    let items =
        options.into_iter().map(|(item, _)| item).unique().filter(|item| shared.contains_key(item));
    let items = items.collect_vec();
    for names in items.iter().map(|item| &shared[item]).unique() {
        let group = items.iter().filter(|item| shared[*item] == *names).join("");
        text += &format!("\nFor `{}`:\n\n{group}", names.join("`, `"));
    }
    text
}

fn list_choices(schema: &Value) -> Vec<&Value> {
    let list_items = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let nested = list_items("oneOf").flat_map(list_choices);
    list_items("enum").chain(schema.get("const")).chain(nested).collect()
}

fn format_settings(schema: &Value) -> String {
    let properties = schema["properties"].as_object().unwrap();
    let items = properties.iter().sorted_by_key(|(name, _)| *name).map(|(name, property)| {
        let default = property.get("default");
        let value = default.map(|value| format!(" = {value}")).unwrap_or_default();
        let others = list_choices(property).into_iter().filter(|value| Some(*value) != default);
        let others = others.map(|value| format!("`{value}`")).join(", ");
        let others = if others.is_empty() { others } else { format!(" (or {others})") };
        format!("- `{name}{value}`{others}: {}\n", property["description"].as_str().unwrap())
    });
    format!(
        "## Settings\n\n{} Each key is shown with its default, and an option of the same name \
         overrides it, except that `--exclude` adds to it. \
         [`hintsmith.schema.json`](../hintsmith.schema.json) is the JSON Schema, for editors.\n\n{}",
        schema["description"].as_str().unwrap(),
        items.format("")
    )
}

#[test]
fn the_page_is_current() {
    let page = format!(
        "<!-- Generated by tests/suite/reference.rs. -->\n# Reference\n\n{}\n{}",
        format_commands(),
        format_settings(&Settings::generate_schema())
    );
    assert_file_is_current("docs/reference.md", &page);
}

#[test]
fn the_schema_is_current() {
    assert_file_is_current(
        "hintsmith.schema.json",
        &format!("{:#}\n", Settings::generate_schema()),
    );
}

#[test]
fn the_schema_and_the_parser_accept_the_same_settings() {
    let validator = jsonschema::validator_for(&Settings::generate_schema()).unwrap();
    for (key, value, expected) in [
        ("exclude", json!(["a/"]), true),
        ("exclude", json!("a/"), false),
        ("min-confidence", json!(0.8), true),
        ("min-confidence", json!(1.5), false),
        ("target-version", json!("3.10"), true),
        ("target-version", json!(3.9), false),
        ("target-version", json!("2.7"), false),
        ("checker", json!("auto"), true),
        ("checker", json!("pytype"), false),
        ("mode", json!("follow-up"), true),
        ("max-annotations", json!(0), false),
        ("max-comments", json!(-1), false),
        ("checker-files", json!([]), false),
    ] {
        let parsed = Settings::read_with(|_| Ok(Some(format!("{key} = {value}"))));
        let is_valid = validator.is_valid(&json!({key: value}));
        assert_eq!((parsed.is_ok(), is_valid), (expected, expected), "{key} = {value}");
    }
}
