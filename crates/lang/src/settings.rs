//! The API through which an op reads its node's YAML and declares its output. What the op reads is
//! added to the node's cache key and dependencies, so no op has to list them itself.

use std::collections::HashSet;

use crate::braces::check_braces;
use crate::declared::{CauseOf, Declared, ModelUse};
use crate::document::Document;
use crate::expr::{Binding, Expr, Names, Scope, Usage};
use crate::files::Files;
use crate::params::Params;
use crate::part::{Part, PartKind};
use crate::place::{Place, existing};
use crate::shape::{Feed, Keys, Read, Review, Shape, WHOLE_ROW, is_reserved};
use crate::yaml::{Body, Entry, Yaml};
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::input::read_definition;
use oraclebuild_core::table::{Column, Digest, Encoder, Type, Value};

pub struct Settings<'a> {
    pub(super) yaml: &'a Yaml,
    pub(super) params: &'a Params,
    pub(super) document: &'a Document,
    pub files: &'a Files,
    pub(super) names: Names,
    /// The sources, as written, whose expansions some key part already covers.
    pub(super) keyed_sources: HashSet<String>,
    pub(super) shape: Shape,
    /// Where each node and column is first named.
    pub(super) mentions: Vec<(Read, Location)>,
    pub(super) max_failed: f64,
    /// Why this node may not read private columns.
    pub(super) public_because: Option<&'static str>,
    /// The index of the current feed, which is the one that expressions are compiled against.
    pub(super) feed: usize,
    pub(super) keyed: bool,
    pub(super) copies_over: bool,
    pub(super) declared: Declared,
    /// The key parts, excluding those added only by `where`.
    pub(super) own_parts: Vec<Part>,
    pub at: Location,
}

impl<'a> Settings<'a> {
    pub fn name(&self) -> &str {
        &self.shape.name
    }

    /// Whether the setting is written and not null. This adds nothing to the cache key.
    pub fn has(&self, key: &str) -> bool {
        self.yaml.get(key).is_some()
    }

