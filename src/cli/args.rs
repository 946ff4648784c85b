//! Commands and options. The comments on them are the help text.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use strum::VariantNames;

use crate::llm_args::EndpointArgs;
use hintsmith_engine::Options;
use hintsmith_infer::labels::Labels;
use hintsmith_infer::trace::Trace;
use hintsmith_python::project::{
    CheckerChoice, PythonVersion, ReviewScope, SignaturePolicy, TestPolicy, compile_patterns,
};

#[derive(Parser)]
#[command(version, about)]
pub(super) struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Suggest annotations for the functions that a change adds
    Review(ReviewArgs),
    /// Suggest annotations for whole files
    Annotate(AnnotateArgs),
    /// Write .pyi stubs, and keep them up to date
    Stubs(super::stubs::StubsArgs),
    /// Show the candidates for a function or variable, and why each was accepted or rejected
    Explain(ExplainArgs),
    /// Count the parameters and returns that are typed, Any or missing
    Coverage(super::coverage::CoverageArgs),
    /// Run a command, such as the tests, and record the types that the project's code sees
    Trace(super::trace::TraceArgs),
    /// Add the fully annotated modules to the strict list of the project's checker
    Lock(super::lock::LockArgs),
    /// Write the GitHub workflows and settings that the project needs
    Init(super::init::InitArgs),
    /// Infer types for untyped libraries from their docstrings and their use, as JSON Lines
    Mine(super::mine::MineArgs),
    /// Review, execute a command or raise coverage, as a step of a GitHub workflow
    Action {
        #[command(flatten)]
        settings: ReviewSettingArgs,
        #[command(flatten)]
        engine: EngineArgs,
    },
    /// Run the GitHub App
    #[cfg(unix)]
    Serve(Box<crate::app::Config>),
    /// One analysis for `serve`
    #[cfg(unix)]
    #[command(hide = true)]
    Job { directory: PathBuf },
    /// Register a GitHub App in the browser, and save its settings for `serve`
    Setup(Box<super::setup::SetupArgs>),
    /// Print a script that completes hintsmith's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Train a model on a directory of git repositories
    #[cfg(feature = "train")]
    Train(TrainArgs),
}

impl Command {
    /// Whether the command installs signal handlers of its own, or is killed by its parent.
    pub fn handles_signals(&self) -> bool {
        match self {
            #[cfg(unix)]
            Self::Serve(_) | Self::Job { .. } => true,
            Self::Setup(_) | Self::Trace(_) => true,
            _ => false,
        }
    }
}

/// The definitions of every command and option.
pub fn build_command() -> clap::Command {
    Args::command()
}

/// `serve --env-file` supplies the variables that its other options are read from.
pub(super) fn load_env_file() -> Result<()> {
    let matches = Args::command().ignore_errors(true).try_get_matches().unwrap_or_default();
    let Some(("serve", serve)) = matches.subcommand() else { return Ok(()) };
    let Some(file) = serve.get_one::<PathBuf>("env_file") else { return Ok(()) };
    let describe_error = || format!("cannot read {}", file.display());
    let text = std::fs::read_to_string(file).with_context(describe_error)?;
    // The parser's own message quotes the line, which may hold a secret.
    dotenvy::from_read(text.trim_start_matches('\u{feff}').as_bytes())
        .ok()
        .with_context(|| format!("{} has a line that is not NAME=value", file.display()))
}

#[derive(clap::Args)]
pub(super) struct ReviewArgs {
    /// The project, or the files and directories in it to review
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Compare the work tree with its merge base with this ref [default: the main branch]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Take the change from this unified diff or patch series, already applied; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "base")]
    pub diff: Option<PathBuf>,
    #[command(flatten)]
    pub settings: ReviewSettingArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
}

/// The options of the commands that review a change.
#[derive(clap::Args)]
pub(super) struct ReviewSettingArgs {
    /// Review new functions and changed signatures, or all that the change touches [default: new]
    #[arg(long, value_name = "SCOPE", value_parser = build_choice_parser::<ReviewScope>())]
    scope: Option<ReviewScope>,
    /// Suggest only complete signatures inline, or partial ones too [default: complete]
    #[arg(long, value_name = "KIND", value_parser = build_choice_parser::<SignaturePolicy>())]
    signatures: Option<SignaturePolicy>,
}

impl ReviewSettingArgs {
    pub fn to_options(&self, engine: &EngineArgs) -> Result<Options> {
        Ok(Options { scope: self.scope, signatures: self.signatures, ..engine.to_options()? })
    }
}

#[derive(clap::Args)]
pub(super) struct AnnotateArgs {
    /// Files and directories of one project
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Also assert well-evidenced parameter types with isinstance. This changes behaviour: a call
    /// with another type raises AssertionError
    #[arg(long)]
    pub guards: bool,
    /// Take types for the questions that `--format json` lists from this JSON file
    #[arg(long, value_name = "FILE")]
    pub answers: Option<PathBuf>,
    /// Ask for the types that cannot be inferred, check each answer, and write the result
    #[arg(long, conflicts_with_all = ["format", "check"])]
    pub interactive: bool,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(clap::Args)]
pub(super) struct ExplainArgs {
    /// Any line of the function, or the line that first assigns the variable
    #[arg(value_name = "FILE:LINE", value_parser = parse_location)]
    pub location: (PathBuf, u32),
    /// Print its neighbourhood in the dependency graph instead
    #[arg(long, value_enum, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "mermaid")]
    pub graph: Option<GraphFormat>,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum GraphFormat {
    Mermaid,
    Dot,
}

fn parse_location(text: &str) -> Result<(PathBuf, u32), &'static str> {
    let parts =
        text.rsplit_once(':').and_then(|(file, line)| Some((file.into(), line.parse().ok()?)));
    parts.ok_or("expected a file and a line, such as shop/cart.py:12")
}

