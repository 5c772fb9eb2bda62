//! Sorts nodes by dependency, and checks each node's reads against the other nodes' declarations.

use std::collections::HashMap;

use crate::node::Node;
use crate::part::Part;
use crate::shape::{
    Keys, Read, Shape, WHOLE_PRIVATE_ROW, WHOLE_ROW, is_reserved, standard_columns,
};
use oraclebuild_core::error::collect_all;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::{Column, Digest};

/// Checks the nodes, and orders them so that each comes after all that it needs. It takes each
/// node's name and the result of reading it, and reports the mistakes of all nodes together.
pub fn link<Op>(read: Vec<(&str, Result<Node<Op>>)>) -> Result<Vec<Node<Op>>> {
    let (names, read): (Vec<&str>, Vec<_>) = read.into_iter().unzip();
    let (mut nodes, mut errors) = (Vec::new(), Vec::new());
    for node in read {
        match node.and_then(|it| check_mentions(&it, &names).map(|()| it)) {
            Ok(node) => nodes.push(node),
            Err(error) => errors.push(error),
        }
    }
    let ranks = rank(&nodes).map_err(|it| errors.push(it)).unwrap_or_default();
    settle_abridged(&mut nodes);
    let mut ranked: Vec<_> = ranks.into_iter().zip(nodes).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let (mut linked, mut nodes) = (Shapes(HashMap::new()), Vec::new());
    for (_, mut node) in ranked {
        // What a node reads from a broken one cannot be checked, and that mistake is already reported.
        if node.shape.needs().iter().all(|it| linked.0.contains_key(*it)) {
            errors.extend(linked.check(&mut node).err());
            linked.0.extend(
                (!node.shape.space.is_empty())
                    .then(|| (node.shape.name.clone(), node.shape.clone())),
            );
            nodes.push(node);
        }
    }
    collect_all(errors.into_iter().map(Err::<(), _>)).map(|_| nodes)
}

fn check_mentions<Op>(node: &Node<Op>, names: &[&str]) -> Result<()> {
    let unknown = node.mentions.iter().filter(|it| !names.contains(&&*it.0.node));
    let error = |(read, at): &(Read, Location)| {
        let error = at.error(format!("there is no node `{}`", read.node));
        Err::<(), _>(error.suggest(&read.node, names.iter().chain(&["params"])))
    };
    collect_all(unknown.map(error)).map(drop)
}

/// Allows a column to be truncated only if no node reads it. Truncation changes the result, so it
/// adds a key part.
fn settle_abridged<Op>(nodes: &mut [Node<Op>]) {
    for at in 0..nodes.len() {
        let Some(column) = nodes[at].declared.abridged else { continue };
        let name = &nodes[at].shape.name;
        let names_it = |read: &Read| {
            read.node == *name && [column, WHOLE_ROW, WHOLE_PRIVATE_ROW].contains(&&*read.column)
        };
        let is_read = nodes.iter().any(|reader| {
            reader.shape.feeds.iter().any(|feed| {
                reader.declared.reads_every_column && feed.over == *name
                    || feed.reads.iter().any(names_it)
            })
        });
        let Node { declared, shape, .. } = &mut nodes[at];
        if is_read {
            declared.abridged = None;
        } else {
            shape.parts.push(Part::named(format!("use of {column}"), Digest::default()));
            declared.revised.push((column, 1));
        }
    }
}

/// Each node's position in the build order, which follows the file's order where possible.
fn rank<Op>(nodes: &[Node<Op>]) -> Result<Vec<usize>> {
    let index: HashMap<&str, usize> =
        nodes.iter().zip(0..).map(|(it, at)| (&*it.shape.name, at)).collect();
    let mut ranks = vec![None; nodes.len()];
    let mut ranked = 0;
    for start in 0..nodes.len() {
        let mut path = vec![start];
        while let Some(&last) = path.last().filter(|&&last| ranks[last].is_none()) {
            let needs = nodes[last].shape.needs();
            let Some(next) = needs
                .iter()
                .filter_map(|it| index.get(it).copied())
                .find(|&it| ranks[it].is_none())
            else {
                ranks[last] = Some(ranked);
                ranked += 1;
                path.pop();
                continue;
            };
            if let Some(first) = path.iter().position(|&it| it == next) {
                let names: Vec<&str> =
                    path[first..].iter().chain([&next]).map(|&it| &*nodes[it].shape.name).collect();
                let error =
                    nodes[last].at.error(format!("nodes form a cycle: {}", names.join(" needs ")));
                return Err(error.hint(
                    "a node cannot read its own columns, nor a node that reads it; split it in two",
                ));
            }
            path.push(next);
        }
    }
    Ok(ranks.into_iter().flatten().collect())
}

struct Shapes(HashMap<String, Shape>);

impl Shapes {
    /// The key spaces in which each row of `node` has exactly one matching row: the node's own
    /// space, then those of its ancestors.
    fn ancestors<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a str> {
        let root = |name: &str| &self.0[&self.0[name].space];
        let parent =
            move |it: &&'a Shape| it.over().filter(|_| it.keys == Keys::Children).map(root);
        std::iter::successors(Some(root(node)), parent).map(|it| &*it.name)
    }

