//! Hashes definitions so that layout, comments, quotes, decorators and docstrings do not count.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use itertools::Itertools;
use ruff_python_ast::token::{Token, TokenKind};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Definition, Parameter, collect_definitions, parse_text};

/// Keeps the time linear when functions are nested.
const MAX_BODY_TOKENS: usize = 512;
/// A variable is identified by the statements that name it.
const MAX_VARIABLE_USES: usize = 8;
const MAX_TOKENS_AROUND_USE: usize = 8;

pub(super) struct Fingerprint {
    pub file_index: usize,
    pub offset: usize,
    pub name: u64,
    pub path: u64,
    /// Without the receiver, annotations and the values of defaults. All variables have the same.
    pub signature: u64,
    /// The signature that a function without a receiver has if its first parameter becomes one.
    method_signature: Option<u64>,
    has_receiver: bool,
    /// Which slots are annotated.
    pub annotations: u64,
    /// The sorted hashes of the body's tokens, without the definition's name and parameters.
    pub tokens: Vec<u64>,
    /// The hash of `tokens`.
    pub body: u64,
}

impl Fingerprint {
    pub fn has_same_signature(&self, other: &Self) -> bool {
        let is_method_of = |method: &Self, function: &Self| {
            method.has_receiver && function.method_signature == Some(method.signature)
        };
        self.signature == other.signature || is_method_of(self, other) || is_method_of(other, self)
    }

    /// The Dice coefficient of the two multisets of tokens.
    pub fn compute_similarity(&self, other: &Self) -> f32 {
        let (mut left, mut right, mut shared_count) = (0, 0, 0);
        while let (Some(a), Some(b)) = (self.tokens.get(left), other.tokens.get(right)) {
            match a.cmp(b) {
                Ordering::Less => left += 1,
                Ordering::Greater => right += 1,
                Ordering::Equal => {
                    (left, right, shared_count) = (left + 1, right + 1, shared_count + 1)
                }
            }
        }
        // The old name can remain in a renamed body, as in a call of a same-named method.
        let tokens = self.tokens.iter().chain(&other.tokens);
        match tokens.filter(|token| ![self.name, other.name].contains(token)).count() {
            0 => 1.0,
            token_count => 2.0 * shared_count as f32 / token_count as f32,
        }
    }
}

pub(super) fn compute_fingerprints(text: &str, file_index: usize) -> Vec<Fingerprint> {
    let parsed = parse_text(text);
    let tokens = TokenIndex::new(text, parsed.tokens());
    let compute_fingerprint = |definition: &Definition| {
        let parameters = definition.get_explicit_parameters();
        let body_tokens = tokens.list_body_tokens(definition);
        let annotated = parameters.iter().filter(|parameter| parameter.has_annotation);
        let annotated = annotated.map(|parameter| parameter.name).collect_vec();
        Fingerprint {
            file_index,
            offset: definition.offset,
            name: compute_hash(definition.name),
            path: compute_hash(&definition.path),
            signature: hash_signature(definition, parameters),
            method_signature: (parameters.split_first().filter(|_| !definition.has_receiver))
                .map(|(_, rest)| hash_signature(definition, rest)),
            has_receiver: definition.has_receiver,
            annotations: compute_hash((annotated, definition.has_annotation)),
            body: compute_hash(&body_tokens),
            tokens: body_tokens,
        }
    };
    collect_definitions(text, &parsed).iter().map(compute_fingerprint).collect()
}

fn compute_hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

fn hash_signature(definition: &Definition, parameters: &[Parameter]) -> u64 {
    let parameters = (parameters.iter())
        .map(|parameter| (parameter.name, parameter.kind_index, parameter.is_default_none));
    // A property's deleter has the name and the parameters of its getter.
    let is_deleter = definition.decorators.contains(&"deleter");
    let flags = (definition.is_function(), definition.is_async, is_deleter);
    compute_hash((parameters.collect_vec(), flags))
}

struct HashedToken {
    start: TextSize,
    hash: u64,
    logical_line: usize,
}

struct TokenIndex {
    tokens: Vec<HashedToken>,
    /// Ascending indexes into `tokens`, by hash.
    occurrences: FxHashMap<u64, Vec<usize>>,
}

impl TokenIndex {
    fn new(text: &str, all_tokens: &[Token]) -> Self {
        use TokenKind::*;
        let mut index = Self { tokens: Vec::new(), occurrences: FxHashMap::default() };
        let mut logical_line = 0;
        for token in all_tokens {
            match token.kind() {
                Newline => logical_line += 1,
                // Unrelated code has these in common.
                Indent | Dedent | Lpar | Rpar | Lsqb | Rsqb | Lbrace | Rbrace | Comma | Dot
                | Colon | Equal | FStringStart | FStringEnd | Comment | NonLogicalNewline => {}
                _ => {
                    let hash = match token.kind() {
                        String => compute_hash(text[token.range()].replace('\'', "\"")),
                        _ => compute_hash(&text[token.range()]),
                    };
                    index.occurrences.entry(hash).or_default().push(index.tokens.len());
                    index.tokens.push(HashedToken { start: token.start(), hash, logical_line });
                }
            }
        }
        index
    }

    fn list_body_tokens(&self, definition: &Definition) -> Vec<u64> {
        let find_index = |offset| self.tokens.partition_point(|token| token.start < offset);
        let (start, end) = (find_index(definition.body.start()), find_index(definition.body.end()));
        let tokens = match definition.is_function() {
            true => self.tokens[start..end].iter().take(MAX_BODY_TOKENS).collect_vec(),
            false => {
                let uses = self.occurrences.get(&compute_hash(definition.name));
                let uses = uses.map_or(&[][..], Vec::as_slice);
                let uses = uses[uses.partition_point(|&index| index < start)..].iter();
                let uses = uses.take(MAX_VARIABLE_USES).filter(|&&index| index < end);
                uses.flat_map(|&index| self.iter_statement_tokens(index)).collect_vec()
            }
        };
        let parameter_names = definition.parameters.iter().map(|parameter| parameter.name);
        let ignored_names = parameter_names.chain([definition.name, "self", "cls"]);
        let ignored = FxHashSet::from_iter(ignored_names.map(compute_hash));
        let hashes = tokens.into_iter().map(|token| token.hash);
        hashes.filter(|hash| !ignored.contains(hash)).sorted_unstable().collect()
    }

    fn iter_statement_tokens(&self, index: usize) -> impl Iterator<Item = &HashedToken> {
        let logical_line = self.tokens[index].logical_line;
        let nearby = self.tokens[index.saturating_sub(MAX_TOKENS_AROUND_USE)..].iter();
        nearby
            .take(2 * MAX_TOKENS_AROUND_USE)
            .filter(move |token| token.logical_line == logical_line)
    }
}
