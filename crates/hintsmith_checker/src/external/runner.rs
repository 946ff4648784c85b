//! Runs a checker with the settings of one directory.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::process::Output;
use super::program::TEMPORARY_DIRECTORY_VARIABLES;
use super::project_copy::ProjectCopy;
use super::{
    BASELINE_FILE_NAME, CheckResult, CheckerAdapter, CheckerJob, Invocation, ParsedOutput, Program,
    RawDiagnostic,
};
use crate::{Diagnostic, Environment};
use hintsmith_python::project::FileId;
use hintsmith_system::interrupt::defer_interrupts;

pub(super) struct Runner {
    pub adapter: Box<dyn CheckerAdapter>,
    pub program: Program,
    pub directory: PathBuf,
    pub files: Vec<FileId>,
    pub environment: Environment,
    /// The environment's own, if the project is trusted.
    pub interpreter: Option<PathBuf>,
}

impl Runner {
    /// Writes the settings into `project_copy`.
    pub fn prepare_invocation(&mut self, project_copy: &ProjectCopy) -> Result<Invocation> {
        let _critical_section = defer_interrupts();
        self.adapter.prepare_invocation(&CheckerJob {
            program: &self.program,
            project: &project_copy.project,
            files: &self.files,
            directory: &self.directory,
            environment: &self.environment,
            project_copy,
            interpreter: self.interpreter.as_deref(),
        })
    }

    /// `prelude` runs after that of `invocation`.
    pub fn create_command(
        &self,
        invocation: &Invocation,
        project_copy: &ProjectCopy,
        prelude: &str,
    ) -> Result<Command> {
        let working_directory = project_copy.get_root().join(&self.directory);
        // basedpyright removes the entries of fixed errors from the file.
        if let Some(text) = &invocation.baseline {
            let _critical_section = defer_interrupts();
            fs::write(working_directory.join(BASELINE_FILE_NAME), text)?;
        }
        let mut command =
            self.program.create_command(&format!("{}\n{prelude}", invocation.prelude));
        command.current_dir(working_directory).args(&invocation.arguments);
        // A checker that is killed leaves its temporary files behind.
        command
            .envs(
                TEMPORARY_DIRECTORY_VARIABLES
                    .map(|name| (name, project_copy.get_temporary_path(""))),
            )
            .envs(invocation.variables.iter().cloned());
        Ok(command)
    }

    pub fn parse_result(
        &self,
        name: &'static str,
        project_copy: &ProjectCopy,
        output: &Output,
    ) -> Result<CheckResult> {
        let ParsedOutput { errors, unresolved, abort_reason } =
            self.adapter.parse_output(output)?;
        let (directory, unit) = (&self.directory, self.adapter.get_column_unit());
        let errors =
            errors.into_iter().filter_map(|RawDiagnostic { path, start, end, code, message }| {
                let (file, range) =
                    project_copy.resolve_range(directory, &path, start, end, unit)?;
                let message = project_copy.strip_copy_path(&message);
                Some((file, Diagnostic::new(name, code, message, range)))
            });
        let errors = errors.filter(|(file, error)| project_copy.pruning.may_be_new(*file, error));
        let abort_reason = abort_reason.map(|reason| project_copy.strip_copy_path(&reason));
        Ok(CheckResult { errors: errors.collect(), unresolved, abort_reason })
    }
}
