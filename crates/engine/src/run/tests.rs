//! Runs of toy ops on a store in memory. Each test asserts exactly what ran again.

mod toys;

use toys::Project;

const CHAIN: &str = "
  rows: {op: given}
  twice: {op: compute, over: rows, value: rows.n * 2}
  is_big: {op: compute, over: twice, value: twice.value > 100}
  word: {op: compute, over: is_big, value: \"'big' if is_big.value else 'small'\"}
";

/// Three shards of two rows.
fn project(nodes: &str) -> Project {
    let project = Project::new(nodes);
    (0..6).for_each(|at| project.set(at, at as i64));
    project
}

#[test]
fn a_second_run_computes_nothing() {
    let project = project(CHAIN);
    assert_eq!(project.run(), "is_big 0 1 2; rows 0 1 2; twice 0 1 2; word 0 1 2");
    assert_eq!(project.run(), "");
}

#[test]
fn an_edit_runs_its_shard_until_the_values_stop_changing() {
    let project = project(CHAIN);
    project.run();
    project.set(2, 7);
    assert_eq!(project.run(), "is_big 1; rows 1; twice 1");
    project.set(2, 70);
    assert_eq!(project.run(), "is_big 1; rows 1; twice 1; word 1");
    project.set(2, 2);
    assert_eq!(project.run(), "", "the first results are still stored");
}

#[test]
fn only_a_column_that_is_read_makes_a_shard_stale() {
    let project =
        project("  rows: {op: given}\n  name: {op: compute, over: rows, value: rows._key}");
    project.run();
    project.set(5, 50);
    assert_eq!(project.run(), "rows 2");
}

#[test]
fn a_plan_names_the_changed_part_and_leaves_the_work_to_the_run() {
    let project = project(CHAIN);
    project.run();
    project.define(&CHAIN.replace("* 2", "* 3"));
    assert_eq!(
        project.plan(),
        ["twice: setting value changed", "is_big: twice is stale", "word: is_big is stale"]
    );
    assert_eq!(project.run(), "is_big 0 1 2; twice 0 1 2");
}

#[test]
fn a_shard_is_stale_once_its_validity_ends() {
    let project = project("  rows: {op: given}\n  fetched: {op: fetch, over: rows}");
    project.outside(|world| world.missing = Some(3));
    assert_eq!(project.run(), "fetched 0 1 2; rows 0 1 2");
    assert_eq!(project.run(), "");
    project.set(0, 9);
    assert_eq!(project.run(), "fetched 0; rows 0");
    project.outside(|world| world.missing = None);
    assert_eq!(project.run(), "fetched 1");
}

#[test]
fn a_table_op_summarises_changed_shards_and_labels_those_that_depend_on_them() {
    let project = project("  rows: {op: given}\n  top: {op: mark_greatest, over: rows}");
    assert_eq!(project.run(), "rows 0 1 2; top labels 0 1 2; top summarises 0 1 2");
    project.set(0, 4);
    assert_eq!(project.run(), "rows 0; top labels 0; top summarises 0");
    project.set(0, 9);
    assert_eq!(project.run(), "rows 0; top labels 0 2; top summarises 0");
    assert_eq!(project.values("top"), "[true,false,false,false,false,false]");
}

#[test]
fn lost_objects_are_built_again() {
    let project = project(CHAIN);
    project.run();
    project.store.retain_objects(|_| false).unwrap();
    // Stored results are trusted until one has to be read.
    assert_eq!(project.run(), "");
    project.define(&CHAIN.replace("> 100", "> 5"));
    assert_eq!(project.run(), "is_big 0 1 2; rows 0 1 2; twice 0 1 2; word 0 1 2");
    assert_eq!(project.values("is_big"), "[false,false,false,true,true,true]");
}
