# The tables in out/.
version: 1

define:
  gate_reached: >-
    'qualified' if all_records.row.is_qualified else all_records.row.predicate.failed_gate or 'no-predicate'

  function_pair: >-
    {'repo': commits.repo, 'sha': commits.sha, 'path': fix_functions.path, 'name': fix_functions.name,
     'language': fix_functions.language, 'before': fix_functions.before, 'after': fix_functions.after}
  first_added_guard: >-
    function_deltas.changes | rejectattr('kind', 'eq', 'call') | map(attribute='after') | select | first

nodes:
  qualifications:
    doc: >
      One row for each fix, and for each advisory of the project that has no patch here. Families and
      invariants are the `labeller`'s; gates and witnesses are measured.
    op: export
    over: all_records
    checks: [sound_plans]
    columns: ../schema/qualification-columns.yaml

  attempts:
    op: explode
    over: records
    items: chosen.results
    as: rule

  rule_candidates:
    doc: >
      Each rule that failed a gate on a fix. It is in rules/ only if it passed them all on another fix. A mined rule's
      fixtures are the project's source code.
    op: export
    over: attempts
    where:
      qualified: not attempts.rule.is_qualified
    file: rule-candidates
    columns:
      sha: {value: commits.sha, role: key}
      rule: {value: attempts.rule.id, type: string, role: key, doc: The rule's id.}
      origin: {value: attempts.rule.origin, type: string, doc: "mined, pack, or the model that drafted it."}
      language: {value: attempts.rule.language, type: string, doc: As ast-grep names it.}
      invariant: {value: attempts.rule.invariant, type: string, doc: The id of what it checks.}
      failed_gate: {value: attempts.rule.failed_gate, type: string, doc: The first gate that it failed.}
      problems: {value: attempts.rule.problems, type: list<string>, doc: "Each gate that it failed, and why."}
      noise:
        value: attempts.rule.noise
        type: int
        doc: "Its hits in the rest of the project, if it fires on the vulnerable revision."
      matcher: {value: attempts.rule.matcher, type: json, doc: "The rule, or the draft's text if it does not compile."}
      fixtures: {value: attempts.rule.fixtures, type: json, doc: "`vulnerable`, `repaired` and `negatives`."}

  tallies:
    op: collect
    over: all_records
    by: >-
      ['class ' ~ all_records.row.applicability, 'family ' ~ all_records.row.family,
       'state ' ~ all_records.row.state, 'gate ' ~ gate_reached,
       'delta ' ~ all_records.row.delta_status, 'witness ' ~ all_records.row.witness.verdict]
    columns:
      rows: count
      groups: {set: all_records.row.group}

  counts:
    doc: >-
      How many rows of qualifications have each class, family, first failed gate, state, kind of delta and
      verdict of a witness.
    op: export
    over: tallies
    formats: [parquet, jsonl]
    columns:
      by: {value: tallies._key | split | first, type: string, doc: "class, family, gate, state, delta or witness."}
      value: {value: tallies._key | split | last, type: string, doc: The value that is counted.}
      rows: {value: tallies.rows, type: int, doc: How many rows have it.}
      fixes: {value: tallies.groups | length, type: int, doc: "The same, with backports and merges counted once."}

  shelves:
    op: collect
    over: function_deltas
    where:
      a backport or a merge of another fix: fix_groups.is_canonical
      not both before and after: fix_functions.change == 'modified'
      no guard, bound or call changed: function_deltas.lines
    by: (records.cwe or 'unknown') ~ ' ' ~ fix_functions.language
    columns:
      pairs:
        list: >-
          dict(function_pair, cwe=records.cwe, state=records.state, family=chosen.family, delta=function_deltas.lines,
          sink=judged.sink or chosen.invariant.sink, guard=chosen.invariant.guard or first_added_guard,
          rule_idea=judged.rule_idea or chosen.invariant.statement)

  shelved:
    op: explode
    over: shelves
    items: shelves.pairs
    as: pair

  rule_feed:
    doc: >
      For authors of Semgrep and CodeQL rules: each function that a fix modified, in order of CWE and language.
      This file holds source code, under the licence of the repository that `repo` names.
    op: export
    over: shelved
    file: rule-feed
    formats: [parquet, jsonl]
    columns:
      cwe: {value: shelved.pair.cwe, type: string, doc: The fix's weakness.}
      language: {value: shelved.pair.language, type: string, doc: The function's language.}
      before: {value: shelved.pair.before, type: string, doc: The function before the fix.}
      after: {value: shelved.pair.after, type: string, doc: The function after it.}
      sink:
        value: shelved.pair.sink
        type: string
        doc: "The operation that was unguarded: a model's words, or else the invariant's."
      guard:
        value: shelved.pair.guard
        type: string
        doc: "The invariant's required guard, or else the first that the fix added here."
      rule_idea:
        value: shelved.pair.rule_idea
        type: string
        doc: "A model's idea for a rule, or else the invariant's statement."
      delta: {value: shelved.pair.delta, type: list<string>, doc: The function's semantic delta.}
      family: {value: shelved.pair.family, type: string, doc: The fix's family.}
      state: {value: shelved.pair.state, type: string, doc: The fix's state in qualifications.}
      repo: {value: shelved.pair.repo, type: string, doc: The repository's name.}
      sha: {value: shelved.pair.sha, type: string, doc: The fix.}
      path: {value: shelved.pair.path, type: string, doc: The function's file.}
      name: {value: shelved.pair.name, type: string, doc: The function's name.}
