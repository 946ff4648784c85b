//! Indexes a module's scopes, imports, entities and slots.

use itertools::Itertools;
use ruff_index::IndexVec;
use rustc_hash::FxHashMap;

use super::{Class, ClassIndex, Function, FunctionIndex, Parameter, ParameterKind, Slot, SlotKind};
use super::{Field, Import, Kind, Node, NodeId, Scopes, Tree, find_scope, imports};

pub struct ModuleIndex<'a> {
    pub tree: Tree<'a>,
    pub scopes: Scopes<'a>,
    pub imports: Vec<Import<'a>>,
    pub functions: IndexVec<FunctionIndex, Function<'a>>,
    pub classes: IndexVec<ClassIndex, Class<'a>>,
    pub slots: Vec<Slot<'a>>,
    /// The slots of module variables.
    pub variables: FxHashMap<&'a str, usize>,
    by_anchor: FxHashMap<NodeId, usize>,
}

impl<'a> ModuleIndex<'a> {
    pub fn new(text: &'a str) -> Self {
        let tree = Tree::parse(text);
        let mut module = Self {
            scopes: Scopes::new(&tree),
            imports: imports::collect_imports(&tree),
            tree: Tree::parse(""),
            functions: IndexVec::new(),
            classes: IndexVec::new(),
            slots: Vec::new(),
            variables: FxHashMap::default(),
            by_anchor: FxHashMap::default(),
        };
        for node in tree.root().descendants() {
            match node.kind() {
                Kind::ClassDefinition => module.classes.raw.push(Class {
                    node: node.id,
                    name: node.field(Field::Name).map_or("", |name| &text[name.range()]),
                    path: build_path(node),
                    methods: Vec::new(),
                    attributes: FxHashMap::default(),
                }),
                Kind::FunctionDefinition => module.add_function(text, node),
                Kind::Identifier | Kind::Attribute if node.get_binder().is_some() => {
                    module.add_variable(text, node)
                }
                _ => {}
            }
        }
        module.by_anchor =
            module.slots.iter().enumerate().map(|(i, slot)| (slot.anchor, i)).collect();
        module.tree = tree;
        module
    }

