//! Which rows and columns each configuration of a release holds.

use std::path::Path;

use crate::formats::{Config, Layout};
use crate::publish::typed_rows;
use crate::rowwise::columns::ROLES;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::Column;
use oraclebuild_engine::{DirectoryInput, Table};
use oraclebuild_lang::{Entry, Key, Settings, Takes, WHOLE_ROW, Yaml};

pub const KEYS: [Key; 5] = [
    Key::needed(
        "from",
        Takes::TEXTS,
        "The nodes whose rows it holds. A column that one lacks is null in its rows.",
    ),
    Key::new(
        "roles",
        Takes::Some(&Takes::Usually(&ROLES)),
        "Only the columns of these roles. Default all.",
    ),
    Key::new(
        "split",
        Takes::Text,
        "The column that names each row's split. Default the one of role `split`.",
    ),
    Key::new(
        "splits",
        Takes::TEXTS,
        "The splits to expect. With it, one that has a single class is left out.",
    ),
    Key::new("doc", Takes::Text, "A description."),
];

pub struct Declared {
    name: String,
    from: Vec<String>,
    roles: Option<Vec<String>>,
    split: Option<String>,
    splits: Vec<String>,
    at: Location,
}

impl Declared {
    pub fn read_all(settings: &mut Settings<'_>) -> Result<Vec<Self>> {
        let entries = settings.raw("configs").map_or(Ok(&[][..]), Yaml::entries)?;
        let mut configs =
            entries.iter().map(|it| Self::read(it, settings)).collect::<Result<Vec<_>>>()?;
        // A param may leave a later configuration with no node to take rows from.
        let mut is_first = true;
        configs.retain(|it| std::mem::take(&mut is_first) || !it.from.is_empty());
        if configs.is_empty() {
            let (from, at) = (vec![settings.over_name().into()], settings.at.clone());
            configs.push(Self {
                name: "default".into(),
                from,
                roles: None,
                split: None,
                splits: Vec::new(),
                at,
            });
        }
        if let Some(late) = configs.iter().skip(1).find(|it| it.name == "default") {
            return Err(late
                .at
                .error("the first configuration is the default, so no other can be named so")
                .hint("put it first"));
        }
        // Declare each `from` node as an input, so that the release goes stale when one changes and
        // private nodes are rejected.
        for node in configs.iter().flat_map(|it| &it.from) {
            settings.feed_over(node.clone(), |it| Ok(it.own_slot(WHOLE_ROW)))?;
        }
        Ok(configs)
    }

    fn read(Entry { name, at, value }: &Entry, settings: &mut Settings<'_>) -> Result<Self> {
        if name.is_empty()
            || !name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
        {
            return Err(at
                .error(format!("`{name}` cannot be the name of a configuration"))
                .hint("use letters, digits, `_` and `-`"));
        }
        value.allow_keys(&KEYS, "a configuration")?;
        let mut filled = |key: &str| {
            value.get(key).map(|it| settings.filled(&format!("{key} of {name}"), it)).transpose()
        };
        Ok(Self {
            roles: filled("roles")?.as_ref().map(Yaml::texts).transpose()?,
            split: filled("split")?.as_ref().map(Yaml::text).transpose()?,
            splits: filled("splits")?.as_ref().map_or(Ok(Vec::new()), Yaml::texts)?,
            from: settings.nodes_in(value.need("from")?)?,
            name: name.clone(),
            at: at.clone(),
        })
    }

