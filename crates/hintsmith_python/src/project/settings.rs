//! A repository's settings. They can never name an endpoint, a secret or a program.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::checker_files::CheckerFiles;
use super::config::{PYPROJECT, parse_toml_file, read_config};
use super::version::PythonVersion;

/// The first of them that exists holds the settings.
pub const SETTINGS_FILES: [&str; 2] = ["hintsmith.toml", PYPROJECT];

/// Defines the values of a setting that also has a command-line option.
macro_rules! define_choices {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[derive(strum_macros::EnumString, strum_macros::VariantNames)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase")]
        $item
    )*};
}

define_choices! {
    /// The checker that confirms a result.
    pub enum CheckerChoice {
        /// Each checker that the project has settings for and that is installed.
        #[default]
        Auto,
        None,
        Mypy,
        Pyright,
        Pyrefly,
    }

    /// The functions and variables of a change that a review covers.
    pub enum ReviewScope {
        /// Those that are new or have a changed signature, if the project annotates such code.
        #[default]
        New,
        /// All that the change touches.
        Changed,
    }

    /// Whether test files get annotations.
    pub enum TestPolicy {
        /// In a review or a scheduled pull request, only if the project annotates its tests.
        #[default]
        Auto,
        Always,
        Never,
    }

    /// Which inline suggestions a review makes.
    pub enum SignaturePolicy {
        /// Only those that complete a signature.
        #[default]
        Complete,
        Any,
    }
}

/// How a pull request gets its annotations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Comments,
    FollowUp,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum AnnotationForm {
    Inline,
    Stubs,
}

impl AnnotationForm {
    pub const ALL: [Self; 2] = [Self::Inline, Self::Stubs];
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    Never,
    Daily,
    Weekly,
    Monthly,
}

impl Schedule {
    pub fn get_period(self) -> Option<Duration> {
        let days = match self {
            Self::Never => return None,
            Self::Daily => 1,
            Self::Weekly => 7,
            Self::Monthly => 30,
        };
        Some(Duration::from_hours(24 * days))
    }
}

/// The content of `hintsmith.toml`, or of `[tool.hintsmith]` in `pyproject.toml`.
// The comments on the fields are the text of the JSON Schema and of docs/reference.md.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "hintsmith settings")]
pub struct Settings {
    /// Patterns, as in `.gitignore`, of files that are read and checked but get no annotations.
    /// They override `include`.
    #[serde(deserialize_with = "deserialize_patterns")]
    pub exclude: Vec<String>,
    /// Patterns of files that are annotated although they look generated or vendored.
    #[serde(deserialize_with = "deserialize_patterns")]
    pub include: Vec<String>,
    /// Directories of the project that imports start from, besides the detected ones.
    #[serde(deserialize_with = "deserialize_import_roots")]
    pub import_roots: Vec<String>,
    /// The minimum confidence of a type, from 0 to 1. By default 0.75 for a review, otherwise 0.7.
    #[serde(deserialize_with = "deserialize_confidence")]
    #[schemars(range(min = 0, max = 1))]
    pub min_confidence: Option<f32>,
    /// The oldest Python to write for, such as `"3.9"`. By default the oldest that the project
    /// states.
    #[schemars(with = "Option<String>", extend("pattern" = r"^3\.[0-9]+(\.[0-9]+)?$"))]
    pub target_version: Option<PythonVersion>,
    /// Whether a review covers new definitions and changed signatures, or all that a change touches.
    pub scope: ReviewScope,
    /// Whether test files get annotations. With `auto`, reviews and scheduled pull requests follow
    /// the project.
    pub tests: TestPolicy,
    /// Whether a suggestion must complete its signature.
    pub signatures: SignaturePolicy,
    /// The maximum number of comments in one review.
    pub max_comments: usize,
    /// The maximum number of unchanged files that a review rechecks. A type that affects more is
    /// withheld.
    pub max_rechecked_files: usize,
    /// The checker that confirms the result, after ty. `auto` is each one that has settings.
    pub checker: CheckerChoice,
    /// Whether the App's check run fails while there is a complete signature to add.
    pub require_annotations: bool,
    /// Whether a pull request gets its annotations as comments or as a follow-up pull request.
    pub mode: Mode,
    /// The form of the annotations in a follow-up pull request.
    pub follow_up: AnnotationForm,
    /// How often the App opens a pull request that raises coverage.
    pub schedule: Schedule,
    /// The maximum number of annotations in a scheduled pull request.
    pub max_annotations: NonZeroUsize,
    /// Whether a scheduled pull request also locks the modules that it finishes.
    pub lock: bool,
    /// The files that can hold a checker's settings. They are read from the same commit as
    /// these settings, so that a pull request cannot weaken them.
    #[serde(skip)]
    pub checker_files: CheckerFiles,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            exclude: Vec::new(),
            include: Vec::new(),
            import_roots: Vec::new(),
            min_confidence: None,
            target_version: None,
            scope: ReviewScope::New,
            tests: TestPolicy::Auto,
            signatures: SignaturePolicy::Complete,
            max_comments: 15,
            max_rechecked_files: 200,
            checker: CheckerChoice::Auto,
            require_annotations: false,
            mode: Mode::Comments,
            follow_up: AnnotationForm::Inline,
            schedule: Schedule::Never,
            max_annotations: const { NonZeroUsize::new(100).unwrap() },
            lock: false,
            checker_files: CheckerFiles::default(),
        }
    }
}