    /// Unwraps `value`, or fails with an error that says that the node needs `key`.
    pub fn required<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        let Shape { name, op, .. } = &self.shape;
        value.ok_or_else(|| self.at.error(format!("the {op} node `{name}` needs `{key}`")))
    }

    /// Fails unless `key` is written in the YAML. Unlike `need`, it allows a param that is unset.
    pub fn require_key(&self, key: &str) -> Result<()> {
        self.required(key, self.has(key).then_some(()))
    }

    /// Adds a key part to the node's cache key. Does nothing inside `unkeyed`.
    pub fn add_part(&mut self, kind: PartKind, digest: Digest) {
        let part = Part::new(kind, digest);
        for parts in [&mut self.shape.parts, &mut self.own_parts] {
            if self.keyed && !parts.contains(&part) {
                parts.push(part.clone());
            }
        }
    }

    /// `yaml` with the names in its expressions written out, for an op that hashes it into a key part.
    pub fn expanded(&mut self, yaml: &Yaml) -> Yaml {
        let body = match &yaml.body {
            Body::Scalar(Value::Text(source)) => {
                self.keyed_sources.extend(self.keyed.then(|| source.to_string()));
                Body::Scalar(self.names.expand(source).into())
            }
            Body::Scalar(_) => yaml.body.clone(),
            Body::List(items) => Body::List(items.iter().map(|it| self.expanded(it)).collect()),
            Body::Map(entries) => {
                let expanded = |it: &Entry| Entry {
                    value: self.expanded(&it.value),
                    name: it.name.clone(),
                    at: it.at.clone(),
                };
                Body::Map(entries.iter().map(expanded).collect())
            }
        };
        Yaml { at: yaml.at.clone(), body }
    }

    fn add_tree(&mut self, kind: PartKind, yaml: &Yaml) {
        let mut encoded = Encoder::default();
        yaml.encode(&mut encoded);
        self.add_part(kind, encoded.finish());
    }

    /// Runs `read` without adding key parts. Use it for settings that cannot change a row.
    pub fn unkeyed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let keyed = std::mem::replace(&mut self.keyed, false);
        let result = read(self);
        self.keyed = keyed;
        result
    }

    /// Like `unkeyed`, but the columns that `read` uses also stay out of the cache key. Use it for
    /// what only plans and messages need. No keyed column may be read after it.
    pub fn spare<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (reads, mentions) = (self.shape.feeds[self.feed].reads.len(), self.mentions.len());
        let usages = self.declared.usages.len();
        let result = self.unkeyed(read);
        self.declared.usages.truncate(usages);
        let feed = &mut self.shape.feeds[self.feed];
        if result.is_err() {
            feed.reads.truncate(reads);
            self.mentions.truncate(mentions);
        }
        feed.spare += feed.reads.len() - reads;
        result
    }

    /// The entries of the file's `models:`, with the params in their names filled in.
    pub fn models(&self) -> Result<Vec<Entry>> {
        let named = |it: &Entry| {
            Ok(Entry { name: self.params.fill_text(&it.name, &it.at)?.0.to_string(), ..it.clone() })
        };
        self.document.models.iter().map(named).collect()
    }

    /// Registers the model that the setting `key` names. `entry` is its index in `models()`.
    pub fn note_model(&mut self, key: &str, name: String, entry: Option<usize>) {
        let is_chosen = self.yaml.get(key).is_some_and(|it| self.params.named_in(it).is_some());
        self.declared.models.push(ModelUse { name, entry, is_chosen });
    }

    /// The raw YAML of every node in the pipeline, including this one.
    pub fn written_nodes(&self) -> &'a [Entry] {
        &self.document.nodes
    }

    /// Declares that, from this revision of the program on, the same inputs give different values
    /// in these columns (or different rows, with `WHOLE_ROW`). Stored results are rebuilt, and
    /// `verify` does not compare those columns for an older pin.
    pub fn revise(&mut self, revision: u32, columns: &[&'static str]) {
        self.add_part(PartKind::Op, Digest::of(format!("revision {revision}")));
        self.declared.revised.extend(columns.iter().map(|it| (*it, revision)));
    }

    /// Allows the op to truncate this list column, unless another node reads it.
    pub fn abridge_if_unread(&mut self, column: &'static str) {
        self.declared.abridged = Some(column);
    }

    /// Sets the function that names the cause of a changed row for `diff`.
    pub fn declare_causes(&mut self, cause_of: CauseOf) {
        self.declared.cause_of = Some(cause_of);
    }

    /// Declares that the op reads every column of its inputs, so none of them is truncated.
    pub fn declare_reading_every_column(&mut self) {
        self.declared.reads_every_column = true;
    }

    /// Like `unkeyed`, for settings that go into a program's environment. A param that is read only
    /// in this way is secret by default.
    pub fn for_environment<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let params = self.params;
        params.for_environment(|| self.unkeyed(read))
    }

    /// A setting with its `{{ }}` left unfilled, added to the cache key. Use it for expressions.
    pub fn raw(&mut self, key: &str) -> Option<&'a Yaml> {
        let yaml = self.yaml.get(key)?;
        let expanded = self.expanded(yaml);
        self.add_tree(PartKind::Setting(key.into()), &expanded);
        Some(yaml)
    }

    /// Fills params into a setting, adds the result to the cache key, and parses it with `convert`.
    /// Returns `None` if the setting is absent or null.
    pub fn get<T>(
        &mut self,
        key: &str,
        convert: impl FnOnce(&Yaml) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(yaml) = self.yaml.get(key) else { return Ok(None) };
        let filled = self.params.fill(yaml)?;
        self.add_tree(PartKind::Setting(key.into()), &filled);
        let converted = (!filled.is_null()).then(|| convert(&filled)).transpose();
        converted.map_err(|error| match self.params.named_in(yaml) {
            Some(name) if error.hint.is_none() => {
                error.hint(format!("it reads the param `{name}`"))
            }
            _ => error,
        })
    }

    /// Like `get`, but fails if the setting is absent or null.
    pub fn need<T>(&mut self, key: &str, convert: impl FnOnce(&Yaml) -> Result<T>) -> Result<T> {
        let value = self.get(key, convert)?;
        self.required(key, value)
    }

    /// The paths in a setting, with params filled in. Paths are never added to the cache key.
    pub fn places(&self, key: &str) -> Result<Vec<Place>> {
        let items = self.yaml.get(key).map_or(&[][..], Yaml::items);
        items
            .iter()
            .map(|item| self.places_in(item))
            .collect::<Result<Vec<_>>>()
            .map(|it| it.concat())
    }

    /// Like `places`, for one YAML scalar. A list param can expand it to several paths.
    pub fn places_in(&self, item: &Yaml) -> Result<Vec<Place>> {
        let (value, folder) = self.params.fill_path(&item.text()?, &item.at)?;
        let written = value.items().iter().map(Value::to_string).filter(|it| !it.is_empty());
        Ok(written
            .map(|written| Place { written, folder: folder.clone(), at: item.at.clone() })
            .collect())
    }

    /// Like `places`, but fails if the setting holds more than one path.
    pub fn place(&self, key: &str) -> Result<Option<Place>> {
        let mut places = self.places(key)?;
        match places.get(1) {
            Some(second) => Err(second.at.error(format!("`{key}` takes one path"))),
            None => Ok(places.pop()),
        }
    }

    /// Loads a YAML or JSON file, and adds its content to the cache key under `label`.
    pub fn tree(&mut self, label: &str, place: &Place) -> Result<Yaml> {
        let tree = self.files.yaml(&existing(place)?)?;
        self.add_tree(PartKind::File(label.into()), &tree);
        // The file is hashed as it is written, so each name that it uses must add its own meaning.
        self.keyed_sources.clear();
        Ok(tree)
    }

    /// Fills params into `yaml`, and adds the result to the cache key under `label`.
    pub fn filled(&mut self, label: &str, yaml: &Yaml) -> Result<Yaml> {
        self.filled_as(PartKind::Other(label.into()), yaml)
    }

    /// Like `filled`, with an explicit kind for the key part.
    pub fn filled_as(&mut self, kind: PartKind, yaml: &Yaml) -> Result<Yaml> {
        let filled = self.params.fill(yaml)?;
        self.add_tree(kind, &filled);
        Ok(filled)
    }

    /// Compiles the template file that the setting names, and adds its text to the cache key.
    pub fn template_file(&mut self, key: &str) -> Result<Option<Expr>> {
        let Some(place) = self.place(key)? else { return Ok(None) };
        let path = existing(&place)?;
        let source = self.files.note(&path).and_then(|()| read_definition(&path))?;
        let source = self.names.expand_template(&source);
        self.add_part(PartKind::File(key.into()), Digest::of(&source));
        let at = Location { file: path.into(), line: 1 };
        if !self.files.is_pinned() {
            check_braces(&source, &at, |name| self.knows(name))?;
        }
        Expr::template(&source, &at, self).map(Some)
    }

    /// Like `template_file`, for a per-row template. Loading the pipeline fails if it reads no
    /// column, unless the node goes over a single row.
    pub fn row_template_file(&mut self, key: &str) -> Result<Option<Expr>> {
        let template = self.template_file(key)?;
        if template.as_ref().is_some_and(|it| !it.reads(|_| true)) {
            let file = self.place(key)?.map(|it| it.path().into());
            self.declared.constant_template = file.map(|file| Location { file, line: 1 });
        }
        Ok(template)
    }

    /// Compiles the setting as an expression on the current feed, and adds it to the cache key.
    pub fn expr(&mut self, key: &str) -> Result<Option<Expr>> {
        self.raw(key).map(|yaml| self.compile(yaml)).transpose()
    }

    /// Like `expr`, but fails if the setting is absent.
    pub fn need_expr(&mut self, key: &str) -> Result<Expr> {
        let expr = self.expr(key)?;
        self.required(key, expr)
    }

    /// Compiles part of a setting obtained from `raw`. It does not add the text to the cache key.
    pub fn compile(&mut self, yaml: &Yaml) -> Result<Expr> {
        compile_in(yaml, self)
    }

    /// Compiles a map of named expressions. Also accepts one expression or a list, in which case
    /// each is named by its own text.
    pub fn named_exprs(&mut self, key: &str) -> Result<Vec<(String, Expr)>> {
        let Some(yaml) = self.raw(key) else { return Ok(Vec::new()) };
        let mut compile = |name: Option<&String>, yaml: &Yaml| match self.compile(yaml)? {
            _ if yaml.is_null() && !self.files.is_pinned() => Err(yaml
                .at
                .error(format!("`{key}` has a name with no expression"))
                .hint("write the expression without braces, or as NAME: EXPRESSION")),
            expr if expr.is_template() => Err(yaml
                .at
                .error(format!("`{}` gives text, which is always true", expr.text))
                .hint("write the expression without `{{ }}`")),
            expr => Ok((name.unwrap_or(&expr.text).clone(), expr)),
        };
        match &yaml.body {
            Body::Map(entries) => {
                entries.iter().map(|it| compile(Some(&it.name), &it.value)).collect()
            }
            _ => yaml.items().iter().map(|it| compile(None, it)).collect(),
        }
    }

    /// Adds a column to the current feed, and returns its slot (its index in each input row).
    pub fn slot(&mut self, node: &str, column: &str, at: &Location) -> usize {
        let read = Read { node: node.into(), column: column.into() };
        let reads = &mut self.shape.feeds[self.feed].reads;
        reads.iter().position(|known| *known == read).unwrap_or_else(|| {
            reads.push(read.clone());
            self.mentions.push((read, at.clone()));
            reads.len() - 1
        })
    }

    /// Like `slot`, for a column of the node that the current feed goes over.
    pub fn own_slot(&mut self, column: &str) -> usize {
        let (over, at) = (self.shape.feeds[self.feed].over.clone(), self.at.clone());
        self.slot(&over, column, &at)
    }

    /// The `(node, column)` that `expr` refers to, if it is a bare column reference.
    pub fn named_by(&self, expr: &Expr) -> Option<(String, String)> {
        let Read { node, column } = self.shape.feeds[self.feed].reads.get(expr.slot()?)?.clone();
        Some((node, column))
    }

    /// The node names in a setting. They are checked to exist, but do not become dependencies.
    pub fn nodes(&mut self, key: &str) -> Result<Vec<String>> {
        self.yaml.get(key).map_or(Ok(Vec::new()), |yaml| self.nodes_in(yaml))
    }

    /// Like `nodes`, for YAML nested inside a setting.
    pub fn nodes_in(&mut self, yaml: &Yaml) -> Result<Vec<String>> {
        let names = self.params.fill(yaml)?.texts()?.into_iter();
        let names: Vec<String> =
            names.map(|it| self.names.get(&it).map_or(it, String::from)).collect();
        for node in &names {
            let read = Read { node: node.clone(), column: crate::shape::STATUS.into() };
            self.mentions.push((read, yaml.at.clone()));
        }
        Ok(names)
    }

    /// Like `nodes`, but requires exactly one name.
    pub fn node(&mut self, key: &str) -> Result<String> {
        match (<[String; 1]>::try_from(self.nodes(key)?), self.yaml.get(key)) {
            (Ok([node]), _) => Ok(node),
            (_, Some(yaml)) => Err(yaml.expected("the name of one node")),
            (_, None) => self.required(key, None),
        }
    }

    /// Adds a feed (an input) over the node that the setting `key` names. Expressions compiled
    /// inside `read` are evaluated on that node's rows.
    pub fn feed<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let over = self.node(key)?;
        self.feed_over(over, read)
    }

    /// Like `feed`, given the node's name instead of a setting.
    pub fn feed_over<T>(
        &mut self,
        over: String,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.shape.feeds.push(Feed { over, ..Feed::default() });
        self.feed = self.shape.feeds.len() - 1;
        let result = read(self);
        self.feed = 0;
        result
    }

    /// Declares output columns. Fails on a reserved or duplicate name.
    pub fn declare(&mut self, columns: impl IntoIterator<Item = Column>) -> Result<()> {
        for column in columns {
            if is_reserved(&column.name) {
                return Err(self
                    .at
                    .error(format!("`{}` cannot be the name of a column", column.name))
                    .hint("choose another"));
            }
            if self.shape.column(&column.name).is_some() {
                let (node, column) = (self.name(), column.name);
                return Err(self
                    .at
                    .error(format!("`{node}` has two columns named `{column}`"))
                    .hint("rename one"));
            }
            self.shape.columns.push(column);
        }
        Ok(())
    }

    /// Declares a column that other ops read but users do not see. Its name must be reserved.
    pub fn declare_hidden(&mut self, column: Column) {
        self.shape.columns.push(column);
    }

    /// Declares that the data may add columns beyond the declared ones.
    pub fn declare_open(&mut self) {
        self.shape.open = true;
    }

    /// Declares the columns of the `over` node, with their types and docs, as this node's.
    pub fn declare_copies(&mut self) {
        (self.shape.open, self.copies_over) = (true, true);
    }

    /// Declares where the node's row keys come from. The default is `Same`, or `New` for a source.
    pub fn declare_keys(&mut self, keys: Keys) {
        self.shape.keys = keys;
    }

    /// Declares the path of the node's files in the output directory, without the extension.
    pub fn declare_file(&mut self, stem: &str) {
        self.shape.file = Some(stem.into());
    }

    /// Declares how a reviewer's marks on the node's rows are turned into corrections.
    pub fn declare_review(&mut self, review: Review) {
        self.shape.review = Some(review);
    }

    /// Makes the node wait for `nodes` to succeed, without reading their columns.
    pub fn run_after(&mut self, nodes: Vec<String>) {
        self.shape.after.extend(nodes);
    }

    /// Unless the node's `max_failed` says otherwise, one failed row fails the run.
    pub fn tolerate_no_failure(&mut self) {
        self.max_failed = 0.0;
    }

    /// Marks the node as private. Use it when an op outputs personal data without reading any
    /// private column.
    pub fn declare_private(&mut self) {
        self.shape.private = true;
    }

    /// Forbids the node to read private data. `because` is the hint in the resulting error.
    pub fn keep_public(&mut self, because: &'static str) {
        self.public_because = Some(because);
    }

    /// The number of slots in the current feed so far, which is also the next slot's index.
    pub fn slot_count(&self) -> usize {
        self.shape.feeds[self.feed].reads.len()
    }

    /// The name of the node that the current feed goes over. Panics if there is no feed.
    pub fn over_name(&self) -> &str {
        &self.shape.feeds[self.feed].over
    }

    /// A digest of the key parts so far, as they would be if the node had no `where`.
    pub fn digest_without_conditions(&self) -> Digest {
        self.own_parts
            .iter()
            .fold(&mut Encoder::default(), |all, it| all.digest(&it.digest))
            .finish()
    }
}

