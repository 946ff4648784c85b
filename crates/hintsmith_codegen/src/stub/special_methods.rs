//! flake8-pyi's rules for signatures. An inferred type is made to follow them. A written type is
//! replaced only with an equivalent one; otherwise the rule is suppressed.

use itertools::Itertools;

use super::Writer;
use super::signatures::{Annotation, Parameter, Signature};
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Field, Node};

const METACLASSES: &[&str] = &["type", "ABCMeta", "EnumMeta", "EnumType"];

static_regex! {
    IN_PLACE_OPERATOR =
        r"^__i(add|sub|mul|matmul|truediv|floordiv|mod|pow|lshift|rshift|and|xor|or)__$";
    /// An iterable or a plain generator, and the type of its elements.
    NON_ITERATOR = r"^(?:Async)?(?:Iterable(?:\[(.*)\])?|Generator(?:\[(.*?)(?:, (?:[\w.]+\.)?(?:None|Any|Incomplete)){1,2}\])?)$";
    /// The types of the three arguments of `__exit__`, each in its own group.
    EXIT_ARGUMENT = r"^(?:(type\[BaseException\])|(BaseException)|((?:types\.)?TracebackType)) \| None$";
}

/// Whether `object` declares the method `name` with the only signature that it can have.
pub fn is_inherited_text_method(name: &str) -> bool {
    matches!(name, "__str__" | "__repr__")
}

/// `Any` for `typing.Any`, and `Iterator` for `Iterator[int]`.
fn get_head(annotation: &Annotation) -> &str {
    annotation.text.split('[').next().and_then(|path| path.rsplit('.').next()).unwrap_or_default()
}

fn is_exactly(annotation: &Annotation, name: &str) -> bool {
    !annotation.text.contains([' ', '[']) && get_head(annotation) == name
}

impl<'a> Writer<'a> {
    pub(super) fn apply_signature_rules(
        &mut self,
        node: Node,
        signature: &mut Signature<'a>,
        has_receiver: bool,
    ) {
        for Parameter { annotation, default, .. } in &mut signature.parameters {
            let is_optional = default.is_some_and(|value| value.text() == "None");
            annotation.take_if(|annotation| {
                is_exactly(annotation, "Incomplete")
                    || (is_optional && annotation.text == "Incomplete | None")
            });
            if let Some(annotation) = annotation.as_mut().filter(|ty| is_exactly(ty, "NoReturn")) {
                annotation.text = self.import_stdlib(self.get_typing_module(11), "Never");
            }
        }
        let name = signature.name;
        signature.returns.take_if(|ty| is_exactly(ty, "Incomplete") && name != "__getattr__");
        add_positional_separator(&mut signature.parameters, has_receiver);
        let Some(class) = self.class.map(|class| self.module_index.classes[class].node) else {
            return;
        };
        let class = self.module_index.get_node(class);
        if has_self_type_variable(node, signature) {
            self.ignore_codes.push("Y019");
        }
        match name {
            _ if must_return_self(class, node, signature) => {
                self.replace_with_self(class, node, &mut signature.returns)
            }
            "__iter__" | "__aiter__" => self.replace_with_iterator(signature),
            "__exit__" | "__aexit__" => self.check_exit_parameters(signature),
            "__eq__" | "__ne__" => {
                let other = signature.parameters.iter_mut().skip(1);
                for annotation in other.filter_map(|parameter| parameter.annotation.as_mut()) {
                    self.replace_any_with_object(annotation);
                }
            }
            _ if is_inherited_text_method(name)
                && signature.returns.is_some()
                && !node.has_decorator(&["abstractmethod"]) =>
            {
                self.ignore_codes.push("Y029")
            }
            _ => {}
        }
    }

    fn replace_any_with_object(&mut self, annotation: &mut Annotation) {
        if is_exactly(annotation, "Any") {
            annotation.text = self.import_stdlib("builtins", "object");
        }
    }

    fn replace_with_self(&mut self, class: Node, method: Node, returns: &mut Option<Annotation>) {
        let class_name = class.get_defined_name();
        let mut values = method.iter_returns().filter_map(Node::get_first_child);
        let creates_exact_class = values.any(|value| value.get_last_name() == class_name);
        match returns {
            Some(Annotation { text, slot: Some(_) })
                if text == class_name && !creates_exact_class =>
            {
                *text = self.import_stdlib(self.get_typing_module(11), "Self");
            }
            _ => self.ignore_codes.push("Y034"),
        }
    }

