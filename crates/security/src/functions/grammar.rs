//! The supported languages, and how to find functions and their names in each syntax tree.

use tree_sitter::{Language, Node};

pub struct Grammar {
    pub name: &'static str,
    pub language: fn() -> Language,
    extensions: &'static str,
    /// Space-separated node kinds: `functions` for declarations, and `literals` for function
    /// expressions, which usually get their name from what they are assigned to.
    functions: &'static str,
    literals: &'static str,
    /// Node kinds, such as classes, whose names qualify the functions inside them.
    scopes: &'static str,
}

const SCRIPT_FUNCTIONS: &str =
    "function_declaration generator_function_declaration method_definition";
const SCRIPT_LITERALS: &str = "function_expression generator_function arrow_function";
const SCRIPT_SCOPES: &str = "class class_declaration abstract_class_declaration internal_module";

/// The C and C++ grammars are not used to find functions; `c::outline` does that.
static GRAMMARS: [Grammar; 12] = [
    Grammar {
        name: "C",
        language: || tree_sitter_c::LANGUAGE.into(),
        extensions: "c h",
        functions: "",
        literals: "",
        scopes: "",
    },
    Grammar {
        name: "C++",
        language: || tree_sitter_cpp::LANGUAGE.into(),
        extensions: "cc cpp cxx c++ hh hpp hxx ipp h",
        functions: "",
        literals: "",
        scopes: "",
    },
    Grammar {
        name: "C#",
        language: || tree_sitter_c_sharp::LANGUAGE.into(),
        extensions: "cs",
        functions: "method_declaration constructor_declaration destructor_declaration operator_declaration \
            conversion_operator_declaration local_function_statement property_declaration indexer_declaration",
        literals: "lambda_expression",
        scopes: "class_declaration struct_declaration record_declaration interface_declaration",
    },
    Grammar {
        name: "Go",
        language: || tree_sitter_go::LANGUAGE.into(),
        extensions: "go",
        functions: "function_declaration method_declaration",
        literals: "func_literal",
        scopes: "",
    },
    Grammar {
        name: "Java",
        language: || tree_sitter_java::LANGUAGE.into(),
        extensions: "java",
        functions: "method_declaration constructor_declaration compact_constructor_declaration static_initializer",
        literals: "lambda_expression",
        scopes: "class_declaration interface_declaration enum_declaration record_declaration",
    },
    Grammar {
        name: "JavaScript",
        language: || tree_sitter_javascript::LANGUAGE.into(),
        extensions: "js jsx mjs cjs",
        functions: SCRIPT_FUNCTIONS,
        literals: SCRIPT_LITERALS,
        scopes: SCRIPT_SCOPES,
    },
    Grammar {
        name: "TypeScript",
        language: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        extensions: "ts mts cts",
        functions: SCRIPT_FUNCTIONS,
        literals: SCRIPT_LITERALS,
        scopes: SCRIPT_SCOPES,
    },
    Grammar {
        name: "TypeScript",
        language: || tree_sitter_typescript::LANGUAGE_TSX.into(),
        extensions: "tsx",
        functions: SCRIPT_FUNCTIONS,
        literals: SCRIPT_LITERALS,
        scopes: SCRIPT_SCOPES,
    },
    Grammar {
        name: "PHP",
        language: || tree_sitter_php::LANGUAGE_PHP.into(),
        extensions: "php phtml",
        functions: "function_definition method_declaration",
        literals: "anonymous_function arrow_function",
        scopes: "class_declaration trait_declaration enum_declaration",
    },
    Grammar {
        name: "Python",
        language: || tree_sitter_python::LANGUAGE.into(),
        extensions: "py",
        functions: "function_definition",
        literals: "",
        scopes: "class_definition",
    },
    Grammar {
        name: "Ruby",
        language: || tree_sitter_ruby::LANGUAGE.into(),
        extensions: "rb rake",
        functions: "method singleton_method",
        literals: "",
        scopes: "class module",
    },
    Grammar {
        name: "Rust",
        language: || tree_sitter_rust::LANGUAGE.into(),
        extensions: "rs",
        functions: "function_item",
        literals: "",
        scopes: "impl_item trait_item mod_item",
    },
];
/// JavaScript with Flow type annotations, most of which the TypeScript grammar accepts.
pub static FLOW: Grammar = Grammar {
    name: "JavaScript",
    language: || tree_sitter_typescript::LANGUAGE_TSX.into(),
    extensions: "",
    functions: SCRIPT_FUNCTIONS,
    literals: SCRIPT_LITERALS,
    scopes: SCRIPT_SCOPES,
};
/// After a syntax error, the parser may mistake one of these keywords for a method's name.
const STATEMENTS: &str = "if for while switch catch function return";
const CODE_WITHOUT_ROWS: &str = "class_static_block property_hook_list event_declaration anonymous_method_expression do_block heredoc_body lambda";
const BINDERS: &str =
    "variable_declarator assignment_expression pair field_definition public_field_definition";

