# `oraclebuild test` runs these. A row is written as its key and its columns, and "*" gives columns to every row.
given:
  commits:
    "*": {sha: "{{ key }}", repo: shop, project: shop, date: 2023-05-01, body: ""}
    fix: {subject: Check the name}
  plans: {}
  advisory_flaws: {}
  changes:
    "*": {files: 1, source_files: 1, paths: [src/app.py], language: Python}
  triage: {"*": {is_security_fix: true}}
  labels: {"*": {category: other}}
  fix_functions: {}
  delta:
    "*": {status: clear, text: ""}

cases:
  a family's words in the message are enough:
    given:
      commits:
        fix: {subject: Fix path traversal in downloads}
    expect:
      proposed:
        fix: {family: path-containment}

  a labeller's CWE alone is not enough:
    given:
      labels:
        fix: {cwe: CWE-22}
    expect:
      proposed:
        fix: {family: unknown}

  a fix that changes only a lock file is found by its version:
    given:
      changes:
        fix: {source_files: 0, paths: [Gemfile.lock]}
    expect:
      classified:
        fix: {applicability: dependency-only}

  a family that a model invents is unknown:
    given:
      classified:
        fix: {_model: a-model, family: made-up}
    expect:
      proposed:
        fix: {family: unknown}

  a model's invariant is kept unless it names the project:
    given:
      commits:
        named: {subject: Check the title}
      classified:
        "*": {_model: a-model, family: none, source: A title, sink: A page, guard: Escaping}
        fix: {statement: Titles are escaped.}
        named: {statement: Shop escapes titles.}
    expect:
      proposed:
        fix:
          invariant:
            {id: model-0d26ad02e499, source: A title, sink: A page, guard: Escaping, statement: Titles are escaped.}
        named: {invariant: null}
