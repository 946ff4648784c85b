//! Converts the repositories to training projects in a work directory.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tempfile::NamedTempFile;

use super::TrainingRequest;
use super::corpus::{self, HELD_OUT, PinnedProject, TYPESHED, get_hash_bucket};
use super::parallel::map_in_parallel;
use super::strip::StripOptions;
use super::training_project::{Recipe, TrainingProject};
use hintsmith_engine::compute_short_digest;

/// The fractions of functions that keep their annotations. Each project is assigned one.
const KEEP_FRACTIONS: [f32; 5] = [0.0, 0.0, 0.0, 0.5, 0.8];

/// Unless the corpus `is_large`, each repository gives one project for each keep fraction.
pub fn prepare_projects(
    request: &TrainingRequest,
    pins: &[PinnedProject],
    is_large: bool,
    work_directory: &Path,
) -> Result<Vec<TrainingProject>> {
    let typeshed = pins.iter().find(|pin| pin.name == TYPESHED);
    let repositories = pins.iter().filter(|pin| pin.name != TYPESHED);
    let recipes = repositories.flat_map(|pin| list_recipes(pin, is_large)).collect_vec();
    // The names of the `.dist-info` directories identify the installed versions.
    let installed = request.dependencies.map(|directory| {
        let entries =
            directory.read_dir().with_context(|| format!("cannot read {}", directory.display()))?;
        anyhow::Ok(entries.flatten().map(|entry| entry.path()).sorted().collect_vec())
    });
    let installed = installed.transpose()?;
    let prepare_project = |recipe: &Recipe| {
        let TrainingRequest { repositories, labels, .. } = *request;
        let stub_source = typeshed.filter(|_| recipe.pin.needs_stubs());
        let digest = compute_short_digest(&[
            &format!("{recipe:?} {stub_source:?} {installed:?}"),
            HELD_OUT,
            env!("CARGO_PKG_VERSION"),
        ]);
        let directory =
            std::path::absolute(work_directory)?.join(format!("{}-{digest}", recipe.pin.name));
        let cache_file = directory.with_added_extension("bin");
        // The digest identifies the content only for a pinned commit without mined labels.
        let is_cacheable = request.list.is_some() && labels.is_empty();
        if is_cacheable && cache_file.exists() {
            return Ok(postcard::from_bytes(&std::fs::read(cache_file)?)?);
        }
        let sources = corpus::read_sources(repositories, recipe.pin)?;
        let label_files = corpus::read_label_files(repositories, recipe.pin, typeshed)?;
        let project = TrainingProject::prepare_project(
            recipe,
            &sources,
            label_files.as_ref(),
            request,
            &directory,
        )?;
        if is_cacheable {
            let file = NamedTempFile::new_in(work_directory)?;
            std::fs::write(&file, postcard::to_allocvec(&project)?)?;
            file.persist(cache_file)?;
        }
        anyhow::Ok(project)
    };
    let mut projects = map_in_parallel(&recipes, |recipe| {
        prepare_project(recipe).with_context(|| format!("cannot read {}", recipe.pin.name))
    })?;
    if is_large {
        let mut seen = FxHashSet::default();
        projects.iter_mut().for_each(|project| project.drop_duplicates(&mut seen));
    }
    Ok(projects)
}

fn list_recipes(pin: &PinnedProject, is_large: bool) -> impl Iterator<Item = Recipe<'_>> {
    let get_bucket = |purpose, bucket_count| get_hash_bucket(&pin.name, purpose, bucket_count);
    let is_never_typed = pin.label_source.is_some();
    let fractions = match (is_never_typed, is_large) {
        (true, _) => vec![0.0],
        (_, true) => vec![KEEP_FRACTIONS[get_bucket("keep", KEEP_FRACTIONS.len())]],
        _ => KEEP_FRACTIONS.into_iter().dedup().collect(),
    };
    let keeps_docstring_types = is_never_typed || get_bucket("docstrings", 2) == 0;
    let includes_tests = !is_large || get_bucket("tests", if is_never_typed { 2 } else { 3 }) == 0;
    fractions.into_iter().map(move |keep_fraction| Recipe {
        pin,
        strip_options: StripOptions { keep_fraction, keeps_docstring_types },
        includes_tests,
    })
}