    fn replace_with_iterator(&mut self, signature: &mut Signature) {
        let Some(returns) = &mut signature.returns else { return };
        let (is_generator, text) = (get_head(returns).ends_with("Generator"), returns.text.clone());
        let start =
            text.split('[').next().and_then(|path| path.rfind('.')).map_or(0, |dot| dot + 1);
        let Some(captures) = NON_ITERATOR.captures(&text[start..]) else { return };
        if returns.slot.is_none() {
            return self.ignore_codes.push(if is_generator { "Y058" } else { "Y045" });
        }
        let class = if signature.name == "__iter__" { "Iterator" } else { "AsyncIterator" };
        let element = captures.get(1).or(captures.get(2));
        let arguments = element.map(|element| format!("[{}]", element.as_str()));
        returns.text =
            self.import_stdlib("collections.abc", class) + &arguments.unwrap_or_default();
    }

    fn check_exit_parameters(&mut self, signature: &mut Signature) {
        let parameters = signature.parameters.iter_mut().filter(|parameter| parameter.name != "/");
        let (mut accepted_count, mut is_valid, mut is_positional) = (0, true, true);
        for Parameter { name, annotation, default } in parameters.skip(1) {
            let is_starred = name.starts_with('*');
            is_positional &= !is_starred;
            if name == "*" || name.starts_with("**") || accepted_count == 3 {
                is_valid &= is_starred || default.is_some();
                continue;
            }
            is_valid &= is_positional || is_starred;
            accepted_count = if is_starred { 3 } else { accepted_count + 1 };
            let Some(ty) = annotation else { continue };
            self.replace_any_with_object(ty);
            let captures = EXIT_ARGUMENT.captures(&ty.text).filter(|_| !is_starred);
            let is_expected = is_exactly(ty, "object")
                || captures.is_some_and(|captures| captures.get(accepted_count).is_some());
            if !is_expected {
                is_valid &= annotation.take_if(|ty| ty.slot.is_some()).is_some();
            }
        }
        if !is_valid || accepted_count < 3 {
            self.ignore_codes.push("Y036");
        }
    }
}

/// Adds `/` after the parameters that a leading `__` makes positional-only.
fn add_positional_separator(parameters: &mut Vec<Parameter>, has_receiver: bool) {
    let is_private = |name: &str| name.starts_with("__") && !name.ends_with("__");
    let leading = parameters.iter().enumerate().take_while(|(index, parameter)| {
        is_private(&parameter.name)
            || (has_receiver && *index == 0 && !parameter.name.starts_with('*'))
    });
    let last = leading.last().filter(|(_, parameter)| is_private(&parameter.name));
    if let Some((index, _)) = last.filter(|_| parameters.iter().all(|other| other.name != "/")) {
        parameters
            .insert(index + 1, Parameter { name: "/".into(), annotation: None, default: None });
    }
}

/// As in `def copy(self: _T) -> _T`.
fn has_self_type_variable(method: Node, signature: &Signature) -> bool {
    let first = signature.parameters.first().and_then(|parameter| parameter.annotation.as_ref());
    first.zip(signature.returns.as_ref()).is_some_and(|(first, returns)| {
        (returns.text.starts_with('_') || method.field(Field::TypeParameters).is_some())
            && (first.text == returns.text || first.text == format!("type[{}]", returns.text))
            && !method.has_decorator(&["staticmethod"])
    })
}

fn must_return_self(class: Node, method: Node, signature: &Signature) -> bool {
    let bases = class.get_bases().map(Node::get_last_name).collect_vec();
    let is_exempt = bases.iter().any(|base| *base == "Protocol" || METACLASSES.contains(base))
        || method.has_decorator(&["overload", "abstractmethod"]);
    let Some(returns) = signature.returns.as_ref().filter(|_| !is_exempt) else { return false };
    let is_iterator = |base: &str| {
        bases.contains(&base)
            && ["Iterator", "Iterable"].iter().any(|end| get_head(returns).ends_with(end))
    };
    match signature.name {
        "__new__" | "__enter__" | "__aenter__" => {
            returns.text == class.get_defined_name() && !class.has_decorator(&["final"])
        }
        "__iter__" => is_iterator("Iterator"),
        "__aiter__" => is_iterator("AsyncIterator"),
        name => IN_PLACE_OPERATOR.is_match(name) && !is_exactly(returns, "Self"),
    }
}
