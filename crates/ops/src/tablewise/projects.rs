//! `projects`: assigns whole projects to `train` or `eval`, and computes `columns` over each
//! project.
//!
//! ```yaml
//! sides: {op: projects, over: notes, by: notes.team, eval_share: 0.2}
//! ```
//!
//! Names in `eval` ignore letter case, and `shop` also names `owner/shop`. A name that no project
//! has fails the run. `eval_share` goes by a hash of `by`, so a new project moves no other.
//!
//! It adds `side`, which you can pass to `split`. That is null unless `eval` or `eval_share` is
//! set. If all projects fall on one side, `is_one_sided` is true and the run warns.

use std::collections::{BTreeMap, BTreeSet};

use super::aggregate::{self, Aggregates};
use super::sample::draw;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Column, Encoder, Text, Type, Value};
use oraclebuild_engine::{
    Dependencies, Input, OVER, Op, OpKind, Outcome, Output, Status, Summaries, Summary, Table,
    TableOp,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "projects",
    doc: "Gives each row its project's side of a split, and totals over the project.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("by", Takes::Expr, "The value that the rows of a project share."),
        Key::new("name", Takes::Expr, "A name of the row's project. Default `by`."),
        Key::new("eval", Takes::TEXTS, "The names of the projects that are `eval`."),
        Key::new("eval_share", Takes::Share, "About this share of the others is `eval` too."),
        aggregate::COLUMNS,
    ],
    build,
};

const IS_ONE_SIDED: &str = "is_one_sided";

struct Projects {
    by: Expr,
    name: Option<Expr>,
    sides: Sides,
    columns: Aggregates,
}

/// The rule that puts a whole project on one side.
struct Sides {
    /// In lower case.
    eval: Vec<String>,
    share: f64,
}

/// A name such as `owner/shop` is also known as `shop`.
fn answers_to(name: &str, wanted: &str) -> bool {
    name == wanted || name.rsplit('/').next() == Some(wanted)
}

impl Sides {
    fn is_used(&self) -> bool {
        !self.eval.is_empty() || self.share > 0.0
    }

    /// The draw depends on the project alone, so another project never moves it.
    fn of(&self, project: &str, names: &BTreeSet<String>) -> Option<&'static str> {
        let is_named = self.eval.iter().any(|wanted| names.iter().any(|it| answers_to(it, wanted)));
        self.is_used().then(|| {
            if is_named || draw("split", "", project) < self.share { "eval" } else { "train" }
        })
    }

    fn check_names(&self, known: &[&String]) -> Result<()> {
        let unknown =
            self.eval.iter().find(|wanted| !known.iter().any(|it| answers_to(it, wanted)));
        unknown.map_or(Ok(()), |name| {
            Err(Error::failed(format!(
                "`{name}` is to be eval, but no project with rows has that name"
            ))
            .suggest(name, known))
        })
    }
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("side", Type::Text, "train or eval; null unless the split is by project."),
        Column::new(IS_ONE_SIDED, Type::Bool, "Whether the split puts every project on one side."),
    ])?;
    let eval = settings.get("eval", Yaml::texts)?.unwrap_or_default();
    let sides = Sides {
        eval: eval.iter().map(|it| it.to_lowercase()).collect(),
        share: settings.get("eval_share", Yaml::share)?.unwrap_or_default(),
    };
    let (by, name) = (settings.need_expr("by")?, settings.expr("name")?);
    Ok(Op::Table(Box::new(Projects { by, name, sides, columns: Aggregates::declare(settings)? })))
}

impl Projects {
    fn summarize(&self, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let name = self.name.as_ref().unwrap_or(&self.by).eval(row)?.to_text().to_lowercase();
        summary.bytes(&*self.by.eval(row)?.to_key()).bytes(name).value(&self.columns.inputs(row));
        Ok(())
    }

