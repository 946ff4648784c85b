//! tree-sitter's tree as a flat array: parent lookup is O(1), and threads can share it.
//!
//! Comments, punctuation and redundant parentheses are omitted, so a node's range equals the
//! checker's range for the same expression.

mod recovery;

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tree_sitter::{Language, Parser};

use super::method_wrappers::find_wrapper_targets;
use super::{Field, Kind};

struct Grammar {
    language: Language,
    /// By tree-sitter's ids.
    kinds: Vec<(Kind, &'static str)>,
    fields: Vec<Field>,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let language = Language::new(tree_sitter_python::LANGUAGE);
    let kinds = (0..language.node_kind_count() as u16)
        .map(|id| language.node_kind_for_id(id).unwrap_or_default());
    let fields = (0..=language.field_count() as u16).map(|id| language.field_name_for_id(id));
    Grammar {
        kinds: kinds.map(|name| (name.parse().unwrap_or(Kind::Other), name)).collect(),
        fields: fields
            .map(|name| name.and_then(|name| name.parse().ok()).unwrap_or(Field::Unnamed))
            .collect(),
        language,
    }
});

impl Grammar {
    fn get_kind(&self, id: u16) -> (Kind, &'static str) {
        self.kinds.get(usize::from(id)).copied().unwrap_or((Kind::Other, "ERROR"))
    }
}

/// A node's index in pre-order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The module node, which is also the global scope.
    pub const ROOT: Self = Self(0);

    pub fn to_index(self) -> usize {
        self.0 as usize
    }
}

struct Entry {
    kind: Kind,
    field: Field,
    kind_id: u16,
    start: u32,
    end: u32,
    parent: u32,
    /// The first node after this one's descendants.
    subtree_end: u32,
}

