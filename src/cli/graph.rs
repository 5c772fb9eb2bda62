//! `graph`: prints the nodes and their dependencies, as text, Mermaid or JSON.

use clap::{Args, ValueEnum};
use serde_json::{Map, json};

use super::terminal::{aligned, print, print_json};
use super::{Global, Overrides};
use oraclebuild_core::error::Result;
use oraclebuild_lang::Shape;

#[derive(Args)]
pub struct Arguments {
    /// Only these nodes, with all that they need
    #[arg(value_name = "NODE")]
    targets: Vec<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for --format mermaid
    #[arg(long, conflicts_with = "format")]
    mermaid: bool,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Mermaid,
}

pub fn graph(global: &Global, arguments: &Arguments) -> Result<()> {
    let pipeline = global.pipeline(&arguments.overrides)?;
    let nodes = if arguments.targets.is_empty() {
        pipeline.nodes.iter().collect()
    } else {
        pipeline.needed_for(&arguments.targets)?
    };
    let shapes: Vec<&Shape> = nodes.iter().map(|node| &node.shape).collect();
    if global.json {
        let node = |it: &&Shape| {
            let columns: Vec<&String> = it.columns.iter().map(|column| &column.name).collect();
            (
                it.name.clone(),
                json!({"op": it.op, "over": it.over(), "needs": it.needs(), "columns": columns, "private": it.private, "doc": it.doc}),
            )
        };
        return print_json(&json!({"nodes": shapes.iter().map(node).collect::<Map<_, _>>()}));
    }
    print(&if arguments.mermaid || arguments.format == Format::Mermaid {
        mermaid(&shapes)
    } else {
        text(&shapes)
    })
}

fn text(shapes: &[&Shape]) -> String {
    let line = |shape: &&Shape| {
        let over = shape.over().map(|over| format!("over {over}")).unwrap_or_default();
        let others = shape.needs().into_iter().skip(1).collect::<Vec<_>>().join(", ");
        let op = format!("{}{}", shape.op, if shape.private { " (private)" } else { "" });
        vec![
            shape.name.clone(),
            op,
            over,
            if others.is_empty() { others } else { format!("needs {others}") },
        ]
    };
    aligned(&shapes.iter().map(line).collect::<Vec<_>>())
}

/// A solid arrow comes from the node that supplies the rows. Dotted ones supply only columns.
fn mermaid(shapes: &[&Shape]) -> String {
    // Prefix the ids, since a node's name may be a Mermaid keyword such as `end`.
    let id = |name: &str| format!("n_{}", name.replace('-', "_dash_"));
    let mut chart = String::from("flowchart TD\n");
    for shape in shapes {
        chart += &format!("  {}[\"{} ({})\"]\n", id(&shape.name), shape.name, shape.op);
        for need in shape.needs() {
            let arrow = if shape.over() == Some(need) { "-->" } else { "-.->" };
            chart += &format!("  {} {arrow} {}\n", id(need), id(&shape.name));
        }
    }
    chart
}
