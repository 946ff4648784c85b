//! The results of built-in functions and of well-known methods.

use super::{Evaluator, METHOD_NAME_WEIGHT, list_extremum_operands};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, TUPLE, TYPE, Type};

const ITERATOR: &str = "typing:Iterator";

impl Evaluator<'_> {
    pub(super) fn evaluate_library_call(&self, call: Node) -> Type {
        let Some(callee) = call.field(Field::Function) else { return Type::Unknown };
        let result = match (callee.kind(), callee.field(Field::Object)) {
            (Kind::Identifier, _) => self.evaluate_builtin(call),
            (_, Some(receiver)) => (self.evaluate_container_method(call, receiver))
                .or_else(|| self.infer_from_method_name(call, receiver)),
            _ => None,
        };
        result.unwrap_or_default()
    }

    fn evaluate_builtin(&self, call: Node) -> Option<Type> {
        let evaluate_element = |index: usize| self.evaluate_element(call.get_argument(index));
        Some(match call.get_last_name() {
            "list" | "sorted" => Type::new_generic("builtins:list", [evaluate_element(0)]),
            "set" => Type::new_generic("builtins:set", [evaluate_element(0)]),
            "frozenset" => Type::new_generic("builtins:frozenset", [evaluate_element(0)]),
            "tuple" => Type::new_generic(TUPLE, [evaluate_element(0), Type::Ellipsis]),
            "iter" | "reversed" | "islice" => Type::new_generic(ITERATOR, [evaluate_element(0)]),
            "filter" => Type::new_generic(ITERATOR, [evaluate_element(1).strip_optional()]),
            "enumerate" => Type::new_generic("builtins:enumerate", [evaluate_element(0)]),
            "zip" if !call.get_arguments().any(|argument| argument.kind().is_splat()) => {
                let count =
                    call.get_arguments().filter(|node| node.get_keyword().is_none()).count();
                Type::new_generic(
                    ITERATOR,
                    [Type::new_generic(TUPLE, (0..count).map(evaluate_element))],
                )
            }
            "dict" => {
                let source = self.evaluate_node(
                    call.get_argument(0).filter(|_| call.get_argument(1).is_none())?,
                );
                let (key, value) = self.context.snapshot.get_mapping_types(&source)?;
                Type::new_generic("builtins:dict", [key, value])
            }
            "min" | "max" if list_extremum_operands(call).next().is_some() => {
                self.evaluate_union(list_extremum_operands(call))
            }
            name @ ("min" | "max" | "next") => {
                let default = match name {
                    "next" => call.get_argument(1),
                    _ => call.get_keyword_argument("default"),
                };
                Type::new_union([evaluate_element(0), self.evaluate_union(default.into_iter())])
            }
            "abs" => Some(self.evaluate_node(call.get_argument(0)?).widen_literals())
                .filter(|ty| ty.is_class("builtins:int") || ty.is_class("builtins:float"))?,
            "round" if call.get_argument(1).is_none() => Type::new_builtin("int"),
            "type" => Type::new_generic(TYPE, [Type::Unknown]),
            _ => return None,
        })
    }

    fn evaluate_container_method(&self, call: Node, receiver: Node) -> Option<Type> {
        let method = call.get_last_name();
        if !matches!(method, "get" | "pop" | "popleft" | "copy" | "keys" | "values" | "items") {
            return None;
        }
        let container = self.evaluate_node(receiver).exclude_none();
        let Some((key, value)) = self.context.snapshot.get_mapping_types(&container) else {
            let element = self.context.snapshot.get_element_type(&container)?;
            return match method {
                "pop" | "popleft" => Some(element),
                "copy" => Some(container),
                _ => None,
            };
        };
        Some(match (method, call.get_argument(1)) {
            ("get" | "pop", Some(default)) => Type::new_union([value, self.evaluate_node(default)]),
            ("get", None) => value.to_optional(),
            ("pop", None) => value,
            ("keys", _) => Type::new_generic("typing:KeysView", [key]),
            ("values", _) => Type::new_generic("typing:ValuesView", [value]),
            ("items", _) => Type::new_generic("typing:ItemsView", [key, value]),
            _ => container,
        })
    }

    fn infer_from_method_name(&self, call: Node, receiver: Node) -> Option<Type> {
        let is_binary = call.get_arguments().chain([receiver]).any(|node| {
            let ty = self.context.graph.get_type(NodeRef::new(self.file, node)).widen_literals();
            ty.contains(&|part| part.is_class("builtins:bytes")) || node.get_last_name() == "recv"
        });
        let positional_count =
            call.get_arguments().filter(|argument| argument.get_keyword().is_none()).count();
        let text = || Type::new_builtin(if is_binary { "bytes" } else { "str" });
        let result = match call.get_last_name() {
            // Threads, tables and dates have methods of these names too.
            "join" if positional_count != 1 || call.get_arguments().count() > 1 => return None,
            "replace" if positional_count < 2 => return None,
            "strip" | "lstrip" | "rstrip" | "lower" | "upper" | "title" | "capitalize" | "join"
            | "replace" | "sub" | "ljust" | "rjust" | "zfill" | "removeprefix" | "removesuffix"
            | "expandtabs" => text(),
            "split" | "rsplit" | "splitlines" => Type::new_generic("builtins:list", [text()]),
            "partition" | "rpartition" => Type::new_generic(TUPLE, [text(), text(), text()]),
            "format" | "decode" | "casefold" | "isoformat" | "strftime" | "hexdigest"
            | "read_text" | "as_posix" => Type::new_builtin("str"),
            "encode" | "digest" | "read_bytes" | "tobytes" => Type::new_builtin("bytes"),
            "startswith" | "endswith" | "isdigit" | "isalpha" | "isalnum" | "isspace"
            | "isupper" | "islower" | "isidentifier" | "issubset" | "issuperset" | "isdisjoint"
            | "exists" | "is_file" | "is_dir" | "isatty" => Type::new_builtin("bool"),
            "count" | "find" | "rfind" | "index" | "rindex" | "fileno" | "tell" | "bit_length"
            | "toordinal" => Type::new_builtin("int"),
            "total_seconds" => Type::new_builtin("float"),
            _ => return None,
        };
        self.limit_weight(METHOD_NAME_WEIGHT);
        Some(result)
    }
}
