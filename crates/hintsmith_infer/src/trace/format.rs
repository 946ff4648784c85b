//! Reads and writes a trace file. Its content is untrusted.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Error, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{EntityKey, ObservedClass, ObservedFunction, ObservedType, Trace};
use hintsmith_python::project::BYTE_ORDER_MARK;
use hintsmith_python::text::is_dotted_name_character;
use hintsmith_python::types::QualifiedName;

const FORMAT_NAME: &str = "hintsmith-trace";
const FORMAT_VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 100_000_000;
const MAX_NAME_BYTES: usize = 1000;
const MAX_TYPE_DEPTH: usize = 8;
const NONE_NAME: &str = "None";
const FUNCTION_NAME: &str = "function";

/// The fields that every version has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    format: Value,
    version: Value,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: String,
    version: u64,
    files: BTreeMap<String, StoredFile>,
    classes: BTreeMap<StoredName, ObservedClass>,
}

#[derive(Serialize, Deserialize)]
struct StoredFile {
    functions: Vec<StoredEntity<ObservedFunction>>,
    variables: Vec<StoredEntity<Vec<ObservedType>>>,
}

#[derive(Serialize, Deserialize)]
struct StoredEntity<T> {
    name: String,
    digest: String,
    types: T,
}

pub(super) fn read_trace_file(path: &Path, trace: &mut Trace) -> Result<()> {
    let file = File::open(path)?;
    let check_size = |byte_count: u64| {
        let limit = MAX_FILE_BYTES / 1_000_000;
        ensure!(byte_count <= MAX_FILE_BYTES, "its size exceeds the limit of {limit} MB");
        Ok(())
    };
    check_size(file.metadata()?.len())?;
    // A pipe has no size in its metadata.
    let mut bytes = Vec::new();
    check_size(file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    let document = parse_document(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes))?;
    for (path, file) in document.files {
        for StoredEntity { name, digest, types } in file.functions {
            trace.add_function(&path, EntityKey { name, digest }, types);
        }
        for StoredEntity { name, digest, types } in file.variables {
            trace.add_variable(&path, EntityKey { name, digest }, types);
        }
    }
    document.classes.into_iter().for_each(|(name, class)| trace.add_class(name.0, class));
    Ok(())
}

fn parse_document(bytes: &[u8]) -> Result<Document> {
    let header = match serde_json::from_slice(bytes) {
        Err(error) if error.is_eof() => bail!("it is truncated; run `hintsmith trace` again"),
        Err(error) if error.is_syntax() => {
            bail!("it is not the JSON output of `hintsmith trace`: {error}")
        }
        result => result.unwrap_or_default(),
    };
    let Header { format, version } = header;
    ensure!(
        format == FORMAT_NAME,
        "it is not the output of `hintsmith trace`: its `format` is not \"{FORMAT_NAME}\""
    );
    match version.as_u64() {
        Some(FORMAT_VERSION) => {}
        Some(version) if version > FORMAT_VERSION => bail!(
            "its format version {version} is newer than the supported version {FORMAT_VERSION}; \
             upgrade hintsmith"
        ),
        _ => bail!("its `version` is not a positive integer"),
    }
    serde_json::from_slice(bytes).map_err(|error| anyhow!("it is malformed: {error}"))
}