#[cfg(feature = "train")]
#[derive(clap::Args)]
pub(super) struct TrainArgs {
    /// A directory with one git repository for each project
    pub repositories: PathBuf,
    /// Use only these, one `project-name owner/repository commit` a line [default: every HEAD]
    #[arg(long, value_name = "FILE")]
    pub list: Option<PathBuf>,
    /// Also learn from these types of unannotated functions, made by `hintsmith mine`
    #[arg(long, value_name = "FILE")]
    pub labels: Vec<PathBuf>,
    /// Resolve imports in this directory of installed packages, which are read and never run
    #[arg(long, value_name = "DIR")]
    pub dependencies: Option<PathBuf>,
    /// Keep the listed projects without their annotations here, and reuse them in later runs
    #[arg(long, value_name = "DIR", requires = "list")]
    pub work_directory: Option<PathBuf>,
    /// Train on at most this many projects, to see how accuracy grows with the corpus
    #[arg(long, value_name = "N")]
    pub max_projects: Option<usize>,
    /// Write the outcome of each slot of the validation projects here
    #[arg(long, value_name = "FILE")]
    pub notes: Option<PathBuf>,
    /// Train nothing, and score the built-in model on the validation projects
    #[arg(long, conflicts_with_all = ["out", "max_projects"])]
    pub evaluate: bool,
    /// Where to write the model
    #[arg(long, value_name = "FILE", required_unless_present = "evaluate")]
    pub out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Add the annotations to the files
    #[arg(long)]
    pub write: bool,
    /// Exit with status 1 if there are annotations to add
    #[arg(long)]
    pub check: bool,
    /// Also add the high-confidence types that a checker rejects
    #[arg(long)]
    pub include_blocked: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    /// A human-readable diff with evidence
    Text,
    /// Machine-readable output
    Json,
    /// A patch for `git apply`
    Diff,
    /// Annotations for a GitHub Actions step
    Github,
    /// SARIF 2.1.0 with fixes, for code scanning and editors
    Sarif,
    /// Suggestions for reviewdog
    Rdjson,
}

impl Format {
    pub fn has_fixes(self) -> bool {
        matches!(self, Self::Sarif | Self::Rdjson)
    }
}

/// The options of every command that runs the engine.
#[derive(clap::Args)]
pub(super) struct EngineArgs {
    /// Whether to annotate test files; with auto, a review follows the project [default: auto]
    #[arg(long, value_name = "WHEN", value_parser = build_choice_parser::<TestPolicy>())]
    tests: Option<TestPolicy>,
    /// Offer only types with at least this confidence, from 0 to 1
    #[arg(long, value_name = "P")]
    min_confidence: Option<f32>,
    /// The oldest Python to write for, such as 3.9 [default: the oldest that the project states]
    #[arg(long, value_name = "VERSION")]
    target_version: Option<PythonVersion>,
    /// Use this model, made by `hintsmith train`, instead of the built-in one
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Take these types, made by `hintsmith mine`, as evidence for calls into a library
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Take the run-time types in this file, made by `hintsmith trace`, as evidence; repeatable
    #[arg(long, value_name = "FILE", value_delimiter = '\n')]
    trace: Vec<OsString>,
    #[command(flatten)]
    checker: CheckerArgs,
    #[command(flatten)]
    llm: EndpointArgs,
}

/// The options of every command that runs the project's checker.
#[derive(clap::Args)]
pub(super) struct CheckerArgs {
    /// Skip the files that match this .gitignore pattern, from the project root; repeatable
    #[arg(long, value_name = "PATTERN", value_delimiter = '\n')]
    exclude: Vec<String>,
    /// The interpreter or environment that has the project's dependencies
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// The project's checker, which confirms the result [default: auto]
    #[arg(long, value_name = "NAME", value_parser = build_choice_parser::<CheckerChoice>())]
    checker: Option<CheckerChoice>,
    /// The timeout for one run of that checker [default: 600]
    #[arg(long, value_name = "SECONDS")]
    checker_timeout: Option<u64>,
    /// Let that checker run the project's code: its plugins, its interpreter and its programs
    #[arg(long)]
    trust_project: bool,
}

impl CheckerArgs {
    pub fn to_options(&self) -> Result<Options> {
        compile_patterns(Path::new(""), &self.exclude).context("--exclude is not valid")?;
        if let Some(python) = &self.python {
            ensure!(
                python.exists(),
                "{} does not exist; give --python the path of an interpreter or an environment",
                python.display()
            );
        }
        // Not canonical: an environment's interpreter is a link that leads out of it.
        let python = self.python.as_ref().map(std::path::absolute).transpose()?;
        Ok(Options {
            python,
            exclude: self.exclude.clone(),
            checker: self.checker,
            checker_timeout: self.checker_timeout.map(Duration::from_secs),
            trust_project: self.trust_project,
            ..Options::default()
        })
    }
}

fn build_choice_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

impl EngineArgs {
    pub fn to_options(&self) -> Result<Options> {
        ensure!(
            self.min_confidence.is_none_or(|value| (0.0..=1.0).contains(&value)),
            "--min-confidence must be between 0 and 1"
        );
        // The Action's input can have blank lines.
        let trace_paths = self.trace.iter().filter(|path| !path.is_empty()).map(PathBuf::from);
        let options = self.checker.to_options()?;
        Ok(Options {
            min_confidence: self.min_confidence,
            target_version: self.target_version,
            tests: self.tests,
            model: self.model.clone(),
            labels: Labels::load_files(&self.labels)?.into(),
            trace: Trace::load_files(&Vec::from_iter(trace_paths))?.into(),
            llm: self.llm.build_endpoint()?,
            ..options
        })
    }
}
