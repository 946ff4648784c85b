//! Learns from a sample of the base which kinds of definitions a project annotates.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use hintsmith_python::definitions::{Definition, DefinitionKind, list_definitions};
use hintsmith_python::project::{Area, FileId, Project};

/// Limits on the sample of each area, and on the prefix of each file that is in it.
const MAX_SAMPLE_BYTES: usize = 500_000;
const MAX_SAMPLE_BYTES_PER_FILE: usize = 20_000;
/// Fewer definitions than this show no convention.
const MIN_DEFINITIONS: usize = 3;
/// With this many definitions of a role, a file overrides the convention of its area.
const MIN_DEFINITIONS_IN_FILE: usize = 5;
/// Below this fraction of annotated public functions, production code shows no convention.
const MIN_PUBLIC_FRACTION: f32 = 0.2;
/// A role in production code is skipped if the public functions' fraction predicts at least
/// `MIN_EXPECTED_COUNT` annotated definitions, and it has under `MIN_RELATIVE_FRACTION` of those.
const MIN_EXPECTED_COUNT: f32 = 3.0;
const MIN_RELATIVE_FRACTION: f32 = 0.25;
/// From this fraction on, a project is taken to annotate its first script or example too.
const FULLY_TYPED_FRACTION: f32 = 0.9;
/// `-> None` is omitted if at most this fraction of the annotated `None` functions have it.
const MAX_NONE_FRACTION: f32 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// In test files, a helper.
    Public,
    Private,
    Nested,
    Test,
    Fixture,
    ModuleVariable,
    ClassVariable,
    Attribute,
}

impl Role {
    fn from_definition(definition: &Definition, area: Area) -> Self {
        let Definition { name, decorators, .. } = definition;
        let is_test = ["test", "setUp", "tearDown", "setup_", "teardown_"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        match definition.kind {
            DefinitionKind::NestedFunction => Self::Nested,
            DefinitionKind::ModuleVariable => Self::ModuleVariable,
            DefinitionKind::ClassVariable | DefinitionKind::Field => Self::ClassVariable,
            DefinitionKind::Attribute => Self::Attribute,
            _ if area == Area::Tests && decorators.contains(&"fixture") => Self::Fixture,
            _ if area == Area::Tests && is_test => Self::Test,
            _ if name.starts_with('_') && !definition.is_dunder() => Self::Private,
            _ => Self::Public,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    annotated: usize,
    total: usize,
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { annotated: self.annotated + other.annotated, total: self.total + other.total }
    }
}

impl Counts {
    fn compute_fraction(self) -> f32 {
        self.annotated as f32 / self.total.max(1) as f32
    }
}

/// What the statistics need to know about one definition.
#[derive(Clone, Copy)]
struct Observation {
    role: Role,
    is_function: bool,
    is_init: bool,
    is_annotated: bool,
    /// For a function that returns `None` and has an annotated parameter: whether it has `-> None`.
    has_none_annotation: Option<bool>,
    /// Whether `-> None` is the only annotation that it can have.
    has_only_none_slot: bool,
}

fn list_observations(text: &str, area: Area) -> Vec<Observation> {
    let prefix = &text[..text.floor_char_boundary(MAX_SAMPLE_BYTES_PER_FILE)];
    let mut definitions = list_definitions(prefix);
    // The last definition of a prefix may be incomplete.
    definitions.pop_if(|_| prefix.len() < text.len());
    definitions.retain(|definition| {
        definition.is_function()
            || (definition.has_empty_value == Some(true)
                && definition.kind != DefinitionKind::Field)
    });
    let observations = definitions.iter().map(|definition| Observation {
        role: Role::from_definition(definition, area),
        is_function: definition.is_function(),
        is_init: definition.name == "__init__",
        is_annotated: definition.has_annotation || definition.has_annotated_parameter(),
        has_none_annotation: (definition.returns_none && definition.has_annotated_parameter())
            .then_some(definition.has_annotation),
        has_only_none_slot: definition.returns_none && !definition.has_parameters(),
    });
    observations.collect()
}

fn count_values(values: impl Iterator<Item = bool>) -> Counts {
    let counts = values.map(|value| Counts { annotated: usize::from(value), total: 1 });
    counts.fold(Counts::default(), Add::add)
}

/// Whether `-> None` is omitted on other functions, and on `__init__`.
type NoneOmission = [bool; 2];

/// The counts of an area or of a file.
#[derive(Default)]
struct Statistics {
    by_role: BTreeMap<Role, Counts>,
    functions: Counts,
    omits_none: NoneOmission,
}

impl Statistics {
    /// `default` applies where `observations` show no convention for `-> None`.
    fn new(observations: &[Observation], default: NoneOmission) -> Self {
        let is_omitted = |is_init: bool| {
            let selected = observations.iter().filter(|entry| entry.is_init == is_init);
            let counts = count_values(selected.filter_map(|entry| entry.has_none_annotation));
            let is_rare = counts.compute_fraction() <= MAX_NONE_FRACTION;
            (counts.total >= MIN_DEFINITIONS).then_some(is_rare)
        };
        let on_others = is_omitted(false);
        let omits_none = [
            on_others.unwrap_or(default[0]),
            is_omitted(true).unwrap_or(default[1] || on_others == Some(true)),
        ];
        let mut statistics = Self { omits_none, ..Self::default() };
        for entry in observations {
            // Such a function looks the same in annotated and in unannotated code.
            if entry.has_only_none_slot && omits_none[usize::from(entry.is_init)] {
                continue;
            }
            let counts = count_values([entry.is_annotated].into_iter());
            let role_counts = statistics.by_role.entry(entry.role).or_default();
            *role_counts = *role_counts + counts;
            if entry.is_function {
                statistics.functions = statistics.functions + counts;
            }
        }
        statistics
    }

    fn get_counts(&self, role: Role) -> Counts {
        self.by_role.get(&role).copied().unwrap_or_default()
    }
}

pub(super) struct Conventions<'a> {
    project: &'a Project,
    base_texts: &'a FxHashMap<&'a str, &'a str>,
    /// Has `Area::Production`.
    by_area: BTreeMap<Area, Statistics>,
}

/// The conventions as they apply to one file.
pub(super) struct FileConventions<'a> {
    area: Area,
    production: &'a Statistics,
    in_area: &'a Statistics,
    in_file: Statistics,
}

