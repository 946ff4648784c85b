//! The attributes that a trace shows and no statement of their class assigns.

use std::collections::BTreeMap;

use super::variables::to_variable_type;
use crate::report::Annotation;
use hintsmith_checker::Snapshot;
use hintsmith_codegen::TracedAttribute;
use hintsmith_infer::evidence::ObservationConverter;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_infer::trace::Trace;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::ModuleIndexes;
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

/// By file. Their slots are numbered after those of the module, so that repairs can remove their
/// types like any other.
#[derive(Default)]
pub struct TracedAttributes(BTreeMap<FileId, Vec<TracedAttribute>>);

impl TracedAttributes {
    /// Adds the types of the attributes to `types`.
    pub fn collect_attributes(
        inference: &Inference,
        trace: &Trace,
        types: &mut TypeAssignment,
    ) -> Self {
        let (graph, checker) = (&inference.graph, &inference.overlay.checker);
        let (modules, project) = (graph.modules, graph.modules.project);
        let observed = BTreeMap::from_iter(
            (graph.regions.keys())
                .map(|&file| (file, trace.select_module(&project[file].path, &modules[file]))),
        );
        let (snapshot, mut result) = (&checker.take_snapshot(), Self::default());
        for (&file, observations) in &observed {
            let (module, converter) =
                (&modules[file], ObservationConverter { snapshot, project, trace, file });
            for (class, definition) in module.classes.iter_enumerated() {
                let class_name = QualifiedName::new(&project[file].module, &definition.path);
                for name in observations.list_attributes(&definition.path) {
                    let is_observed_in = |base: &QualifiedName| {
                        let base_module =
                            snapshot.find_defining_file(base).and_then(|file| observed.get(&file));
                        let path = format!("{}.{name}", base.get_path());
                        base_module.is_some_and(|module| !module.find_variable(&path).is_empty())
                    };
                    if definition.attributes.contains_key(name)
                        || module.scopes.is_bound_in(definition.node, name)
                        || snapshot
                            .get_class_info(&class_name)
                            .mro
                            .iter()
                            .skip(1)
                            .any(is_observed_in)
                    {
                        continue;
                    }
                    let attributes = result.0.entry(file).or_default();
                    let slot = module.slots.len() + attributes.len();
                    attributes.push(TracedAttribute { class, name: name.to_owned(), slot });
                    let values = observations.find_variable(&format!("{}.{name}", definition.path));
                    // An omitted member would make the type too narrow.
                    let members =
                        values.chunks(1).map(|value| converter.convert_observations(value).pop());
                    let union = members.collect::<Option<Vec<_>>>().map(Type::new_union);
                    let ty = union.filter(|union| !has_descriptor(snapshot, union));
                    let ty = ty.and_then(|union| to_variable_type(snapshot, union, name));
                    types.extend(ty.map(|ty| (SlotId { file, index: slot }, ty)));
                }
            }
        }
        result
    }

    pub fn get_attributes(&self, file: FileId) -> &[TracedAttribute] {
        self.0.get(&file).map_or(&[], Vec::as_slice)
    }

    /// The report entry for `slot`, unless it is a slot of the source.
    pub fn build_annotation(&self, modules: &ModuleIndexes, slot: SlotId) -> Option<Annotation> {
        let module = &modules[slot.file];
        let attribute =
            self.get_attributes(slot.file).get(slot.index.checked_sub(module.slots.len())?)?;
        let class = &module.classes[attribute.class];
        Some(Annotation {
            entity: format!("{}.{}", class.path, attribute.name),
            slot: attribute.name.clone(),
            line: module.get_node(class.node).get_line(),
            confidence: 1.0,
            evidence: vec!["the trace has values of this type".to_owned().into()],
            ..Annotation::default()
        })
    }
}

/// Reading a descriptor gives a value of another type.
fn has_descriptor(snapshot: &Snapshot, ty: &Type) -> bool {
    ty.get_members().iter().any(|member| snapshot.has_member(member, "__get__") == Some(true))
}
