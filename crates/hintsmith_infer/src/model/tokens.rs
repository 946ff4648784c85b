//! The predictor's input: bags of hashed tokens for a slot and for a type.

mod slot;

use std::hash::Hasher;

use fnv::FnvHasher;
use itertools::Itertools;

pub use slot::{SlotTokenizer, get_subject_name};

use crate::evidence::split_identifier;
use hintsmith_python::syntax::{Kind, Node};
use hintsmith_python::types::{ClassLookup, Origin, Type};

pub type Token = u32;

#[derive(Default)]
struct TokenBag {
    /// Hashed into each token, since a word means different things for parameters and returns.
    kind: &'static str,
    tokens: Vec<Token>,
}

impl TokenBag {
    fn add_token(&mut self, parts: &[&str]) {
        let mut hasher = FnvHasher::default();
        for part in [self.kind].iter().chain(parts) {
            hasher.write(part.as_bytes());
            hasher.write_u8(0);
        }
        let hash = hasher.finish();
        self.tokens.push((hash ^ hash >> 32) as Token);
    }

    fn add_name(&mut self, role: &str, identifier: &str) {
        let words = split_identifier(identifier);
        self.add_token(&[role, &words.concat()]);
        self.add_token(&[role, "last", words.last().map_or("", String::as_str)]);
        if let [first, _, ..] = &words[..] {
            self.add_token(&[role, "first", first]);
            words.iter().for_each(|word| self.add_token(&[role, "word", word]));
        }
    }

    fn add_expression(&mut self, role: &str, node: Node) {
        let operator = node.get_operator();
        self.add_token(&[role, node.get_kind_name(), operator]);
        if let Some(word) = split_identifier(node.get_last_name()).last() {
            self.add_token(&[role, node.get_kind_name(), node.get_last_name()]);
            self.add_token(&[role, "last", word]);
        } else if let Some(first) = node.get_first_child() {
            self.add_token(&[role, node.get_kind_name(), first.get_kind_name()]);
        }
    }

    /// Adds tokens for the syntax around `node`, which is one use of a value.
    fn add_use_context(&mut self, node: Node) {
        let parent = node.parent();
        self.add_token(&["in", parent.get_kind_name(), node.get_role().into()]);
        if let Some(call) = node.get_receiving_call() {
            let position = call
                .get_arguments()
                .position(|argument| argument == node)
                .map(|index| index.to_string());
            self.add_token(&[
                "argument",
                call.get_last_name(),
                position.as_deref().or(parent.get_keyword()).unwrap_or_default(),
            ]);
            self.add_token(&["keyword", parent.get_keyword().unwrap_or_default()]);
            let other = call.get_argument(1).filter(|_| call.get_last_name() == "isinstance");
            other
                .into_iter()
                .flat_map(Node::descendants)
                .for_each(|class| self.add_token(&["tested", class.get_last_name()]));
        } else if parent.kind() == Kind::Attribute {
            self.add_token(&["member", parent.get_last_name()]);
        } else {
            let operator = parent.get_operator();
            for other in parent
                .children()
                .filter(|&other| {
                    other != node && !matches!(other.kind(), Kind::Block | Kind::ElseClause)
                })
                .take(3)
            {
                self.add_token(&[
                    "beside",
                    parent.get_kind_name(),
                    operator,
                    other.get_kind_name(),
                ]);
                self.add_token(&[
                    "beside",
                    parent.get_kind_name(),
                    split_identifier(other.get_last_name()).last().map_or("", String::as_str),
                ]);
            }
        }
    }

    fn into_tokens(mut self) -> Vec<Token> {
        self.tokens.sort_unstable();
        self.tokens.dedup();
        self.tokens
    }
}

/// The dot product of this bag with a slot is the log odds that the slot accepts `None`.
pub fn tokenize_optionality() -> Vec<Token> {
    let mut bag = TokenBag { kind: "type", ..TokenBag::default() };
    bag.add_token(&["optional"]);
    bag.into_tokens()
}

/// A class that was not in the training data is represented by its name, bases and members.
pub fn tokenize_type(classes: &impl ClassLookup, ty: &Type) -> Vec<Token> {
    let is_standard = |part: &Type| {
        part.get_name()
            .is_none_or(|name| classes.get_class_info(name).origin == Origin::StandardLibrary)
    };
    let get_head_token = |part: &Type| match part {
        _ if !is_standard(part) => "other".to_owned(),
        Type::Class(name, _) => name.get_last_name().to_owned(),
        Type::Literal(..) => "Literal".to_owned(),
        Type::Variable(_) => "T".to_owned(),
        Type::Union(_) | Type::Parameters(_) => "several".to_owned(),
        _ => part.to_string(),
    };
    let mut bag = TokenBag { kind: "type", ..TokenBag::default() };
    bag.add_token(&["whole", &ty.to_string()]);
    bag.add_token(&["head", &get_head_token(ty)]);
    for (index, argument) in ty.get_arguments().iter().take(3).enumerate() {
        bag.add_token(&["argument", &index.to_string(), &get_head_token(argument)]);
    }
    for member in ty.get_members().iter().filter(|member| *member != ty) {
        bag.add_token(&["alternative", &get_head_token(member)]);
    }
    let non_standard =
        ty.get_members().iter().chain(ty.get_arguments()).find(|part| !is_standard(part));
    if let Some(name) = non_standard.and_then(Type::get_name) {
        let info = classes.get_class_info(name);
        bag.add_name("class", name.get_last_name());
        if non_standard == Some(ty) {
            let bases = info
                .mro
                .iter()
                .filter(|base| classes.get_class_info(base).origin == Origin::StandardLibrary);
            bases.take(2).for_each(|base| bag.add_token(&["base", base.get_last_name()]));
            let members = info.members.iter().filter(|member| !member.starts_with('_'));
            members
                .k_smallest_by_key(6, |member| (member.len(), *member))
                .for_each(|member| bag.add_token(&["member", member]));
        }
    }
    bag.into_tokens()
}
