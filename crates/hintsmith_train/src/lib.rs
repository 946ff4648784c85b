//! Trains the model on a directory of git repositories. `model/README.md` describes the method.

mod corpus;
mod embedding_table;
mod evaluation;
mod ground_truth;
mod parallel;
mod predictor;
mod predictor_examples;
mod preparation;
mod ranker;
mod ranking_examples;
mod strip;
mod tensors;
mod training_project;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tempfile::TempDir;

use hintsmith_engine::Progress;
use hintsmith_infer::labels::Labels;
use hintsmith_infer::model::predictor::FOLD_COUNT;
use hintsmith_infer::model::{Model, features};
use parallel::map_in_parallel;
use training_project::TrainingProject;

/// With fewer projects, each is used at every keep fraction, and none is held out.
const MIN_PROJECTS_TO_SPLIT: usize = 20;
/// The feature snapshots depend on the ranker, so each round trains on the snapshots of
/// the previous ranker. A round uses at most this many projects.
const ROUND_SIZES: [usize; 3] = [8, 24, 220];

#[derive(Clone, Copy, PartialEq)]
enum Split {
    Training,
    Calibration,
    Validation,
}

pub struct TrainingRequest<'a> {
    pub repositories: &'a Path,
    pub list: Option<&'a Path>,
    pub labels: &'a Labels,
    /// A directory of installed packages, in which the projects' imports are resolved.
    pub dependencies: Option<&'a Path>,
    /// Keeps the prepared projects for later runs. Without it, they go to a temporary directory.
    pub work_directory: Option<&'a Path>,
    /// Trains on at most this many projects. The held-out projects stay the same.
    pub max_projects: Option<usize>,
}

pub struct Evaluation {
    /// The accuracy on the validation projects, in Markdown.
    pub tables: String,
    /// One line for each of their slots.
    pub notes: String,
}

/// The projects without their annotations.
struct Dataset {
    projects: Vec<TrainingProject>,
    has_held_out_projects: bool,
    temporary_directory: TempDir,
}

impl Dataset {
    fn prepare_projects(request: &TrainingRequest, progress: Progress) -> Result<Self> {
        let TrainingRequest { repositories, list, work_directory, .. } = *request;
        let pins = match list {
            Some(list) => (|| corpus::parse_project_list(&std::fs::read_to_string(list)?))()
                .with_context(|| format!("cannot use {}", list.display()))?,
            None => corpus::list_repositories(repositories)?,
        };
        ensure!(!pins.is_empty(), "{} contains no git repository", repositories.display());
        let has_held_out_projects = pins.len() >= MIN_PROJECTS_TO_SPLIT;
        progress("Removing annotations");
        let temporary_directory = TempDir::with_prefix("hintsmith-train-")?;
        let work_directory = work_directory.unwrap_or(temporary_directory.path());
        let projects =
            preparation::prepare_projects(request, &pins, has_held_out_projects, work_directory)?;
        Ok(Self { projects, has_held_out_projects, temporary_directory })
    }

    fn get_split(&self, project: &TrainingProject) -> Split {
        match project.get_hash_bucket("split", 10) {
            0 if self.has_held_out_projects => Split::Calibration,
            1 if self.has_held_out_projects => Split::Validation,
            _ => Split::Training,
        }
    }

    fn select_split(&self, split: Split) -> Vec<&TrainingProject> {
        let selected = self.projects.iter().filter(|project| self.get_split(project) == split);
        selected.sorted_by_key(|project| project.get_hash_bucket("order", 256)).collect()
    }

    fn evaluate_model(&self, model_file: Option<&Path>, progress: Progress) -> Result<Evaluation> {
        progress("Evaluating");
        let results = map_in_parallel(&self.select_split(Split::Validation), |project| {
            evaluation::evaluate_project(project, model_file)
        })?;
        let results = results.into_iter().flatten().collect_vec();
        let tables =
            if results.is_empty() { String::new() } else { evaluation::format_tables(&results) };
        let notes = results.iter().map(|result| format!("{}\n", result.note)).join("");
        Ok(Evaluation { tables, notes })
    }
}

pub fn evaluate_builtin_model(request: &TrainingRequest, progress: Progress) -> Result<Evaluation> {
    let dataset = Dataset::prepare_projects(request, progress)?;
    ensure!(
        !dataset.select_split(Split::Validation).is_empty(),
        "no project is held out for validation: that needs at least {MIN_PROJECTS_TO_SPLIT} projects"
    );
    dataset.evaluate_model(None, progress)
}

/// Returns the contents of the model file, with its evaluation.
pub fn train_model(request: &TrainingRequest, progress: Progress) -> Result<(Vec<u8>, Evaluation)> {
    let dataset = Dataset::prepare_projects(request, progress)?;
    let get_excluding_fold = |project: &TrainingProject| {
        let is_excluded =
            dataset.has_held_out_projects && dataset.get_split(project) == Split::Training;
        is_excluded.then(|| project.get_hash_bucket("member", FOLD_COUNT))
    };
    let mut training = dataset.select_split(Split::Training);
    training.truncate(request.max_projects.unwrap_or(usize::MAX));

    let examples = map_in_parallel(&training, |&project| {
        let fold = get_excluding_fold(project).unwrap_or(FOLD_COUNT);
        Ok((fold, predictor_examples::collect_examples(project)?))
    })?;
    let slot_count: usize = examples.iter().map(|(_, examples)| examples.len()).sum();
    ensure!(slot_count > 0, "the repositories have no annotations to learn from");
    progress(&format!(
        "Training the predictor on {slot_count} slots of {} projects",
        training.len()
    ));
    let predictor = predictor::train_predictor(&examples)?;
    drop(examples);
    let mut model = Model { features: features::list_feature_names(), predictor, network: None };

    let collect_examples = |model: &Model, projects: &[&TrainingProject]| {
        let solved = map_in_parallel(projects, |project| {
            let folds = get_excluding_fold(project).map_or(0..FOLD_COUNT, |fold| fold..fold + 1);
            ranking_examples::collect_examples(project, model, folds)
        });
        anyhow::Ok(solved?.into_iter().flatten().collect_vec())
    };
    for round_size in ROUND_SIZES {
        let selected = &training[..round_size.min(training.len())];
        progress(&format!("Solving {} projects", selected.len()));
        let examples = collect_examples(&model, selected)?;
        progress(&format!("Training the ranker on {} examples", examples.len()));
        model.network = Some(ranker::train_ranker(&examples)?);
    }

    progress("Calibrating");
    let examples = collect_examples(&model, &dataset.select_split(Split::Calibration))?;
    if let Some(network) = &mut model.network {
        network.calibration = ranker::fit_calibration(network, &examples);
    }

    let (model_bytes, model_file) =
        (model.to_bytes()?, dataset.temporary_directory.path().join("model.bin"));
    std::fs::write(&model_file, &model_bytes)?;
    Ok((model_bytes, dataset.evaluate_model(Some(&model_file), progress)?))
}
