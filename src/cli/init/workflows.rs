//! The example workflows, adapted to a project.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use hintsmith_python::static_regex;

pub const OWNER_PLACEHOLDER: &str = "OWNER";
const DIRECTORY: &str = ".github/workflows";

static_regex! {
    /// The comment in an example that the steps for dependencies replace.
    INSTALL_COMMENT = r"(?m)^( *)#.*install them here.*\n";
    OWNER_ADVICE = r" Replace OWNER .*";
    ACTION_USE = r"(?m)^[ \t-]*uses:.*/hintsmith\b";
    /// A key, a list item or a value of `on`.
    TRIGGER = r#"(?m)^[ \t]*(?:["']?on["']?:(.*)|(?:- )?(\w+):?[ \t]*(?:\{\})?[ \t]*(?:#.*)?\r?$)"#;
}

pub struct Workflow {
    pub path: &'static str,
    pub purpose: &'static str,
    trigger: &'static str,
    example: &'static str,
}

pub const WORKFLOWS: [Workflow; 3] = [
    Workflow {
        path: ".github/workflows/hintsmith-review.yml",
        purpose: "reviews each pull request",
        trigger: "pull_request",
        example: include_str!("../../../action/examples/review.yml"),
    },
    Workflow {
        path: ".github/workflows/hintsmith-commands.yml",
        purpose: "runs /hintsmith commands",
        trigger: "issue_comment",
        example: include_str!("../../../action/examples/commands.yml"),
    },
    Workflow {
        path: ".github/workflows/hintsmith-schedule.yml",
        purpose: "opens a pull request each week",
        trigger: "schedule",
        example: include_str!("../../../action/examples/schedule.yml"),
    },
];

impl Workflow {
    /// The file that has its path, or that already runs hintsmith on its trigger.
    pub fn find_existing(&self, repository_root: &Path) -> Option<String> {
        if repository_root.join(self.path).symlink_metadata().is_ok() {
            return Some(self.path.to_owned());
        }
        let paths =
            fs::read_dir(repository_root.join(DIRECTORY)).ok()?.flatten().map(|entry| entry.path());
        let path = paths.sorted().find(|path| {
            let text = fs::read_to_string(path).unwrap_or_default();
            let mut triggers = TRIGGER
                .captures_iter(text.trim_start_matches('\u{feff}'))
                .filter_map(|captures| captures.get(1).or(captures.get(2)));
            ACTION_USE.is_match(&text)
                && triggers.any(|names| names.as_str().contains(self.trigger))
        })?;
        Some(format!("{DIRECTORY}/{}", path.file_name()?.display()))
    }

    /// `steps` install the dependencies.
    pub fn render_text(&self, steps: &str, owner: Option<&str>) -> String {
        let mut text = self.example.replace("\r\n", "\n");
        if let Some(owner) = owner {
            text = OWNER_ADVICE.replace_all(&text, "").replace(OWNER_PLACEHOLDER, owner);
        }
        let indent_steps = |captures: &regex::Captures| {
            steps.lines().map(|line| format!("{}{line}\n", &captures[1])).join("")
        };
        if steps.is_empty() {
            text
        } else {
            INSTALL_COMMENT.replace(&text, indent_steps).into_owned()
        }
    }
}