pub struct Tree<'a> {
    pub text: &'a str,
    entries: Vec<Entry>,
    line_starts: Vec<usize>,
    wrapper_targets: OnceLock<FxHashMap<NodeId, NodeId>>,
    /// The byte ranges of syntax errors.
    pub errors: Vec<Range<usize>>,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Self {
        let grammar = &*GRAMMAR;
        let mut parser = Parser::new();
        parser.set_language(&grammar.language).expect("the grammar matches the library");
        let parsed = recovery::parse_with_recovery(&mut parser, text);
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        let line_starts = [0].into_iter().chain(line_ends).collect();
        let (entries, wrapper_targets, errors) = Default::default();
        let mut tree = Self { text, entries, line_starts, wrapper_targets, errors };

        let mut cursor = parsed.walk();
        // For each open node: the entry that takes its children, and the field that they inherit.
        let mut stack: Vec<(u32, Option<Field>)> = Vec::new();
        let has_errors = parsed.root_node().has_error();
        loop {
            let node = cursor.node();
            let kind_id = node.kind_id();
            let (kind, name) = grammar.get_kind(kind_id);
            let (parent, inherited) = stack.last().copied().unwrap_or((0, None));
            if has_errors && (node.is_error() || node.is_missing()) {
                tree.errors.push(node.byte_range());
            }
            let is_named = node.is_named();
            let is_trivia = matches!(
                name,
                "comment" | "line_continuation" | "string_start" | "string_content" | "string_end"
            );
            if !is_trivia && (is_named || !matches!(name, "," | "(" | ")" | ":" | "." | "=")) {
                let field = inherited.unwrap_or_else(|| {
                    grammar.fields[usize::from(cursor.field_id().map_or(0, u16::from))]
                });
                let is_wrapper = is_named && matches!(name, "parenthesized_expression" | "type");
                let id = tree.entries.len() as u32;
                if !is_wrapper && (is_named || field != Field::Unnamed) {
                    let (start, end) = (node.start_byte() as u32, node.end_byte() as u32);
                    tree.entries.push(Entry {
                        kind,
                        field,
                        kind_id,
                        start,
                        end,
                        parent,
                        subtree_end: id + 1,
                    });
                }
                if is_named && cursor.goto_first_child() {
                    stack.push(if is_wrapper { (parent, Some(field)) } else { (id, None) });
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some((id, _)) = stack.pop() else { return tree };
                tree.entries[id as usize].subtree_end = tree.entries.len() as u32;
                cursor.goto_parent();
            }
        }
    }

    /// The expression that is the whole text, if it is one and has no syntax error.
    pub fn get_expression(&self) -> Option<Node<'_>> {
        let statement = self.root().children().exactly_one().ok()?;
        let is_valid = statement.kind() == Kind::ExpressionStatement && self.errors.is_empty();
        statement.children().exactly_one().ok().filter(|_| is_valid)
    }

    pub fn root(&self) -> Node<'_> {
        self.get_node(NodeId::ROOT)
    }

    pub fn get_node(&self, id: NodeId) -> Node<'_> {
        Node { tree: self, id }
    }

    pub fn count_nodes(&self) -> usize {
        self.entries.len()
    }

    /// The innermost node that contains all of `range`.
    pub fn find_covering_node(&self, range: Range<usize>) -> Node<'_> {
        let end_index = self.entries.partition_point(|entry| entry.start as usize <= range.start);
        let last = self.get_node(NodeId(end_index.saturating_sub(1) as u32));
        last.ancestors().find(|node| node.end() >= range.end).unwrap_or(self.root())
    }

    /// The 1-based number of the line that contains `offset`.
    pub fn get_line_number(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The byte range of `line`, without its line terminator.
    pub fn get_line_range(&self, line: u32) -> Range<usize> {
        let get_start =
            |line: usize| self.line_starts.get(line).copied().unwrap_or(self.text.len());
        let (start, next) = (get_start(line.saturating_sub(1) as usize), get_start(line as usize));
        start..start + self.text[start..next].trim_end_matches(['\r', '\n']).len()
    }

    pub fn get_line_start(&self, offset: usize) -> usize {
        self.get_line_range(self.get_line_number(offset)).start
    }

    pub fn get_line_end(&self, offset: usize) -> usize {
        self.get_line_range(self.get_line_number(offset)).end
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    pub id: NodeId,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'a> Node<'a> {
    fn get_entry(self) -> &'a Entry {
        &self.tree.entries[self.id.to_index()]
    }

    pub fn kind(self) -> Kind {
        self.get_entry().kind
    }

    /// The name of the grammar's rule, or an operator's text with normalized spacing.
    pub fn get_kind_name(self) -> &'static str {
        GRAMMAR.get_kind(self.get_entry().kind_id).1
    }

    /// The parent's field that holds this node.
    pub fn get_role(self) -> Field {
        self.get_entry().field
    }

    pub fn start(self) -> usize {
        self.get_entry().start as usize
    }

    pub fn end(self) -> usize {
        self.get_entry().end as usize
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn get_line(self) -> u32 {
        self.tree.get_line_number(self.start())
    }

    pub fn text(self) -> &'a str {
        &self.tree.text[self.range()]
    }

    /// The whitespace before this node if it starts its line, or else an empty string.
    pub fn get_indentation(self) -> &'a str {
        let prefix = &self.tree.text[self.tree.get_line_start(self.start())..self.start()];
        if prefix.trim().is_empty() { prefix } else { "" }
    }

    /// For a method that `name = classmethod(method)` or the like wraps, the target `name`.
    pub fn get_wrapper_target(self) -> Option<Self> {
        let targets = self.tree.wrapper_targets.get_or_init(|| find_wrapper_targets(self.tree));
        targets.get(&self.id).map(|&id| self.tree.get_node(id))
    }

    pub fn is_root(self) -> bool {
        self.id == NodeId::ROOT
    }

    /// The root is its own parent.
    pub fn parent(self) -> Self {
        self.tree.get_node(NodeId(self.get_entry().parent))
    }

    /// This node and its ancestors, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| (!node.is_root()).then(|| node.parent()))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.get_descendant(self.id.0 + 1), move |child| {
            self.get_descendant(child.get_entry().subtree_end)
        })
    }

    fn get_descendant(self, id: u32) -> Option<Self> {
        (id < self.get_entry().subtree_end).then(|| self.tree.get_node(NodeId(id)))
    }

    pub fn get_first_child(self) -> Option<Self> {
        self.children().next()
    }

    pub fn field(self, name: Field) -> Option<Self> {
        self.children().find(|child| child.get_role() == name)
    }

    pub fn fields(self, name: Field) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.get_role() == name)
    }

    /// This node and its descendants, in pre-order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.id.0..self.get_entry().subtree_end).map(move |id| self.tree.get_node(NodeId(id)))
    }

    /// The descendants, without those of any node for which `should_enter` returns false.
    pub fn walk_descendants(
        self,
        should_enter: impl Fn(Self) -> bool,
    ) -> impl Iterator<Item = Self> {
        std::iter::successors(self.get_descendant(self.id.0 + 1), move |&node| {
            self.get_descendant(if should_enter(node) {
                node.id.0 + 1
            } else {
                node.get_entry().subtree_end
            })
        })
    }

    pub fn contains(self, other: Self) -> bool {
        (self.id.0..self.get_entry().subtree_end).contains(&other.id.0)
    }
}