impl Trace {
    pub fn into_json(self) -> Result<Vec<u8>> {
        fn list_entities<T>(entities: BTreeMap<EntityKey, T>) -> Vec<StoredEntity<T>> {
            let to_stored =
                |(EntityKey { name, digest }, types)| StoredEntity { name, digest, types };
            entities.into_iter().map(to_stored).collect()
        }
        let files = self.files.into_iter().map(|(path, file)| {
            let functions = list_entities(file.functions);
            (path, StoredFile { functions, variables: list_entities(file.variables) })
        });
        let classes = self.classes.into_iter().map(|(name, class)| (StoredName(name), class));
        let mut bytes = serde_json::to_vec(&Document {
            format: FORMAT_NAME.into(),
            version: FORMAT_VERSION,
            files: files.collect(),
            classes: classes.collect(),
        })?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

/// A class name that is safe to show in a terminal and in a Markdown code span.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct StoredName(pub QualifiedName);

impl TryFrom<String> for StoredName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_valid = |part: &str| {
            let is_allowed = |character| is_dotted_name_character(character) || character == '-';
            !part.is_empty() && part.replace(".<locals>.", ".").chars().all(is_allowed)
        };
        ensure!(
            text.len() <= MAX_NAME_BYTES
                && text
                    .split_once(':')
                    .is_some_and(|(module, path)| is_valid(module) && is_valid(path)),
            "a class name does not have the form module:Class"
        );
        Ok(Self(text.as_str().into()))
    }
}

impl From<StoredName> for String {
    fn from(name: StoredName) -> Self {
        name.0.as_str().to_owned()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredClass {
    bases: Vec<StoredName>,
    protocols: Vec<String>,
}

impl From<StoredClass> for ObservedClass {
    fn from(StoredClass { bases, protocols }: StoredClass) -> Self {
        Self { bases: bases.into_iter().map(|name| name.0).collect(), protocols }
    }
}

impl From<ObservedClass> for StoredClass {
    fn from(ObservedClass { bases, protocols }: ObservedClass) -> Self {
        Self { bases: bases.into_iter().map(StoredName).collect(), protocols }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a type is not valid")]
pub(super) enum StoredType {
    Name(String),
    Container { instance: StoredName, arguments: Vec<Vec<ObservedType>> },
    Tuple { tuple: Vec<ObservedType> },
    Class { class: StoredName },
}

impl TryFrom<StoredType> for ObservedType {
    type Error = Error;

    fn try_from(stored: StoredType) -> Result<Self> {
        let observed = match stored {
            StoredType::Name(name) if name == NONE_NAME => Self::None,
            StoredType::Name(name) if name == FUNCTION_NAME => Self::Function,
            StoredType::Name(name) => {
                Self::Instance { class: StoredName::try_from(name)?.0, arguments: Vec::new() }
            }
            StoredType::Container { instance, mut arguments } => {
                for types in &mut arguments {
                    types.sort();
                    types.dedup();
                }
                Self::Instance { class: instance.0, arguments }
            }
            StoredType::Tuple { tuple } => Self::Tuple(tuple),
            StoredType::Class { class } => Self::Class(class.0),
        };
        ensure!(observed.compute_depth() <= MAX_TYPE_DEPTH, "a type is nested too deeply");
        Ok(observed)
    }
}

impl From<ObservedType> for StoredType {
    fn from(observed: ObservedType) -> Self {
        match observed {
            ObservedType::None => Self::Name(NONE_NAME.into()),
            ObservedType::Function => Self::Name(FUNCTION_NAME.into()),
            ObservedType::Instance { class, arguments } if arguments.is_empty() => {
                Self::Name(class.as_str().into())
            }
            ObservedType::Instance { class, arguments } => {
                Self::Container { instance: StoredName(class), arguments }
            }
            ObservedType::Tuple(tuple) => Self::Tuple { tuple },
            ObservedType::Class(class) => Self::Class { class: StoredName(class) },
        }
    }
}

impl ObservedType {
    /// The types of the elements of a container or a tuple.
    pub(super) fn iter_elements(&self) -> impl Iterator<Item = &Self> {
        let lists = match self {
            Self::Instance { arguments, .. } => arguments.as_slice(),
            Self::Tuple(items) => std::slice::from_ref(items),
            _ => &[],
        };
        lists.iter().flatten()
    }

    fn compute_depth(&self) -> usize {
        1 + self.iter_elements().map(Self::compute_depth).max().unwrap_or(0)
    }
}
