//! The nodes and edges of the graph along which a definition flows as a value.

use std::sync::Arc;

use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{NodeRef, Position};

/// How a value relates to the definition from which the search started.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ValueKind {
    Function,
    Class,
    Instance,
    /// A method that is selected by reflection, as in `getattr(instance, name)`.
    Method,
    Module,
    /// A function or class that is selected by reflection, as in `getattr(module, name)`.
    Global,
    /// A type expression that names the class, or a definition that is annotated with one.
    Annotation,
    /// The function or a transitive caller of it. TorchScript compiles callees too.
    Caller,
}

impl ValueKind {
    pub fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::Caller)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    pub kind: ValueKind,
    /// The expression may be a container, of any depth, that holds the value.
    pub is_in_container: bool,
    /// How many times the expression must be called to give the value.
    pub pending_calls: u8,
    /// The expressions with which the names of the global and of the method were computed.
    pub global_name: Option<NodeRef>,
    pub method_name: Option<NodeRef>,
}

impl Value {
    pub fn new(kind: ValueKind) -> Self {
        Self {
            kind,
            is_in_container: false,
            pending_calls: 0,
            global_name: None,
            method_name: None,
        }
    }

    pub fn with_kind(self, kind: ValueKind) -> Self {
        Self { kind, is_in_container: false, ..self }
    }

    pub fn wrap_in_container(self) -> Self {
        Self { is_in_container: true, ..self }
    }

    /// Whether the expression may be the value itself, and that is one of `kinds`.
    pub fn is_any_of(self, kinds: &[ValueKind]) -> bool {
        self.pending_calls == 0 && kinds.contains(&self.kind)
    }

    /// Whether it is a function or a class, as opposed to an object that only leads to one.
    pub fn is_definition(self) -> bool {
        !matches!(self.kind, ValueKind::Instance | ValueKind::Module | ValueKind::Annotation)
    }

    /// The cost of a resolved step to another function or module. Instances go nearly everywhere,
    /// so each step makes it less likely that a reader is meant to inspect them.
    pub fn get_step_cost(self) -> u8 {
        match self.kind {
            ValueKind::Caller => 0,
            ValueKind::Function | ValueKind::Class => 1,
            ValueKind::Method | ValueKind::Global => 2,
            ValueKind::Instance | ValueKind::Module | ValueKind::Annotation => 4,
        }
    }
}

/// The search follows no path whose edges cost more than this in total.
pub const MAX_COST: u8 = 16;
pub const SUBCLASS_COST: u8 = 1;
pub const REFLECTION_COST: u8 = 3;
/// Of an import whose name has no constant part.
pub const COMPUTED_IMPORT_COST: u8 = 5;
/// Of a step that rests on a name alone, because the receiver cannot be resolved.
pub const NAME_MATCH_COST: u8 = 7;
/// Of taking an unresolved callee for a reader. It is affordable only after resolved steps.
pub const UNRESOLVED_CALLEE_COST: u8 = 11;

/// A search of the project for a name. `owner` is a class definition.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Query {
    Global {
        module: FileId,
        name: Arc<str>,
    },
    Attribute {
        owner: Option<NodeRef>,
        name: Arc<str>,
    },
    /// The definitions of the method to which `call` passes the value.
    Method {
        owner: Option<NodeRef>,
        name: Arc<str>,
        call: NodeRef,
        position: Position,
    },
    Module(FileId),
    DynamicImport(FileId),
    /// The calls that load an entry point.
    EntryPoint,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    /// For a decorator node, the result of applying it.
    Expression(NodeRef),
    /// An identifier that binds the variable.
    Variable(NodeRef),
    /// A function or class definition, before its decorators are applied.
    Definition(NodeRef),
    /// A class definition as its bases, its metaclass and its methods see it.
    Class(NodeRef),
    /// The `self` and `cls` parameters in the methods of a class definition.
    Receivers(NodeRef),
    Module(FileId),
    Project(Query),
    /// The matches in one file, which is parsed only when this state is expanded.
    File(FileId, Query),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct State {
    pub location: Location,
    pub value: Value,
}

/// What a reader takes from the object that it is given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    /// The names in a module.
    Names,
    /// The annotations of class variables.
    Fields,
    /// `singledispatch`, which evaluates all annotations and acts on those of parameters.
    Dispatch,
    /// The fields, and the signature with which the object is called.
    Signature,
    /// The same of the object and of all its members.
    Members,
    /// The source text, which includes nested functions.
    Source,
    /// The source text of the object and of all that it calls.
    Compiled,
}

#[derive(Clone)]
pub struct Reader {
    pub access: Access,
    /// Completes "it reaches ...".
    pub description: Arc<str>,
}

/// A value that reaches a reader at `node`.
#[derive(Clone)]
pub struct Escape {
    pub value: Value,
    pub reader: Reader,
    pub node: NodeRef,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub call: NodeRef,
    pub function: NodeRef,
}

pub enum Edge {
    Step(Arc<State>),
    /// To a parameter. What the function then returns goes back to this call only.
    Call(Frame, Arc<State>),
    Return {
        function: NodeRef,
        value: Value,
    },
    Escape(Escape),
}
