//! Digests of code that ignore annotations, comments, docstrings, quotes and layout.
//!
//! Trace files store them, so they must not change between releases.

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::EntityKey;
use hintsmith_python::syntax::{Field, FunctionIndex, Kind, ModuleIndex, Node, find_scope};

const DIGEST_BYTES: usize = 8;

/// Identical definitions of one name differ by their order.
pub(super) fn compute_function_keys(
    module: &ModuleIndex,
) -> impl Iterator<Item = (FunctionIndex, EntityKey)> {
    let mut counts = FxHashMap::<_, u32>::default();
    module.functions.iter_enumerated().map(move |(index, function)| {
        let digest = hash_code(get_decorated_definition(module.get_node(function.node)));
        let count = counts.entry((&function.path, digest)).or_default();
        *count += 1;
        let hasher = Sha256::new_with_prefix(digest).chain_update(count.to_le_bytes());
        (index, build_key(&function.path, hasher))
    })
}

pub(super) fn get_decorated_definition(definition: Node) -> Node {
    let parent = definition.parent();
    if parent.kind() == Kind::DecoratedDefinition { parent } else { definition }
}

/// For the dotted path of each variable, the hash of the statements that assign it.
pub(super) struct VariableDigests(FxHashMap<String, Sha256>);

impl VariableDigests {
    pub fn new(module: &ModuleIndex) -> Self {
        let mut hashers = FxHashMap::<_, Sha256>::default();
        // One statement can assign many variables.
        let mut statement_digests = FxHashMap::default();
        let nodes = module.tree.root().descendants();
        for target in nodes.filter(|node| matches!(node.kind(), Kind::Identifier | Kind::Attribute))
        {
            if let Some(binder) = target.get_binder().filter(|&binder| !is_ignored(binder))
                && let Some(path) = build_variable_path(module, target)
            {
                let digest =
                    statement_digests.entry(binder.id).or_insert_with(|| hash_code(binder));
                hashers.entry(path).or_default().update(*digest);
            }
        }
        Self(hashers)
    }

    pub fn build_key(&self, dotted_path: &str) -> EntityKey {
        build_key(dotted_path, self.0.get(dotted_path).cloned().unwrap_or_default())
    }
}

/// `None` for a local variable, and for an attribute of anything but the receiver.
fn build_variable_path(module: &ModuleIndex, target: Node) -> Option<String> {
    let class = match target.kind() {
        Kind::Attribute => module.resolve_receiver(target.field(Field::Object)?)?.class?,
        _ if module.scopes.get_symbol(target)?.is_global() => return Some(target.text().into()),
        _ => module.get_class_index(find_scope(target))?,
    };
    Some(format!("{}.{}", module.classes[class].path, target.get_last_name()))
}

fn build_key(name: &str, hasher: Sha256) -> EntityKey {
    EntityKey { name: name.to_owned(), digest: hex::encode(&hasher.finalize()[..DIGEST_BYTES]) }
}

/// Hashes the depth, the kind and the text of each significant node, in pre-order.
fn hash_code(root: Node) -> [u8; 32] {
    let mut hasher = Sha256::new();
    let mut ancestors: Vec<Node> = Vec::new();
    let descendants =
        root.walk_descendants(|node| !is_ignored(node) && node.kind() != Kind::String);
    for node in std::iter::once(root).chain(descendants).filter(|&node| !is_ignored(node)) {
        let kind_name = match node.kind() {
            Kind::TypedParameter | Kind::ExpressionStatement => continue,
            Kind::TypedDefaultParameter => "default_parameter",
            // These differ only in parentheses.
            Kind::ExpressionList => "tuple",
            Kind::PatternList => "tuple_pattern",
            _ => node.get_kind_name(),
        };
        while ancestors.pop_if(|ancestor| !ancestor.contains(node)).is_some() {}
        hasher.update((ancestors.len() as u32).to_le_bytes());
        for part in [kind_name, "\0", &get_significant_text(node), "\0"] {
            hasher.update(part);
        }
        ancestors.push(node);
    }
    hasher.finalize().into()
}

/// Whether `node` is an annotation, a declaration without a value, or a docstring.
fn is_ignored(node: Node) -> bool {
    matches!(node.get_role(), Field::Type | Field::ReturnType | Field::TypeParameters)
        || match node.kind() {
            Kind::Assignment => node.field(Field::Right).is_none(),
            Kind::String | Kind::ConcatenatedString => {
                node.parent().kind() == Kind::ExpressionStatement
            }
            _ => false,
        }
}

/// The text that neither the kind of `node` nor its children determine.
fn get_significant_text(node: Node) -> String {
    match node.kind() {
        Kind::Identifier => node.text().to_owned(),
        Kind::Integer | Kind::Float => node.text().to_lowercase(),
        Kind::String => node.text().replace(['"', '\'', '\\', '\r'], ""),
        // The tree has no node for `async`, for the `from` of `yield from`, or for a colon.
        Kind::FunctionDefinition | Kind::Yield | Kind::Slice => {
            let length = node.get_first_child().map_or(0, |child| child.start() - node.start());
            let prefix = node.text()[..length].chars().take_while(|&character| character != '(');
            prefix.filter(|&character| character.is_alphabetic() || character == ':').collect()
        }
        _ => String::new(),
    }
}
