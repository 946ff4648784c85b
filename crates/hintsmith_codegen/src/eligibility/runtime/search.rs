//! Finds the readers that a value can reach, cheapest path first.
//!
//! Only the edges of a state are shared between searches. They depend on the state alone, so no
//! result depends on the order in which threads ask.

use std::collections::VecDeque;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Context;
use super::state::{
    Access, Edge, Escape, Frame, Location, MAX_COST, Query, Reader, State, Value, ValueKind,
};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::NodeRef;

/// How many files one search parses to look for names, if it starts at a function and otherwise.
/// Beyond these, it parses only the files that name a reader or import one that does.
const MAX_FUNCTION_FILES: usize = 64;
const MAX_OTHER_FILES: usize = 12;
/// How many files are parsed in parallel, ahead of the search.
const MAX_BATCH_FILES: usize = 32;
const MAX_PENDING_CALLS: u8 = 2;

/// Collects the outgoing edges of one state, each with its cost.
pub struct Expansion<'a> {
    pub context: &'a Context<'a>,
    pub edges: Vec<(Edge, u8)>,
}

impl Expansion<'_> {
    pub fn add_step(&mut self, location: Location, value: Value, cost: u8) {
        self.edges.push((Edge::Step(self.context.intern_state(State { location, value })), cost));
    }

    pub fn add_expression(&mut self, node: NodeRef, value: Value) {
        self.add_step(Location::Expression(node), value, 0);
    }

    pub fn add_query(&mut self, query: Query, value: Value) {
        self.add_step(Location::Project(query), value, value.get_step_cost());
    }

    pub fn add_escape(&mut self, node: NodeRef, value: Value, reader: Reader, cost: u8) {
        // A framework calls a factory to obtain its tools or views, but does not inspect its data.
        let is_read =
            value.pending_calls == 0 || (value.is_definition() && reader.access >= Access::Members);
        if is_read && (value.kind != ValueKind::Caller || reader.access == Access::Compiled) {
            self.edges.push((Edge::Escape(Escape { value, reader, node }), cost));
        }
    }

    fn expand_state(&mut self, State { location, value }: &State) {
        match location {
            Location::Expression(node) => self.follow_expression(*node, *value),
            Location::Variable(node) => self.follow_variable(*node, *value),
            Location::Definition(node) => self.follow_definition(*node, None, *value),
            Location::Class(node) => self.follow_class(*node, *value),
            Location::Receivers(node) => self.follow_receivers(*node, *value),
            Location::Module(file) => self.follow_module(*file, *value),
            Location::Project(query) => self.select_files(query, *value),
            Location::File(file, query) => self.search_file(*file, query, *value),
        }
    }
}

/// An index into the search's frames, each of which holds the index of its caller's.
type Stack = Option<usize>;