    fn check<Op>(&self, node: &mut Node<Op>) -> Result<()> {
        node.shape.space = self.space_of(node)?;
        let mut private = match &node.shape.keys {
            Keys::Into(ancestor) if self.0[ancestor].private => {
                Some((ancestor.clone(), node.at.clone()))
            }
            _ => None,
        };
        let reads = node
            .shape
            .feeds
            .iter()
            .flat_map(|it| &it.reads)
            .filter(|it| !it.column.starts_with(WHOLE_ROW));
        let columns =
            collect_all(reads.map(|it| column_of(&self.0[&it.node], it, node.mention(it))))
                .map(drop);
        for feed in &node.shape.feeds {
            if self.0[&feed.over].private {
                private.get_or_insert((feed.over.clone(), node.at.clone()));
            }
            for read in &feed.reads {
                let (source, at) = (&self.0[&read.node], node.mention(read));
                let single = self.0[&source.space].keys == Keys::Single;
                if !single && !self.ancestors(&feed.over).any(|space| space == source.space) {
                    let cause = format!("`{read}` is not keyed like the rows of `{}`", feed.over);
                    return Err(at
                        .error(cause)
                        .hint("bring it over with a `lookup` or `collect` node"));
                }
                let is_private = match &*read.column {
                    WHOLE_ROW => false,
                    WHOLE_PRIVATE_ROW => source.columns.iter().any(|it| it.private),
                    column => source.column(column).is_some_and(|it| it.private),
                };
                if is_private || source.private {
                    private.get_or_insert((read.to_string(), at.clone()));
                }
            }
        }
        if let (Some((what, at)), Some(because)) = (&private, node.public_because) {
            return Err(at
                .error(format!("`{what}` is private, so `{}` cannot read it", node.shape.name))
                .hint(because));
        }
        node.shape.declassified.take_if(|_| private.is_none());
        if node.shape.declassified.is_some() {
            self.declassify(node)?;
        } else {
            node.shape.private |= private.is_some();
        }
        if let Some(over) = node.shape.over().filter(|_| node.copies_over) {
            let copied = self.0[over].columns.iter().filter(|it| !is_reserved(&it.name));
            let copied = copied.filter(|it| node.shape.private || !it.private);
            node.shape.columns = copied.map(|it| Column { link: None, ..it.clone() }).collect();
        }
        node.shape.columns.iter_mut().for_each(|column| self.inherit(column));
        columns
    }

    /// A key may be an address or a name, so the node must not take the keys of private rows.
    fn declassify<Op>(&self, node: &mut Node<Op>) -> Result<()> {
        let Shape { name, keys, space, columns, feeds, .. } = &mut node.shape;
        let own = std::iter::once(&**space).filter(|it| it != name);
        let parent = feeds.first().filter(|_| *keys == Keys::Children);
        let sources = own.chain(parent.map(|it| &*self.0[&it.over].space));
        if let Some(source) = sources.into_iter().find(|it| self.0[*it].private) {
            return Err(node.at.error(format!("`{name}` cannot be declassified, since it has the keys of the private `{source}`"))
            .hint("declassify a node that makes its own keys, such as a `collect`"));
        }
        columns.iter_mut().filter(|it| it.link.is_some()).for_each(|it| it.private = true);
        Ok(())
    }

    fn space_of<Op>(&self, node: &Node<Op>) -> Result<String> {
        let Shape { name, keys, .. } = &node.shape;
        match (keys, node.shape.over()) {
            (Keys::Same, Some(over)) => Ok(self.0[over].space.clone()),
            (Keys::Into(ancestor), Some(over)) => {
                let space = &self.0[ancestor].space;
                if self.ancestors(over).any(|it| it == space) {
                    return Ok(space.clone());
                }
                Err(node
                    .at
                    .error(format!(
                        "the rows of `{over}` do not descend from those of `{ancestor}`"
                    ))
                    .hint("`into` names a node that was exploded; to gather by a value, use `by`"))
            }
            _ => Ok(name.clone()),
        }
    }

    fn inherit(&self, column: &mut Column) {
        let Some((node, name)) = &column.copies else { return };
        let standard = standard_columns();
        let Some(source) = self.0[node].columns.iter().chain(&standard).find(|it| it.name == *name)
        else {
            return;
        };
        column.ty = column.ty.take().or(source.ty.clone());
        column.doc = column.doc.take().or(source.doc.clone());
        column.role = column.role.take().or(source.role.clone());
        column.labelled_by = column.labelled_by.take().or(source.labelled_by.clone());
    }
}

/// The declared column that `read` names. Returns `None` for a standard column, and for an
/// undeclared column of a node whose data may add columns.
fn column_of<'a>(source: &'a Shape, read: &Read, at: &Location) -> Result<Option<&'a Column>> {
    let standard = standard_columns().iter().any(|it| it.name == read.column);
    match source.column(&read.column) {
        None if !(source.open || standard) => Err(no_such_column(source, read, at)),
        column => Ok(column),
    }
}

pub fn no_such_column(source: &Shape, read: &Read, at: &Location) -> Error {
    let standard = standard_columns();
    let names = source.columns.iter().chain(&standard).map(|it| &it.name);
    let mut error = at
        .error(format!("`{}` has no column `{}`", read.node, read.column))
        .suggest(&read.column, names.clone());
    let is_word = |name: &str| name.chars().all(|it| it.is_alphanumeric() || it == '_');
    if let Some(hint) = &mut error.hint
        && let Some(odd) = names.into_iter().find(|it| !is_word(it) && hint.contains(&***it))
    {
        *hint += &format!(" (in an expression, write `{}['{odd}']`)", read.node);
    }
    error
}