#[derive(Deserialize)]
struct Pyproject {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    hintsmith: Option<Settings>,
}

impl Settings {
    pub fn generate_schema() -> Value {
        let settings = SchemaSettings::draft07()
            .with(|settings| settings.inline_subschemas = true)
            .with_transform(RecursiveTransform(adapt_schema_to_toml));
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }

    /// The form of the follow-up that every pull request gets, if it does.
    pub fn get_follow_up_form(&self) -> Option<AnnotationForm> {
        (self.mode == Mode::FollowUp).then_some(self.follow_up)
    }

    /// The settings of the project in `root`.
    pub fn load_from_root(root: &Path) -> Result<Self> {
        let settings = Self::read_with(|name| read_config(root, name))?;
        Ok(Self { checker_files: CheckerFiles::from_work_tree(root), ..settings })
    }

    /// The settings in the files that `read_file` returns by name, such as a base branch's.
    /// The caller fills in `checker_files`.
    pub fn read_with(read_file: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let [dedicated, shared] = SETTINGS_FILES;
        Ok(if let Some(text) = read_file(dedicated)? {
            parse_toml_file(&text, dedicated)?
        } else if let Some(text) = read_file(shared)? {
            let pyproject: Pyproject = parse_toml_file(&text, shared)?;
            pyproject.tool.and_then(|tools| tools.hintsmith).unwrap_or_default()
        } else {
            Self::default()
        })
    }
}

/// TOML has no null, and validators do not know the formats of Rust's numbers.
fn adapt_schema_to_toml(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|name, value| name != "format" && !value.is_null());
    if let Some(types) = keywords.get_mut("type").filter(|types| types[1] == "null") {
        *types = types[0].take();
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

// Values are checked as they are read, so that an error has its line.

fn deserialize_confidence<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f32>, D::Error> {
    match Option::deserialize(input)? {
        Some(value) if !(0.0..=1.0).contains(&value) => {
            Err(Error::custom("min-confidence must be between 0 and 1"))
        }
        value => Ok(value),
    }
}

fn deserialize_patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let lines = Vec::deserialize(input)?;
    super::files::compile_patterns(Path::new(""), &lines).map_err(Error::custom)?;
    Ok(lines)
}

fn deserialize_import_roots<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let directories = Vec::<String>::deserialize(input)?;
    match directories
        .iter()
        .find(|path| path.starts_with('/') || path.split('/').any(|part| part == ".."))
    {
        Some(directory) => Err(Error::custom(format!(
            "import-roots names {directory}, which is outside the project"
        ))),
        None => Ok(directories),
    }
}
