//! Finds a checker in the project's CI and task files. A false match only makes validation stricter.

use hintsmith_python::project::CheckerFiles;
use hintsmith_python::static_regex;

static_regex! {
    /// The text after a program's name in a command, a requirement or a list.
    NAME_END = r#"^(?:-action)?(?:$|[\s"'<>=~@\[,;:])"#;
    /// The text after a program's name, if it has an argument that is not an option.
    PATH_ARGUMENT = r"^(?:\s+-\S+)*\s+[\w.$*{\\]";
    /// Lines that list names, which would look like a command and its arguments.
    NAME_LIST = r"\binstall\b|\b(?:name|description|PHONY)\s*[:=]";
}

/// Whether the project runs or requires one of the programs `names`.
pub(crate) fn is_program_used(files: &CheckerFiles, names: &[&str]) -> bool {
    files.iter_task_texts().flat_map(str::lines).any(|line| iter_suffixes(line, names).count() > 0)
}

/// Whether the project may run one of the programs `names` with paths on its command line.
pub(crate) fn has_path_arguments(files: &CheckerFiles, names: &[&str]) -> bool {
    files.iter_task_texts().any(|text| {
        // pre-commit appends the changed files, unless the hook turns that off.
        let passes_files = text.split("- id:").skip(1).any(|hook| {
            hook.lines().any(|line| iter_suffixes(line, names).count() > 0)
                && !hook.contains("pass_filenames: false")
        });
        passes_files || text.lines().any(|line| is_command_with_paths(line, names))
    })
}

fn is_command_with_paths(line: &str, names: &[&str]) -> bool {
    // nox takes a command as separate strings.
    let separators: &[char] = if line.contains(".run(") { &['"', '\'', ','] } else { &[] };
    let command = line.replace(separators, " ").replace("{posargs}", "");
    !NAME_LIST.is_match(line)
        && iter_suffixes(&command, names)
            .any(|rest| PATH_ARGUMENT.is_match(rest.strip_prefix(" check").unwrap_or(rest)))
}

/// The rest of `line` after each of `names` in it, outside a comment.
fn iter_suffixes<'a>(line: &'a str, names: &[&str]) -> impl Iterator<Item = &'a str> {
    let code = line.split('#').next().unwrap_or_default();
    let matches = names.iter().flat_map(move |name| code.match_indices(*name));
    matches.filter_map(move |(start, name)| {
        let (before, rest) = (&code[..start], &code[start + name.len()..]);
        let is_continued =
            before.ends_with(|last: char| last.is_alphanumeric() || "._".contains(last));
        (!is_continued && NAME_END.is_match(rest)).then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn programs_and_their_path_arguments_are_found() {
        for (text, expected_use, expected_paths) in [
            ("run: mypy", true, false),
            ("run: uv run mypy --strict && pytest", true, false),
            ("commands = mypy {posargs}", true, false),
            ("dev = [\"mypy\", \"pytest\"]", true, false),
            ("pip install mypy pytest", true, false),
            ("run: ty check", true, false),
            ("- id: mypy\n  pass_filenames: false\n- id: ruff", true, false),
            ("- id: mypy\n- id: ruff\n  pass_filenames: false", true, true),
            ("python -m mypy --strict src tests", true, true),
            ("session.run('mypy', 'src')", true, true),
            ("run: ty check .", true, true),
            ("# mypy src\nrm -r .mypy_cache empty\nmypy-extensions", false, false),
        ] {
            let read_file = |path: &Path| path.ends_with("tox.ini").then(|| text.to_owned());
            let files = &CheckerFiles::read_files(Path::new(""), [], read_file);
            assert_eq!(is_program_used(files, &["mypy", "ty"]), expected_use, "{text}");
            assert_eq!(has_path_arguments(files, &["mypy", "ty"]), expected_paths, "{text}");
        }
    }
}