impl Context<'_> {
    pub(super) fn find_escapes(&self, location: Location, kind: ValueKind) -> Arc<[Escape]> {
        let start = State { location, value: Value::new(kind) };
        self.cache.escapes.get_or_compute(&start, || self.search_from(start.clone()).into())
    }

    /// Equal states get one address, which is cheaper to hash and to compare.
    pub(super) fn intern_state(&self, state: State) -> Arc<State> {
        self.cache.states.get_or_compute(&state, || Arc::new(state.clone()))
    }

    fn get_edges(&self, state: &Arc<State>) -> Arc<[(Edge, u8)]> {
        self.cache.edges.get_or_compute(&Arc::as_ptr(state).addr(), || {
            let mut expansion = Expansion { context: self, edges: Vec::new() };
            expansion.expand_state(state);
            expansion.edges.into()
        })
    }

    fn may_search_file(&self, file: FileId, files: &FxHashSet<FileId>, max_files: usize) -> bool {
        files.len() < max_files || self.is_or_imports_reader_file(file) || files.contains(&file)
    }

    /// Adds `file` to `files` and returns true, if it may be searched.
    /// Some of the `following` files, which the search reaches next, are added and parsed with it.
    fn admit_files(
        &self,
        file: FileId,
        following: impl Iterator<Item = FileId>,
        files: &mut FxHashSet<FileId>,
        max_files: usize,
    ) -> bool {
        let mut admit_file =
            |&file: &FileId| self.may_search_file(file, files, max_files) && files.insert(file);
        if !admit_file(&file) {
            return false;
        }
        let following = following.take(MAX_BATCH_FILES).filter(admit_file);
        let Self { modules, cache, .. } = *self;
        let batch = [file].into_iter().chain(following);
        let batch = Vec::from_iter(batch.filter(|&file| !modules.is_indexed(file)));
        batch.into_par_iter().with_max_len(1).for_each(|file| {
            cache.get_module_index(modules, file);
        });
        true
    }

    fn search_from(&self, start: State) -> Vec<Escape> {
        let kind = start.value.kind;
        let max_files = if kind.is_function() { MAX_FUNCTION_FILES } else { MAX_OTHER_FILES };
        let mut queues: Vec<VecDeque<(Arc<State>, Stack)>> =
            vec![VecDeque::new(); usize::from(MAX_COST) + 1];
        queues[0].push_back((self.intern_state(start), None));
        let mut frames: Vec<(Frame, Stack)> = Vec::new();
        let (mut visited, mut files) = (FxHashSet::default(), FxHashSet::default());
        let (mut escapes, mut recorded) = (Vec::new(), FxHashSet::default());
        while let Some(cost) = queues.iter().position(|queue| !queue.is_empty()) {
            let Some((state, stack)) = queues[cost].pop_front() else { break };
            if let Location::File(file, _) = state.location
                && !files.contains(&file)
            {
                let following = queues[cost].iter().map_while(|(next, _)| match next.location {
                    Location::File(file, _) => Some(file),
                    _ => None,
                });
                if !self.admit_files(file, following, &mut files, max_files) {
                    continue;
                }
            }
            let top = stack.map(|index| frames[index]);
            if !visited.insert((Arc::as_ptr(&state), top.map(|(frame, _)| frame))) {
                continue;
            }
            for (edge, edge_cost) in self.get_edges(&state).iter() {
                let Some(queue) = queues.get_mut(cost + usize::from(*edge_cost)) else { continue };
                match edge {
                    Edge::Step(next) => {
                        if let Location::File(file, _) = next.location
                            && !self.may_search_file(file, &files, max_files)
                        {
                            continue;
                        }
                        let outlives_call = matches!(
                            next.location,
                            Location::Project(Query::Global { .. } | Query::Attribute { .. })
                        );
                        queue.push_back((next.clone(), stack.filter(|_| !outlives_call)));
                    }
                    Edge::Call(frame, next) => {
                        frames.push((*frame, stack));
                        queue.push_back((next.clone(), Some(frames.len() - 1)));
                    }
                    &Edge::Return { function, value } => match top {
                        Some((frame, caller)) if frame.function == function => {
                            let location = Location::Expression(frame.call);
                            queue.push_back((self.intern_state(State { location, value }), caller));
                        }
                        _ if value.pending_calls < MAX_PENDING_CALLS => {
                            let value = Value { pending_calls: value.pending_calls + 1, ..value };
                            let location = Location::Definition(function);
                            queue.push_back((self.intern_state(State { location, value }), stack));
                        }
                        _ => {}
                    },
                    Edge::Escape(escape) => {
                        if recorded.insert((escape.value, escape.reader.access)) {
                            escapes.push(escape.clone());
                        }
                        // No other escape can expose more than these.
                        let min_access =
                            if kind.is_function() { Access::Signature } else { Access::Members };
                        if escape.value.kind == kind && escape.reader.access >= min_access {
                            return escapes;
                        }
                    }
                }
            }
        }
        escapes
    }
}
