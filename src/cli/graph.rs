//! `graph`: prints the nodes and their dependencies, as text, Mermaid or JSON.

use clap::{Args, ValueEnum};
use serde_json::{Map, json};

use super::phases::NO_PHASE;
use super::terminal::{aligned, print, print_json};
use super::{Global, Overrides};
use oraclebuild_core::error::Result;
use oraclebuild_engine::Node;
use oraclebuild_lang::{Phase, Shape};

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
    let phases = pipeline.phases.iter().map(Some).chain([None]);
    let in_phase = |phase: Option<&Phase>| {
        let own = nodes.iter().filter(|it| it.phase.as_ref() == phase.map(|it| &it.name));
        Vec::from_iter(own.map(|it| &it.shape))
    };
    let groups: Vec<Group<'_>> =
        phases.map(|it| (it, in_phase(it))).filter(|it| !it.1.is_empty()).collect();
    if global.json {
        let node = |Node { shape: it, phase, .. }: &Node| {
            let columns: Vec<&String> = it.columns.iter().map(|column| &column.name).collect();
            (
                it.name.clone(),
                json!({
                    "op": it.op, "phase": phase, "over": it.over(), "needs": it.needs(),
                    "columns": columns, "private": it.private, "doc": it.doc,
                }),
            )
        };
        return print_json(
            &json!({"nodes": nodes.iter().copied().map(node).collect::<Map<_, _>>()}),
        );
    }
    print(&if arguments.mermaid || arguments.format == Format::Mermaid {
        mermaid(&groups)
    } else {
        text(&groups)
    })
}

/// A phase with its nodes, or the nodes that are in none.
type Group<'a> = (Option<&'a Phase>, Vec<&'a Shape>);

fn text(groups: &[Group<'_>]) -> String {
    let group = |(phase, shapes): &Group<'_>| {
        let heading = match phase {
            None if groups.len() == 1 => return nodes_as_text(shapes),
            None => NO_PHASE.into(),
            Some(Phase { name, doc }) if doc.is_empty() => name.clone(),
            Some(Phase { name, doc }) => format!("{name}: {}", doc.replace('\n', " ")),
        };
        nodes_as_text(shapes).lines().fold(heading + "\n", |all, it| format!("{all}  {it}\n"))
    };
    groups.iter().map(group).collect()
}

fn nodes_as_text(shapes: &[&Shape]) -> String {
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
fn mermaid(groups: &[Group<'_>]) -> String {
    // Prefix the ids, since a node's name may be a Mermaid keyword such as `end`.
    let id = |name: &str| format!("n_{}", name.replace('-', "_dash_"));
    let mut chart = String::from("flowchart TD\n");
    for (at, (phase, shapes)) in groups.iter().enumerate() {
        let Some(Phase { name, .. }) = phase else { continue };
        let members: String = shapes.iter().map(|it| format!("    {}\n", id(&it.name))).collect();
        chart += &format!("  subgraph phase_{at} [\"{name}\"]\n{members}  end\n");
    }
    for shape in groups.iter().flat_map(|it| &it.1) {
        chart += &format!("  {}[\"{} ({})\"]\n", id(&shape.name), shape.name, shape.op);
        for need in shape.needs() {
            let arrow = if shape.over() == Some(need) { "-->" } else { "-.->" };
            chart += &format!("  {} {arrow} {}\n", id(need), id(&shape.name));
        }
    }
    chart
}