    /// The union of the public columns of `tables`, plus a key column if they have none.
    fn columns(&self, tables: &[Table<'_>]) -> Result<Vec<Column>> {
        let mut columns: Vec<Column> = Vec::new();
        for column in
            tables.iter().flat_map(|it| it.shape().visible_columns()).filter(|it| !it.private)
        {
            let Some(known) = columns.iter_mut().find(|it| it.name == column.name) else {
                columns.push(column.clone());
                continue;
            };
            if let Some((first, second)) =
                known.ty.as_ref().zip(column.ty.as_ref()).filter(|it| it.0 != it.1)
            {
                let cause = format!(
                    "`{}` is {first} in one node of `{}` and {second} in another",
                    column.name, self.name
                );
                return Err(self.at.error(cause).hint("give it one `type`"));
            }
            known.ty = known.ty.take().or(column.ty.clone());
            known.doc = match (known.doc.take(), &column.doc) {
                (Some(first), Some(other)) if !first.contains(other.trim()) => {
                    Some(format!("{} In other rows: {other}", first.trim()))
                }
                (first, other) => first.or(other.clone()),
            };
        }
        let mut private = tables.iter().flat_map(|it| &it.shape().columns).filter(|it| it.private);
        if let Some(column) =
            private.find(|private| columns.iter().any(|it| it.name == private.name))
        {
            return Err(self
                .at
                .error(format!("`{}` is private in one node of `{}`", column.name, self.name))
                .hint("rename the other"));
        }
        if !columns.iter().any(|it| it.has_role("key")) {
            columns.insert(0, Column { role: Some("key".into()), ..typed_rows::key_column() });
        }
        Ok(columns)
    }

    pub fn write(
        &self,
        is_default: bool,
        from: &DirectoryInput<'_>,
        folder: &Path,
    ) -> Result<Config> {
        let tables = self.from.iter().map(|it| from.table(it)).collect::<Result<Vec<_>>>()?;
        let all = self.columns(&tables)?;
        let names = || all.iter().map(|it| &it.name);
        let mut named =
            self.split.iter().chain(all.iter().filter_map(|it| it.labelled_by.as_ref()));
        if let Some(name) = named.find(|name| !names().any(|it| it == *name)) {
            return Err(self
                .at
                .error(format!("the configuration `{}` has no column `{name}`", self.name))
                .suggest(name, names()));
        }
        let roles = || all.iter().filter_map(|it| it.role.as_deref()).chain(ROLES);
        if let Some(role) = self.roles.iter().flatten().find(|role| !roles().any(|it| it == *role))
        {
            return Err(self
                .at
                .error(format!("no column has the role `{role}`"))
                .suggest(role, ROLES));
        }
        let split =
            self.split.as_ref().or(all.iter().find(|it| it.has_role("split")).map(|it| &it.name));
        let is_shipped = |column: &&Column| {
            self.roles.as_ref().is_none_or(|roles| roles.iter().any(|it| column.has_role(it)))
        };
        let mut columns: Vec<Column> = all.iter().filter(is_shipped).cloned().collect();
        let shipped = columns.len();
        let is_needed = |name: &String| {
            split == Some(name) || all.iter().any(|it| it.labelled_by.as_ref() == Some(name))
        };
        columns.extend(all.iter().filter(|it| !is_shipped(it) && is_needed(&it.name)).cloned());
        typed_rows::infer_types(&mut columns, &tables)?;
        if shipped == 0 {
            return Err(self
                .at
                .error(format!("the configuration `{}` has no column", self.name))
                .hint("add to its `roles`"));
        }

        let layout = Layout {
            columns: &columns,
            shipped,
            split: columns.iter().position(|it| Some(&it.name) == split),
            expected: &self.splits,
        };
        let rows = || tables.iter().flat_map(|table| typed_rows::batches(*table, &columns));
        let config =
            Config::write(&self.name, &layout, rows, folder).map_err(|it| it.within(&self.name))?;
        // If the default configuration were empty, a loader would silently use the next one.
        if is_default && config.rows() == 0 {
            let dropped = tables.iter().flat_map(|it| it.tally().filtered);
            let dropped =
                Vec::from_iter(dropped.map(|(name, rows)| format!("`{name}` dropped {rows}")));
            let hint = match &dropped[..] {
                [] => "run it again with `-v`, to see where the rows were lost".into(),
                _ => format!(
                    "of the conditions in {}, {}",
                    self.from.join(" and "),
                    dropped.join(", ")
                ),
            };
            return Err(Error::failed(format!(
                "the configuration `{}` has no rows, and nothing could load it",
                self.name
            ))
            .hint(hint));
        }
        Ok(config)
    }
}