impl<'a> Conventions<'a> {
    /// Samples the areas of `files`. `base_texts` has the old text of each changed path.
    pub fn new(
        project: &'a Project,
        base_texts: &'a FxHashMap<&'a str, &'a str>,
        files: &[FileId],
    ) -> Self {
        let mut conventions = Self { project, base_texts, by_area: BTreeMap::new() };
        let areas = files.iter().map(|&file| project.classify_path(&project[file].path));
        let candidates = (project.iter_files().filter(|&file| !project[file].is_stub()))
            .into_group_map_by(|&file| project.classify_path(&project[file].path));
        // Production code comes first, and gives the others their defaults.
        for area in BTreeSet::from_iter(areas.chain([Area::Production])) {
            let sample =
                conventions.select_sample(candidates.get(&area).map_or(&[], Vec::as_slice));
            let observations: Vec<_> =
                sample.par_iter().flat_map_iter(|text| list_observations(text, area)).collect();
            let production = conventions.by_area.get(&Area::Production);
            let default = production.map_or([false; 2], |statistics| statistics.omits_none);
            conventions.by_area.insert(area, Statistics::new(&observations, default));
        }
        conventions
    }

    fn get_base_text(&self, file: FileId) -> &'a str {
        let old_text = self.base_texts.get(self.project[file].path.as_str());
        old_text.copied().unwrap_or(self.project.get_text(file))
    }

    /// The order of the paths' hashes spreads the sample, and keeps it stable as files are added.
    fn select_sample(&self, files: &[FileId]) -> Vec<&'a str> {
        let project = self.project;
        let files = files.iter().sorted_by_cached_key(|&&file| Sha256::digest(&project[file].path));
        let mut byte_count = 0;
        files
            .filter(|&&file| self.get_base_text(file).contains("def ") && project.is_editable(file))
            .map(|&file| self.get_base_text(file))
            .take_while(|text| {
                byte_count += text.len().min(MAX_SAMPLE_BYTES_PER_FILE);
                byte_count <= MAX_SAMPLE_BYTES
            })
            .collect()
    }

    /// `file` is one of those that `new` was given.
    pub fn get_file_conventions(&self, file: FileId) -> FileConventions<'_> {
        let area = self.project.classify_path(&self.project[file].path);
        let (production, in_area) = (&self.by_area[&Area::Production], &self.by_area[&area]);
        let in_file = match area {
            Area::Production => Statistics::default(),
            _ => Statistics::new(
                &list_observations(self.get_base_text(file), area),
                in_area.omits_none,
            ),
        };
        FileConventions { area, production, in_area, in_file }
    }
}

impl FileConventions<'_> {
    /// Whether the project annotates definitions like this one.
    pub fn is_annotated(&self, definition: &Definition) -> bool {
        let role = Role::from_definition(definition, self.area);
        let (public, counts) =
            (self.production.get_counts(Role::Public), self.in_area.get_counts(role));
        if self.area == Area::Production {
            let expected_count = public.compute_fraction() * counts.total as f32;
            return public.compute_fraction() < MIN_PUBLIC_FRACTION
                || expected_count < MIN_EXPECTED_COUNT
                || counts.annotated as f32 >= MIN_RELATIVE_FRACTION * expected_count;
        }
        let from_specific_to_general = [
            (self.in_file.get_counts(role), MIN_DEFINITIONS_IN_FILE),
            (counts, MIN_DEFINITIONS),
            (self.in_area.functions, 1),
        ];
        match from_specific_to_general.iter().find(|(counts, minimum)| counts.total >= *minimum) {
            Some((counts, _)) => 2 * counts.annotated >= counts.total,
            None => {
                self.area != Area::Tests
                    && public.total >= MIN_DEFINITIONS
                    && public.compute_fraction() >= FULLY_TYPED_FRACTION
            }
        }
    }

    /// Whether `definition` returns `None`, and the project leaves that unsaid.
    pub fn omits_return(&self, definition: &Definition) -> bool {
        definition.returns_none
            && self.in_area.omits_none[usize::from(definition.name == "__init__")]
    }
}