    pub fn get_node(&self, id: NodeId) -> Node<'_> {
        self.tree.get_node(id)
    }

    pub fn get_function_index(&self, definition: Node) -> Option<FunctionIndex> {
        self.find_function(definition.id)
    }

    fn find_function(&self, definition: NodeId) -> Option<FunctionIndex> {
        let position = self.functions.raw.binary_search_by_key(&definition, |other| other.node);
        position.ok().map(FunctionIndex::from)
    }

    pub fn find_class_by_path(&self, path: &str) -> Option<&Class<'a>> {
        self.classes.iter().find(|class| class.path == path)
    }

    pub fn get_class_index(&self, definition: Node) -> Option<ClassIndex> {
        let position = self.classes.raw.binary_search_by_key(&definition.id, |class| class.node);
        position.ok().map(ClassIndex::from)
    }

    /// The innermost function that contains `node` in its body or signature.
    pub fn find_enclosing_function(&self, node: Node) -> Option<FunctionIndex> {
        self.get_function_index(
            node.ancestors().find(|ancestor| ancestor.kind() == Kind::FunctionDefinition)?,
        )
    }

    pub fn find_enclosing_class(&self, node: Node) -> Option<ClassIndex> {
        self.get_class_index(
            node.ancestors().find(|ancestor| ancestor.kind() == Kind::ClassDefinition)?,
        )
    }

    pub fn get_slot_index(&self, anchor: NodeId) -> Option<usize> {
        self.by_anchor.get(&anchor).copied()
    }

    /// Whether `slot` is a local variable.
    pub fn is_local(&self, slot: usize) -> bool {
        self.slots[slot].kind == SlotKind::Variable { class: None }
            && self.variables.get(self.slots[slot].name) != Some(&slot)
    }

    /// The slot of the parameter that `identifier` refers to.
    pub fn resolve_parameter(&self, identifier: Node) -> Option<usize> {
        let slot = self.get_slot_index(*self.scopes.get_symbol(identifier)?.bindings.first()?)?;
        self.slots[slot].get_parameter_kind().map(|_| slot)
    }

    /// The method whose `self` or `cls` parameter `identifier` refers to.
    pub fn resolve_receiver(&self, identifier: Node) -> Option<&Function<'a>> {
        let symbol = self.scopes.get_symbol(identifier)?;
        let method = &self.functions[self.find_function(symbol.scope)?];
        (method.receiver == symbol.bindings.first().copied()).then_some(method)
    }

    /// The import that binds `identifier`.
    pub fn resolve_import(&self, identifier: Node) -> Option<&Import<'a>> {
        let bindings = &self.scopes.get_symbol(identifier)?.bindings;
        self.imports.iter().find(|import| bindings.contains(&import.binding))
    }

    /// The import that binds `a` in the expression `a`, `a.b` or `a(...).b`.
    pub fn resolve_root_import(&self, expression: Node) -> Option<&Import<'a>> {
        self.resolve_import(expression.get_first_name()?)
    }

    /// The nodes that bind the variable that `identifier` refers to.
    pub fn iter_bindings<'b>(
        &'b self,
        identifier: Node,
    ) -> impl Iterator<Item = Node<'b>> + use<'a, 'b> {
        let ids =
            self.scopes.get_symbol(identifier).into_iter().flat_map(|symbol| &symbol.bindings);
        ids.map(|&id| self.get_node(id))
    }

    /// The nodes that read the variable that `identifier` refers to.
    pub fn iter_reads<'b>(
        &'b self,
        identifier: Node,
    ) -> impl Iterator<Item = Node<'b>> + use<'a, 'b> {
        let ids = self.scopes.get_symbol(identifier).into_iter().flat_map(|symbol| &symbol.reads);
        ids.map(|&id| self.get_node(id))
    }

    /// `None` unless the variable that `identifier` refers to is bound exactly once.
    pub fn find_single_binding(&self, identifier: Node) -> Option<Node<'_>> {
        self.iter_bindings(identifier).exactly_one().ok()
    }

    /// The name that a caller of `function` writes: for a special method, that of its class.
    pub fn get_caller_visible_name(&self, function: FunctionIndex) -> &'a str {
        let function = &self.functions[function];
        let class = function.class.filter(|_| function.is_dunder());
        class.map_or(function.name, |class| self.classes[class].name)
    }

    /// The display name of the function or variable that `slot` belongs to.
    pub fn get_entity_name(&self, slot: usize) -> String {
        let slot = &self.slots[slot];
        match (slot.get_function(), slot.kind) {
            (Some(function), _) => self.functions[function].path.replace(".<locals>", ""),
            (_, SlotKind::Variable { class: Some(class) }) => {
                format!("{}.{}", self.classes[class].path.replace(".<locals>", ""), slot.name)
            }
            _ => slot.name.to_owned(),
        }
    }

    /// The function definition or assignment that contains `slot`.
    pub fn get_entity_node(&self, slot: usize) -> Node<'_> {
        match self.slots[slot].get_function() {
            Some(function) => self.get_node(self.functions[function].node),
            None => self.get_node(self.slots[slot].anchor).parent(),
        }
    }

    fn add_function(&mut self, text: &'a str, node: Node) {
        let (Some(name), Some(list)) = (node.field(Field::Name), node.field(Field::Parameters))
        else {
            return;
        };
        let function = self.functions.next_index();
        let class = self.get_class_index(find_scope(node));
        let mut expects_receiver = class.is_some() && !node.has_decorator(&["staticmethod"]);
        let mut receiver = None;
        let first_slot = self.slots.len();
        for Parameter { node: parameter, name, kind } in node.iter_parameters() {
            let is_receiver =
                std::mem::take(&mut expects_receiver) && kind == ParameterKind::Positional;
            if is_receiver {
                receiver = Some(name.id);
                continue;
            }
            self.slots.push(Slot {
                kind: SlotKind::Parameter { function, kind },
                name: &text[name.range()],
                anchor: name.id,
                annotation: parameter.field(Field::Type).map(|annotation| annotation.id),
                value: parameter.field(Field::Value).map(|value| value.id),
            });
        }
        self.functions.push(Function {
            node: node.id,
            name: &text[name.range()],
            path: build_path(node),
            class,
            receiver,
            parameters: first_slot..self.slots.len(),
            is_async: node.text().starts_with("async"),
            is_generator: node
                .iter_scope_nodes()
                .any(|descendant| descendant.kind() == Kind::Yield),
        });
        self.slots.push(Slot {
            kind: SlotKind::Return { function },
            name: "return",
            anchor: list.id,
            annotation: node.field(Field::ReturnType).map(|annotation| annotation.id),
            value: None,
        });
        if let Some(class) = class {
            self.classes[class].methods.push(function);
        }
    }

    /// Only a local initialized to `None` or an empty container can need an annotation.
    fn add_local(&mut self, text: &'a str, target: Node) {
        let is_first = self
            .scopes
            .get_symbol(target)
            .is_some_and(|symbol| !symbol.is_global() && symbol.bindings[0] == target.id);
        if let Some(value) = target
            .get_assigned_value()
            .filter(|value| is_first && (value.kind() == Kind::None || value.is_empty_container()))
        {
            self.slots.push(Slot {
                kind: SlotKind::Variable { class: None },
                name: &text[target.range()],
                anchor: target.id,
                annotation: target.parent().field(Field::Type).map(|annotation| annotation.id),
                value: Some(value.id),
            });
        }
    }

    fn add_variable(&mut self, text: &'a str, target: Node) {
        let (class, name) = if target.kind() == Kind::Attribute {
            let method =
                target.field(Field::Object).and_then(|object| self.resolve_receiver(object));
            let (Some(method), Some(name)) = (method, target.field(Field::Attribute)) else {
                return;
            };
            (method.class, name)
        } else {
            let scope = find_scope(target);
            if !scope.is_root() && scope.kind() != Kind::ClassDefinition {
                return self.add_local(text, target);
            }
            (self.get_class_index(scope), target)
        };
        let name = &text[name.range()];
        let annotation = target.parent().field(Field::Type).map(|annotation| annotation.id);
        let slots = match class {
            Some(class) => &mut self.classes[class].attributes,
            None => &mut self.variables,
        };
        let index = *slots.entry(name).or_insert(self.slots.len());
        if let Some(slot) = self.slots.get_mut(index) {
            slot.annotation = slot.annotation.or(annotation);
        } else {
            let value = target.get_assigned_value().map(|value| value.id);
            let kind = SlotKind::Variable { class };
            self.slots.push(Slot { kind, name, anchor: target.id, annotation, value });
        }
    }
}

fn build_path(definition: Node) -> String {
    let name = definition.get_defined_name();
    let scope = find_scope(definition);
    match scope.kind() {
        Kind::ClassDefinition => format!("{}.{name}", build_path(scope)),
        Kind::FunctionDefinition => format!("{}.<locals>.{name}", build_path(scope)),
        _ => name.to_owned(),
    }
}
