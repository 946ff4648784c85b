//! Matches arguments with parameters, in both directions.

use super::Context;
use super::resolve::{Binding, Target};
use hintsmith_python::project::{FileId, split_around_word};
use hintsmith_python::syntax::{Field, Kind, Node, NodeRef, ParameterKind, Position, find_scope};

/// How many files are parsed for the calls of a function whose parameter is being resolved.
const MAX_CALLER_FILES: usize = 6;
/// What following a parameter to its arguments takes from the resolver's depth.
const CALLER_DEPTH: u8 = 2;

pub fn is_variadic(parameter: Node) -> bool {
    matches!(parameter.parent().kind(), Kind::ListSplatPattern | Kind::DictionarySplatPattern)
}

/// The parameters of `function` that may receive the argument at `position`.
pub fn match_parameters<'a>(
    function: Node<'a>,
    binding: Binding,
    position: &Position,
) -> Vec<Node<'a>> {
    let mut parameters: Vec<_> = function.iter_parameters().collect();
    if binding == Binding::Bound && parameters.first().is_some_and(|first| !first.kind.is_starred())
    {
        parameters.remove(0);
    }
    match (position, binding) {
        (Position::Unknown, _) | (Position::Index(_), Binding::Partial) => {
            parameters.iter().map(|parameter| parameter.name).collect()
        }
        _ => {
            // A decorator may forward a positional argument by keyword.
            let kinds = parameters.iter().map(|parameter| match (position, parameter.kind) {
                (Position::Index(_), ParameterKind::KeywordOnly) => ("", ParameterKind::Positional),
                (Position::Index(_), ParameterKind::DoubleStar) => ("", ParameterKind::Star),
                (_, kind) => (parameter.name.text(), kind),
            });
            Vec::from_iter(position.find_parameter(kinds).map(|index| parameters[index].name))
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn resolve_parameter(&self, file: FileId, name: Node<'a>, depth: u8) -> Vec<Target> {
        let module_index = &self.modules[file];
        if let Some(method) = module_index.resolve_receiver(name)
            && let Some(class) = method.class
        {
            let class = NodeRef { file, node: module_index.classes[class].node };
            let is_class = is_class_method(module_index.get_node(method.node));
            return vec![if is_class { Target::Class(class) } else { Target::Instance(class) }];
        }
        let mut targets = self.resolve_annotation(file, name.parent().field(Field::Type), depth);
        if targets.is_empty() {
            let (arguments, is_complete) = self.find_arguments(file, name, depth);
            for argument in arguments {
                let node = self.get_node(argument);
                targets.extend(self.resolve_all(argument.file, [node], depth - CALLER_DEPTH));
            }
            targets.extend((!is_complete).then_some(Target::Unknown));
        }
        targets.extend(self.resolve_all(file, name.parent().field(Field::Value), depth));
        targets
    }

    /// The arguments for `parameter` in its own file and near readers, and whether that is all.
    pub(super) fn find_arguments(
        &self,
        file: FileId,
        parameter: Node<'a>,
        depth: u8,
    ) -> (Vec<NodeRef>, bool) {
        let function = find_scope(parameter);
        let owner = Some(find_scope(function)).filter(|node| node.kind() == Kind::ClassDefinition);
        let name = match function.field(Field::Name).map(Node::text) {
            Some("__init__") => owner.and_then(|class| class.field(Field::Name)).map(Node::text),
            name => name,
        };
        let Some(name) = name.filter(|_| depth > CALLER_DEPTH && !is_variadic(parameter)) else {
            return (Vec::new(), false);
        };
        let is_bound = owner.is_some() && !function.has_decorator(&["staticmethod"]);
        let binding = if is_bound { Binding::Bound } else { Binding::Unbound };
        let is_local = find_scope(function).kind() == Kind::FunctionDefinition;
        let all_files = if is_local { [file].into() } else { self.find_files_with_word(name) };
        let others = (all_files.iter().copied())
            .filter(|&other| other != file && self.is_or_imports_reader_file(other));
        let files: Vec<FileId> = [file].into_iter().chain(others).take(MAX_CALLER_FILES).collect();
        let mut arguments = Vec::new();
        let has_call = |&&caller: &&FileId| {
            split_around_word(self.project.get_text(caller), name).any(|(before, after)| {
                after.trim_start().starts_with('(') && !before.ends_with("def ")
            })
        };
        for &caller in files.iter().filter(has_call) {
            for node in self.find_word_nodes(caller, name) {
                let callee = node.get_enclosing_access();
                let Some(call) = callee.as_callee() else { continue };
                let matching =
                    Position::zip_arguments(call.get_arguments()).filter(|(_, position)| {
                        match_parameters(function, binding, position).contains(&parameter)
                    });
                arguments.extend(matching.map(|(argument, _)| {
                    let value =
                        argument.get_keyword().map_or(argument, |_| argument.get_argument_value());
                    NodeRef::new(caller, value)
                }));
            }
        }
        let is_complete = !arguments.is_empty() && files.len() >= all_files.len();
        (arguments, is_complete)
    }
}

pub fn is_class_method(function: Node) -> bool {
    let name = function.get_defined_name();
    function.has_decorator(&["classmethod"])
        || matches!(name, "__new__" | "__init_subclass__" | "__class_getitem__")
}