pub fn listed(list: &str, word: &str) -> bool {
    list.contains(word) && list.split(' ').any(|it| it == word)
}

fn field<'t>(node: Node<'t>, names: &str) -> Option<Node<'t>> {
    names.split(' ').find_map(|it| node.child_by_field_name(it))
}

/// The name of a type, without its pointer or arguments.
fn type_name(mut node: Node<'_>) -> Node<'_> {
    while let Some(inner) = field(node, "type name").or_else(|| node.named_child(0)) {
        node = inner;
    }
    node
}

pub struct Definition<'t> {
    pub name: Option<Node<'t>>,
    /// The type that a method is declared for.
    pub owner: Option<Node<'t>>,
    pub is_literal: bool,
}

impl Grammar {
    /// The grammars for a file's extension. A `.h` file yields both C and C++.
    pub fn for_path(path: &str) -> impl Iterator<Item = &'static Self> {
        let extension = path.rsplit_once('.').map_or(String::new(), |it| it.1.to_lowercase());
        GRAMMARS.iter().filter(move |it| listed(it.extensions, &extension))
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        GRAMMARS.iter()
    }

    pub fn function_kinds(&self) -> impl Iterator<Item = &'static str> {
        let declared =
            if self.functions.is_empty() { "function_definition" } else { self.functions };
        declared.split_whitespace().chain(self.literals.split_whitespace())
    }

    /// The language's most common file extension.
    pub fn extension(&self) -> &'static str {
        self.extensions.split(' ').next().unwrap_or_default()
    }

    /// Whether a node outside all functions holds function-like code that gets no row of its own,
    /// such as a static block.
    pub fn hides_code(&self, node: Node<'_>, source: &[u8]) -> bool {
        let has = |marks: &[&str]| {
            marks
                .iter()
                .any(|it| memchr::memmem::find(&source[node.byte_range()], it.as_bytes()).is_some())
        };
        match node.kind() {
            "decorator" | "template_string" => has(&["=>", "function", ") {", "lambda"]),
            "block" => matches!(self.name, "Java" | "Ruby"),
            "macro_invocation" | "macro_definition" => has(&["fn ", "=>"]),
            kind => listed(CODE_WITHOUT_ROWS, kind),
        }
    }

    pub fn scope<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        listed(self.scopes, node.kind())
            .then(|| field(node, "name").or_else(|| field(node, "type").map(type_name)))?
    }

    pub fn definition<'t>(
        &self,
        node: Node<'t>,
        parent: Option<Node<'t>>,
        source: &[u8],
    ) -> Option<Definition<'t>> {
        let kind = node.kind();
        if listed(self.literals, kind) {
            let bound =
                || field(parent.filter(|it| listed(BINDERS, it.kind()))?, "name left key property");
            return Some(Definition {
                name: field(node, "name").or_else(bound),
                owner: None,
                is_literal: true,
            });
        }
        listed(self.functions, kind).then_some(())?;
        let has_code = match kind {
            "method" | "singleton_method" | "static_initializer" => true,
            "property_declaration" | "indexer_declaration" => {
                let accessors = field(node, "accessors");
                accessors.is_none_or(|all| {
                    all.named_children(&mut all.walk()).any(|it| field(it, "body").is_some())
                })
            }
            _ => field(node, "body").is_some(),
        };
        let name = field(node, "name operator").or_else(|| {
            node.children(&mut node.walk()).find(|it| listed("static this operator", it.kind()))
        });
        let is_statement =
            |it: Node<'_>| listed(STATEMENTS, &String::from_utf8_lossy(&source[it.byte_range()]));
        let has_code = has_code
            && !(kind == "method_definition"
                && name.is_some_and(is_statement)
                && parent.is_none_or(|it| it.has_error()));
        has_code.then(|| Definition {
            name,
            owner: field(node, "receiver").map(type_name),
            is_literal: false,
        })
    }
}