    /// A shard's index entry lists each of its projects, with their names and subtotals.
    fn condense(&self, rows: Vec<Summary<'_>>, entry: &mut Encoder) -> Result<()> {
        let mut projects: BTreeMap<&str, (BTreeSet<&str>, Vec<Value>)> = BTreeMap::new();
        for mut row in rows {
            let (names, inputs) = projects.entry(row.text()?).or_default();
            names.insert(row.text()?);
            inputs.push(row.value()?);
        }
        entry.count(projects.len());
        for (project, (names, inputs)) in projects {
            entry.bytes(project).value(&Value::list(names)).value(&self.columns.condense(inputs));
        }
        Ok(())
    }
}

impl TableOp for Projects {
    fn is_check(&self) -> bool {
        !self.sides.eval.is_empty()
    }

    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries = Summaries::new(input, OVER, |_, row, summary| self.summarize(row, summary));
        let (mut projects, mut in_shards) = (BTreeMap::new(), Vec::<(usize, Text)>::new());
        summaries.each_index_entry(
            |rows, entry| self.condense(rows, entry),
            |rows, mut entry| {
                for _ in 0..entry.count()? {
                    let project = Text::from(entry.text()?);
                    let (names, totals) = projects
                        .entry(project.clone())
                        .or_insert_with(|| (BTreeSet::new(), self.columns.start()));
                    names.extend(entry.value()?.items().iter().map(Value::to_string));
                    totals.merge(&entry.value()?);
                    in_shards.push((rows.start, project));
                }
                Ok(())
            },
        )?;
        self.sides.check_names(&Vec::from_iter(projects.values().flat_map(|it| &it.0)))?;
        let sides: BTreeSet<_> =
            projects.iter().filter_map(|(project, it)| self.sides.of(project, &it.0)).collect();
        let mut results = BTreeMap::new();
        for (project, (names, totals)) in projects {
            let own = [self.sides.of(&project, &names).into(), (sides.len() == 1).into()];
            results.insert(
                project,
                totals.finish().map(|it| Vec::from_iter(own.into_iter().chain(it))),
            );
        }
        let mut dependencies = Dependencies::of(&summaries)?;
        for (first_row, project) in &in_shards {
            let result = results[project].clone().map_or_else(Value::from, Value::list);
            dependencies.add(*first_row, &Encoder::default().value(&result).0);
        }
        out.answer(dependencies.stale_shards()?, |_, mut summary| {
            Ok(Outcome::from(results[summary.text()?].clone()))
        })
    }

    fn warning(&self, table: Table<'_>) -> Result<Option<Error>> {
        let first = table
            .rows(&[IS_ONE_SIDED], &[Status::Ok])
            .take(self.sides.is_used().into())
            .next()
            .transpose()?;
        Ok(first.into_iter().flatten().next().filter(|it| it[0].is_true()).map(|_| {
            Error::failed("every project is on one side of the split")
                .hint("make some of them eval, but not all")
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(names: &[&str]) -> BTreeSet<String> {
        names.iter().map(|it| (*it).into()).collect()
    }

    #[test]
    fn a_project_is_eval_by_any_of_its_names_with_or_without_the_owner() {
        let sides = Sides { eval: vec!["shop".into()], share: 0.0 };
        assert_eq!(sides.of("1", &names(&["fork/store", "acme/shop"])), Some("eval"));
        assert_eq!(sides.of("2", &names(&["shop/workshop"])), Some("train"));
        assert!(sides.check_names(&[&"acme/shop".into()]).is_ok());
        assert!(sides.check_names(&[&"acme/workshop".into()]).is_err());
    }

    #[test]
    fn a_larger_share_only_adds_projects_and_no_rule_gives_no_side() {
        let eval = |share| {
            let sides = Sides { eval: Vec::new(), share };
            BTreeSet::from_iter(
                (0..1000).filter(|it| sides.of(&it.to_string(), &names(&[])) == Some("eval")),
            )
        };
        assert!((150..250).contains(&eval(0.2).len()) && eval(0.2).is_subset(&eval(0.3)));
        assert_eq!(Sides { eval: Vec::new(), share: 0.0 }.of("1", &names(&[])), None);
    }
}
