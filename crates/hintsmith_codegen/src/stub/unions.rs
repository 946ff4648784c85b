//! Renders a union with `|`, and without redundant members.

use itertools::Itertools;

use super::Writer;
use hintsmith_python::syntax::{Field, Kind, Node, Tree};

/// A member of a union. All of those with the same `head` share one subscript.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Member {
    /// The text of `Literal` or `type`, if the member is an argument of one.
    head: Option<String>,
    text: String,
    /// The class of a literal value.
    value_class: Option<&'static str>,
}

impl Writer<'_> {
    pub(super) fn is_union(&self, node: Node) -> bool {
        (node.kind() == Kind::BinaryOperator && node.get_operator() == "|")
            || ["Optional", "Union", "Literal"].iter().any(|name| self.is_subscript_of(node, name))
    }

    fn is_subscript_of(&self, node: Node, symbol: &str) -> bool {
        node.kind() == Kind::Subscript
            && node.field(Field::Value).is_some_and(|head| self.is_typing_name(head, symbol))
    }

    pub(super) fn render_union(&mut self, node: Node) -> String {
        let (mut members, reference_count) = (Vec::new(), self.references.len());
        self.collect_members(node, &mut members);
        let has_class =
            |name: &str| members.iter().any(|member| member.head.is_none() && member.text == name);
        let is_subsumed = |member: &Member| match (&member.head, member.text.as_str()) {
            (None, "int") if self.is_in_parameter => has_class("float") || has_class("complex"),
            (None, "float") if self.is_in_parameter => has_class("complex"),
            _ => member.value_class.is_some_and(has_class),
        };
        let kept = members.iter().filter(|member| !is_subsumed(member)).unique().collect_vec();
        let is_first = |(index, member): &(usize, &&Member)| {
            member.head.is_none() || kept[..*index].iter().all(|other| other.head != member.head)
        };
        let mut parts = kept.iter().enumerate().filter(is_first).map(|(_, member)| {
            let Some(head) = &member.head else { return member.text.clone() };
            let group = kept.iter().filter(|other| other.head == member.head);
            let separator = if head.ends_with("type") { " | " } else { ", " };
            format!("{head}[{}]", group.map(|other| &other.text).join(separator))
        });
        let text = parts.join(" | ");
        self.references.truncate(reference_count);
        self.add_references(&text);
        text
    }

    fn collect_members(&mut self, node: Node, members: &mut Vec<Member>) {
        let arguments = node.fields(Field::Subscript).flat_map(|argument| match argument.kind() {
            Kind::Tuple => argument.children().collect(),
            _ => vec![argument],
        });
        let new_plain = |text: &str| Member { head: None, text: text.into(), value_class: None };
        if let Some(content) = node.get_string_content() {
            let text = format!("({content})");
            if let Some(expression) = Tree::parse(&text).get_expression() {
                return self.collect_members(expression, members);
            }
        }
        let head = node.field(Field::Value).filter(|_| node.kind() == Kind::Subscript);
        match head {
            Some(head) if self.is_typing_name(head, "Literal") => {
                let head = Some(self.render_expression(head));
                for value in arguments {
                    if value.kind() == Kind::None || self.is_union(value) {
                        self.collect_members(value, members);
                        continue;
                    }
                    let (text, value_class) =
                        (self.render_expression(value), get_value_class(value));
                    members.push(Member { head: head.clone(), text, value_class });
                }
            }
            Some(head) if head.text() == "type" || self.is_typing_name(head, "Type") => {
                let (head, mut classes) = (Some(self.render_expression(head)), Vec::new());
                arguments.for_each(|class| classes.push(self.render_node(class, true)));
                members.extend(
                    classes.iter().map(|text| Member { head: head.clone(), ..new_plain(text) }),
                );
            }
            _ if !self.is_union(node) => members.push(new_plain(&self.render_node(node, true))),
            Some(head) => {
                arguments.for_each(|argument| self.collect_members(argument, members));
                members.extend(self.is_typing_name(head, "Optional").then(|| new_plain("None")));
            }
            None => {
                let operands = node.fields(Field::Left).chain(node.fields(Field::Right));
                operands.for_each(|operand| self.collect_members(operand, members));
            }
        }
    }
}

fn get_value_class(value: Node) -> Option<&'static str> {
    match value.kind() {
        Kind::String if value.text().starts_with(['b', 'B']) => Some("bytes"),
        Kind::String => Some("str"),
        Kind::Integer => Some("int"),
        Kind::True | Kind::False => Some("bool"),
        _ => None,
    }
}
