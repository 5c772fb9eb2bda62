# The two datasets. To add a column, put it in one of the files under `columns`.
version: 1

nodes:
  security_commits:
    doc: >
      One row for each commit that was flagged as a security fix. The `labeller` column says who
      gave each label; none was checked by a person, unless its `provenance` is corrected.
    op: export
    over: candidates
    file: security-commits
    checks: "{{ ['leakage'] + (['links'] if params.advisories else []) }}"
    columns: [../schema/commit-columns.yaml, ../schema/label-columns.yaml]
    review: {right: "true", wrong: "false", earlier: corrections_file, labels: catalogue}

  negatives:
    doc: >
      Commits that were not flagged, drawn to match the flagged ones in time, language and size. They are
      unlabelled: nobody confirmed that they fix no flaw, and some will. No twin of a flagged commit
      is among them. Neither holds for a row whose `provenance` is corrected.
    op: export
    over: drawn
    where:
      twin of a flagged commit: corrected.found or not groups.has_flagged
    checks: [leakage]
    columns: [../schema/commit-columns.yaml, ../schema/negative-columns.yaml]
    review: {right: "false", wrong: "true", earlier: corrections_file, labels: catalogue}
