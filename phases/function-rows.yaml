# The rows of a release's configuration `functions`, which the history and CVE pipelines share.
# See docs/how-to/release.md.
version: 1

args:
  fixes: {doc: The node that has a row for each fix.}
  condition: {default: null, doc: Which of its rows to read.}
  repo: {default: null, doc: "The repository, if each row is one of its commits."}
  fix_commits: {default: null, doc: "Otherwise, an expression that lists a row's commits."}
  advisory_texts: {doc: An expression that lists the advisory's texts.}
  analysis_texts: {doc: An expression that lists the texts of a model's analysis.}
  project: {doc: The name of a fix's project.}
  fix_date: {doc: A fix's date.}
  fix_cwe: {doc: A fix's weakness.}
  fix_labeller: {doc: Who said that it is a fix.}
  ratio: {default: 1, doc: How many untouched functions to draw for each vulnerable one.}

define:
  is_plain_code: not (pieces.is_test or pieces.is_example or pieces.has_syntax_error)
  # Without such evidence, most of the functions that a fix changes are not the vulnerable one.
  is_vulnerable: >-
    pieces.change == 'modified' and pieces.before_hash != pieces.after_hash and is_plain_code
    and (pieces.is_only_function or pieces.named_by | length > 0)
  is_untouched: pieces.change == 'untouched'

nodes:
  pieces:
    op: git_functions
    over: "{{ args.fixes }}"
    where: "{{ args.condition }}"
    repo: "{{ args.repo }}"
    commits: "{{ args.fix_commits }}"
    named_in:
      advisory: "{{ args.advisory_texts }}"
      analysis: "{{ args.analysis_texts }}"
    untouched: 40
    max_failed: 1

  bodies:
    doc: A body is used once, so that it has one label and one split. Of a function's several fixes, the last counts.
    op: group
    over: pieces
    links:
      body: "[pieces.before_hash, pieces.after_hash] | select | list"
    prefer: [is_vulnerable, not is_untouched, fix_date]

  benign:
    op: sample
    over: bodies
    where:
      a copy: bodies.is_canonical
      changed, but not known to be vulnerable: is_vulnerable or is_untouched
    match: is_vulnerable
    ratio: "{{ args.ratio }}"
    per: project ~ ' ' ~ release_split
    near:
      size: pieces.before | length | log * 2
      fix: pieces.commit
      language: pieces.language

  function_kinds:
    op: explode
    over: bodies
    where:
      not used: bodies.is_canonical and is_vulnerable or benign._status == 'ok'
    items: "['vulnerable', 'fixed'] if is_vulnerable else ['untouched']"
    as: kind

  function_texts:
    op: mask
    over: function_kinds
    texts:
      func: pieces.after if function_kinds.kind == 'fixed' else pieces.before

  function_rows:
    op: select
    over: function_kinds
    columns:
      id: {value: "(function_kinds._key | sha256)[:16]", type: string, role: key, doc: The row's key.}
      func: {value: function_texts.func, role: feature, doc: "The function's whole lines, without advisories' ids."}
      target:
        value: 1 if function_kinds.kind == 'vulnerable' else 0
        type: int
        role: label
        labelled_by: labeller
        doc: 1 for a function as it was before its fix, and 0 for its fixed twin or an untouched one.
      cwe:
        value: fix_cwe if function_kinds.kind == 'vulnerable'
        type: string
        role: audit
        doc: The weakness of a vulnerable function.
      project: {value: project, type: string, role: metadata, doc: The repository whose code this is.}
      commit_id: {value: pieces.commit, role: metadata, doc: The fix that the function was taken from.}
      path: {value: pieces.path, role: metadata}
      name: {value: pieces.name, role: metadata}
      language: {value: pieces.language, role: feature}
      kind:
        value: function_kinds.kind
        type: string
        role: audit
        doc: vulnerable; fixed, its twin, which is the next row; or untouched, which is only assumed to be benign.
      labeller:
        value: "'sampled' if is_untouched else fix_labeller"
        type: string
        role: provenance
        doc: Who labelled the fix, or `sampled` for an untouched function.
      split: {value: release_split, type: string, role: split, doc: The fix's split.}
