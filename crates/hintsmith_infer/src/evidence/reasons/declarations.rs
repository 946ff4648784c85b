//! Reasons from outside the data flow: the language, related definitions, documentation and names.

use super::snippet::{format_code, quote_node};
use super::{Reason, ReasonWriter, Strength};
use crate::evidence::{Evidence, EvidenceKind, find_documented_types, split_identifier};
use crate::graph::{NodeRef, Parent, SlotId};
use hintsmith_python::types::Type;

/// A class name that is less similar to the slot's name would puzzle a reader.
const MIN_NAME_SIMILARITY: f32 = 0.5;

impl ReasonWriter<'_> {
    pub(super) fn describe_declaration(&self, item: &Evidence) -> Option<Reason> {
        use EvidenceKind as Kind;
        use Strength::{Conclusive, Fact, Usage, Weak};
        let (graph, modules) = (self.context.graph, self.context.graph.modules);
        let quote_code = || Some(quote_node(self.get_node(item.node_ref?)));
        let quote_name = || Some(format_code(self.slot.get_function(modules)?.name));
        let quote_entity = || self.quote_entity(item.node_ref?);
        let quote_type = || self.quote_type(&item.ty);
        let verb = if self.is_return() { "return" } else { "accept" };
        let (origin, strength) = match item.weight >= 1.0 {
            true => ("declared", Fact),
            false => ("inferred", Weak),
        };
        // Types that are compared as a whole, and not as instances of a union member.
        let is_same = item.ty.strip_optional().replace_unknown_with_any()
            == self.ty.strip_optional().replace_unknown_with_any();
        let (strength, text) = match item.kind {
            Kind::Documented => return self.describe_documentation(item),
            Kind::Option => (Fact, format!("set by {}", quote_code()?)),
            Kind::Override => (
                strength,
                format!("the override {} is {origin} to {verb} {}", quote_entity()?, quote_type()),
            ),
            Kind::DeclaredParent | Kind::Parent => (
                strength,
                format!("overrides {}, {origin} to {verb} {}", quote_entity()?, quote_type()),
            ),
            Kind::LibraryParent => {
                let parent = graph.overrides.get_parent(self.slot.get_function_id(modules)?)?;
                let Parent::Library(name) = parent else { return None };
                (
                    Fact,
                    format!(
                        "overrides {}, which {verb}s {}",
                        format_code(name.get_path()),
                        quote_type()
                    ),
                )
            }
            _ if !is_same => return None,
            // A framework fixes the type. For a return type, the returned values show that.
            Kind::SpecialMethod if item.node_ref.is_some() => match () {
                () if self.is_return() => (Weak, format!("the framework expects {}", quote_type())),
                // A route explains its variable itself.
                () if self.observations.items.iter().any(|item| item.kind == Kind::Option) => {
                    return None;
                }
                () if self.ty.is_dynamic() => (Fact, "the framework may pass any arguments".into()),
                () => (Fact, format!("the framework provides this value as {}", quote_type())),
            },
            Kind::SpecialMethod => {
                (Conclusive, format!("Python expects {} to {verb} {}", quote_name()?, quote_type()))
            }
            Kind::Convention => {
                (Usage, format!("{} {verb}s {} by convention", quote_name()?, quote_type()))
            }
            Kind::ReturnsNothing => (Conclusive, "no path returns a value".into()),
            Kind::EmptyBody => (Fact, "the body is empty".into()),
            Kind::AlwaysRaises => (Conclusive, "every path raises".into()),
            Kind::ReturnsSelf => (Fact, format!("returns {}", quote_code()?)),
            Kind::Identity => {
                let predicate = match self.get_node(item.node_ref?).parent().kind() {
                    hintsmith_python::syntax::Kind::ReturnStatement => "is returned unchanged",
                    _ => "supplies the result's values unchanged",
                };
                (Conclusive, format!("{} {predicate}", quote_code()?))
            }
            Kind::Decorator => {
                (Conclusive, format!("{} forwards every argument and the result", quote_code()?))
            }
            Kind::Sibling => {
                let text = format!(
                    "another override, {}, is {origin} to {verb} {}",
                    quote_entity()?,
                    quote_type()
                );
                (strength.max(Usage), text)
            }
            Kind::Property => {
                let accessor = if self.is_return() { "setter" } else { "getter" };
                (strength, format!("{origin} as {} in the property's {accessor}", quote_type()))
            }
            Kind::Fixture => {
                let verb = if strength == Fact { "gives" } else { "is inferred to give" };
                let text = format!("the pytest fixture of this name {verb} {}", quote_type());
                (strength.min(Strength::InferredValue), text)
            }
            Kind::ClassVariable => {
                (Strength::Hint, format!("the class is generic in {}", quote_type()))
            }
            Kind::ClassName | Kind::PluralName | Kind::AliasName => {
                return self.describe_similar_name(item);
            }
            Kind::SameInterface
            | Kind::DeclaredNamesake
            | Kind::NamesakeInFile
            | Kind::SimilarName => {
                return self.describe_same_named_slot(item);
            }
            _ => return None,
        };
        let mut members = self.find_members(&item.ty);
        // The implicit `None` has its own reason.
        members.retain(|member| item.kind != Kind::ReturnsSelf || *member != Type::None);
        self.build_reason(item, strength, members, text)
    }

    fn describe_documentation(&self, item: &Evidence) -> Option<Reason> {
        let members = self.find_members(&item.ty);
        // `item.ty` may have type arguments from other evidence, which the docstring lacks.
        let documented = match item.node_ref {
            Some(_) if !members.is_empty() => {
                let mut types = find_documented_types(self.context, self.slot)?.0.into_iter();
                types.find(|ty| ty.get_name() == item.ty.get_name())?
            }
            _ => item.ty.clone(),
        };
        let text = format!("documented as {}", self.quote_type(&documented));
        self.build_reason(item, Strength::Fact, members, text)
    }

    fn describe_similar_name(&self, item: &Evidence) -> Option<Reason> {
        let (graph, ty) = (self.context.graph, &item.ty);
        let element = ty.get_arguments().first().filter(|_| ty.is_class("builtins:list"));
        let (noun, name) = match item.kind {
            _ if item.weight < MIN_NAME_SIMILARITY => return None,
            EvidenceKind::AliasName => ("the alias", self.context.type_index.get_alias(ty)?),
            EvidenceKind::PluralName => ("the plural of", element.unwrap_or(ty).get_name()?),
            _ => ("the class", ty.get_instance_type().unwrap_or(ty).get_name()?),
        };
        // Short built-in names match by accident, as `str` does with `separator`.
        if name.get_module() == "builtins" && item.weight < 1.0 {
            return None;
        }
        let file = self.context.snapshot.find_defining_file(name);
        let node_ref = file.filter(|file| graph.regions.contains_key(file)).and_then(|file| {
            Some(NodeRef {
                file,
                node: graph.modules[file].find_class_by_path(name.get_path())?.node,
            })
        });
        let text = format!("named like {noun} {}", format_code(name.get_last_name()));
        let item = Evidence { node_ref, ..item.clone() };
        self.build_reason(&item, Strength::Hint, self.find_members(ty), text)
    }

    /// Cites only an author's annotation: the statistics also count inferred types.
    fn describe_same_named_slot(&self, item: &Evidence) -> Option<Reason> {
        let (graph, entity) = (self.context.graph, item.node_ref?);
        let (module, node) = (&graph.modules[entity.file], self.get_node(entity));
        let indices = match module.get_function_index(node) {
            Some(function) => module.functions[function].get_slots(),
            None => module.get_slot_index(node.get_first_child()?.id).map(|index| index..=index)?,
        };
        let get_last_word = |slot| split_identifier(self.context.get_subject_name(slot)).pop();
        let other = indices.map(|index| SlotId { file: entity.file, index }).find(|&other| {
            graph.get_declared_type(self.context.snapshot, other).as_ref() == Some(&item.ty)
                && get_last_word(other) == get_last_word(self.slot)
        })?;
        let (slot, ty) = (other.get_slot(graph.modules), self.format_type(&item.ty));
        let name = self.quote_entity(entity)?;
        let text = match slot.get_function() {
            None => format!("{name} is declared as {}", format_code(&ty)),
            Some(_) if slot.is_return() => {
                format!("{name} is declared to return {}", format_code(&ty))
            }
            Some(_) => format!("{name} declares {}", format_code(&format!("{}: {ty}", slot.name))),
        };
        let node_ref = Some(NodeRef { node: slot.anchor, ..entity });
        // All four kinds make the same point, so at most one is shown.
        let item = Evidence { kind: EvidenceKind::DeclaredNamesake, node_ref, ..item.clone() };
        self.build_reason(&item, Strength::Hint, self.find_members(&item.ty), text)
    }

    /// The name of the function or variable that `entity` defines.
    fn quote_entity(&self, entity: NodeRef) -> Option<String> {
        let (module, node) = (&self.context.graph.modules[entity.file], self.get_node(entity));
        let slot = match module.get_function_index(node) {
            Some(function) => module.functions[function].get_return_slot(),
            None => module.get_slot_index(node.get_first_child()?.id)?,
        };
        Some(format_code(&module.get_entity_name(slot).replace(".<locals>", "")))
    }
}
