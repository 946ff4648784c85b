//! Converts the run-time classes in a trace to types that an annotation can name.

use itertools::Itertools;

use super::library_labels::resolve_class;
use super::value::to_public_type;
use crate::trace::{ObservedType, Trace};
use hintsmith_checker::Snapshot;
use hintsmith_python::project::{FileId, Project};
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, TUPLE, TYPE, Type};

/// Converts observations for use in `file`.
pub struct ObservationConverter<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub project: &'a Project,
    pub trace: &'a Trace,
    pub file: FileId,
}

impl ObservationConverter<'_> {
    /// The distinct types of `observations`, without those that have no nameable class.
    pub fn convert_observations(&self, observations: &[ObservedType]) -> Vec<Type> {
        let types = observations.iter().map(|observed| self.convert_observation(observed));
        types.filter(|ty| !matches!(ty, Type::Unknown | Type::Never)).sorted().dedup().collect()
    }

    fn convert_observation(&self, observed: &ObservedType) -> Type {
        match observed {
            ObservedType::None => Type::None,
            ObservedType::Function => Type::new_callable(None, Type::Unknown),
            ObservedType::Tuple(items) if items.is_empty() => {
                self.snapshot.instantiate_class(&TUPLE.into())
            }
            ObservedType::Tuple(items) => {
                Type::new_generic(TUPLE, items.iter().map(|item| self.convert_observation(item)))
            }
            ObservedType::Class(class) => {
                Type::new_generic(TYPE, [self.find_nameable_type(class).unwrap_or_default()])
            }
            ObservedType::Instance { class, arguments } => self.convert_instance(class, arguments),
        }
    }

    fn convert_instance(&self, class: &QualifiedName, arguments: &[Vec<ObservedType>]) -> Type {
        let convert_elements = |elements: &Vec<ObservedType>| match Type::new_union(
            self.convert_observations(elements),
        ) {
            Type::Never => Type::Unknown,
            union => union,
        };
        let mut arguments = arguments.iter().map(convert_elements);
        let mut take_argument = || arguments.next().unwrap_or_default();
        match class.as_str() {
            "builtins:NotImplementedType" => return Type::Never,
            "builtins:module" => return Type::new_class("types:ModuleType"),
            "builtins:traceback" => return Type::new_class("types:TracebackType"),
            "builtins:frame" => return Type::new_class("types:FrameType"),
            "builtins:code" => return Type::new_class("types:CodeType"),
            "builtins:dict_keys" => return Type::new_generic("typing:KeysView", [take_argument()]),
            "builtins:dict_values" => {
                return Type::new_generic("typing:ValuesView", [take_argument()]);
            }
            "builtins:dict_items" => return self.instantiate_class("typing:ItemsView"),
            "builtins:mappingproxy" => return self.instantiate_class("typing:Mapping"),
            "builtins:generator" => return self.instantiate_class("typing:Iterator"),
            "builtins:async_generator" => return self.instantiate_class("typing:AsyncIterator"),
            "builtins:coroutine" => return self.instantiate_class("typing:Coroutine"),
            // The platform decides which subclass a path has.
            "pathlib:PosixPath"
            | "pathlib:WindowsPath"
            | "pathlib._local:PosixPath"
            | "pathlib._local:WindowsPath" => return Type::new_class("pathlib:Path"),
            _ => {}
        }
        let Some(Type::Class(name, parameters)) = self.find_nameable_type(class) else {
            return self.find_protocol(class);
        };
        // A subclass need not pass its type parameters on to the container.
        let is_container = self.snapshot.get_class_info(&name).origin == Origin::StandardLibrary;
        let fill_parameter = |parameter: &Type| match parameter {
            Type::Unknown if is_container => take_argument(),
            _ => parameter.clone(),
        };
        to_public_type(Type::Class(name, parameters.iter().map(fill_parameter).collect()))
    }

    fn instantiate_class(&self, class: &str) -> Type {
        self.snapshot.instantiate_class(&class.into())
    }

    /// The nearest class in the MRO of `class` that `file` can name, other than an inherited `object`.
    fn find_nameable_type(&self, class: &QualifiedName) -> Option<Type> {
        let bases = self.trace.find_class(class).into_iter().flat_map(|class| &class.bases);
        let bases = bases.filter(|base| {
            !matches!(base.as_str(), "builtins:object" | "typing:Generic" | "abc:ABC")
        });
        [class].into_iter().chain(bases).find_map(|name| {
            let ty = resolve_class(self.snapshot, self.file, name.get_module(), name.get_path())?;
            let name = ty.get_name()?;
            let is_nameable = match self.snapshot.find_defining_file(name) {
                Some(file) => file == self.file || !self.project[file].is_test,
                None => !name.get_last_name().starts_with('_'),
            };
            is_nameable.then_some(ty)
        })
    }

    /// The protocol of a class without a nameable base, such as `list_iterator` or a test double.
    fn find_protocol(&self, class: &QualifiedName) -> Type {
        let has_method = |name: &str| {
            let protocols = self.trace.find_class(class).into_iter().flat_map(|c| &c.protocols);
            protocols.into_iter().any(|method| method == name)
        };
        match () {
            () if has_method("read") || has_method("write") => Type::Unknown,
            () if has_method("__next__") => self.instantiate_class("typing:Iterator"),
            () if has_method("__call__") => Type::new_callable(None, Type::Unknown),
            () => Type::Unknown,
        }
    }
}