impl Scope for Settings<'_> {
    fn expand(&mut self, source: &str) -> String {
        let expanded = self.names.expand(source);
        if expanded != source && !self.keyed_sources.contains(source) {
            let meaning = Encoder::default().bytes(source).bytes(&expanded).finish();
            self.add_part(PartKind::Other("a definition".into()), meaning);
        }
        expanded
    }

    fn knows(&self, name: &str) -> bool {
        name == "params" || self.document.nodes.iter().any(|it| it.name == name)
    }

    fn read_in(&self, slot: usize) -> Option<Read> {
        self.shape.feeds.get(self.feed)?.reads.get(slot).cloned()
    }

    fn note_usage(&mut self, usage: Usage) {
        self.declared.usages.push(usage);
    }

    fn is_pinned(&self) -> bool {
        self.files.is_pinned()
    }

    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding> {
        if name == "params" {
            let param = self.params.binding(field, at)?;
            if param.is_declared_secret == Some(true) {
                return Err(at
                    .error(format!("`{}` is secret, so no row or text can read it", param.name))
                    .hint("pass it to a `command` in `env`"));
            }
            self.add_part(PartKind::Param(param.name.clone()), param.value.digest());
            return Ok(Binding::Constant(param.value.clone()));
        }
        if let ("patterns", Some(field), false) = (name, field, self.knows(name)) {
            let known = self.names.all().filter_map(|it| it.strip_prefix("patterns."));
            return Err(at
                .error(format!("there is no pattern `{field}`"))
                .hint("name it under `patterns:`")
                .suggest(field, known));
        }
        let Some(column) = field.filter(|column| !column.starts_with(WHOLE_ROW)) else {
            if let Some(near) =
                self.names.all().find(|it| strsim::osa_distance(it, name) <= name.len() / 4)
            {
                return Err(at
                    .error(format!("there is no definition `{name}`"))
                    .suggest(name, [near]));
            }
            let over = self.over_name();
            return Err(at.error(format!("`{name}` stands alone, and names no column")).hint(
                format!("write NODE.COLUMN, as in `{over}.{name}`, or '{name}' for the text"),
            ));
        };
        Ok(Binding::Field(self.slot(name, column, at)))
    }
}

/// Compiles a YAML scalar: text as an expression, and a number, boolean or null as a constant.
pub fn compile_in(yaml: &Yaml, scope: &mut dyn Scope) -> Result<Expr> {
    match &yaml.body {
        Body::Scalar(Value::Text(source)) => Expr::compile(source, &yaml.at, scope),
        Body::Scalar(value) => Ok(Expr::constant(value.clone())),
        _ => Err(yaml.expected("an expression").hint("quote one that starts with `[` or `{`")),
    }
}

pub fn parse_type(yaml: &Yaml) -> Result<Type> {
    let text = yaml.text()?;
    let unknown =
        || yaml.at.error(format!("`{text}` is not a type")).suggest(&text, Type::SPELLINGS);
    Type::parse(&text).ok_or_else(unknown)
}
