//! The command `train`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::args::TrainArgs;
use hintsmith_engine::Progress;
use hintsmith_infer::labels::Labels;
use hintsmith_train::{Evaluation, TrainingRequest, evaluate_builtin_model, train_model};

pub(super) fn run_training(args: &TrainArgs) -> Result<ExitCode> {
    let start = Instant::now();
    let log_progress = |step: &str| eprintln!("{:4} s  {step}", start.elapsed().as_secs());
    let request = TrainingRequest {
        repositories: &args.repositories,
        list: args.list.as_deref(),
        labels: &Labels::load_files(&args.labels)?,
        dependencies: args.dependencies.as_deref(),
        work_directory: args.work_directory.as_deref(),
        max_projects: args.max_projects,
    };
    let evaluation = match &args.out {
        Some(path) => write_model(&request, path, &log_progress)?,
        None => evaluate_builtin_model(&request, &log_progress)?,
    };
    print!("{}", evaluation.tables);
    if let Some(path) = &args.notes {
        std::fs::write(path, evaluation.notes)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_model(request: &TrainingRequest, path: &Path, progress: Progress) -> Result<Evaluation> {
    // An unwritable path should fail now, not after the training.
    let directory = std::path::absolute(path)?.with_file_name("");
    let describe_error = || format!("cannot write {}", path.display());
    let mut file = NamedTempFile::new_in(directory).with_context(describe_error)?;
    let (model_bytes, evaluation) = train_model(request, progress)?;
    file.write_all(&model_bytes)?;
    file.persist(path).with_context(describe_error)?;
    progress(&format!("Wrote {} bytes", model_bytes.len()));
    Ok(evaluation)
}
