# The target `functions`, which the history and CVE pipelines share. See docs/how-to/functions.md.
# The pipeline must have a node `split` with the keys of `fixes`.
version: 1

args:
  fixes: {doc: The node that has a row for each fix.}
  condition: {default: null, doc: Which of its rows to read.}
  repo: {default: null, doc: "The repository, if each row is one of its commits."}
  fix_commits: {default: null, doc: "Otherwise, an expression that lists a row's commits."}
  advisory_texts: {doc: An expression that lists the advisory's texts.}
  analysis_texts: {doc: An expression that lists the texts of a model's analysis.}
  checks: {doc: The nodes that must pass before the file is written.}
  about: {doc: What the file's dictionary says of it.}
  fix_columns: {doc: The columns that say which fix a function belongs to.}
  label_columns: {doc: The columns that hold that fix's labels.}

define:
  function_bodies: "[pairs.before_hash, pairs.after_hash] | select | list"

nodes:
  pairs:
    op: git_functions
    over: "{{ args.fixes }}"
    where: "{{ args.condition }}"
    repo: "{{ args.repo }}"
    commits: "{{ args.fix_commits }}"
    named_in:
      advisory: "{{ args.advisory_texts }}"
      analysis: "{{ args.analysis_texts }}"
    # A fix or a file that cannot be read is warned of.
    max_failed: 1

  train_bodies:
    op: collect
    over: pairs
    where: split.split == 'train'
    by: function_bodies

  in_train:
    op: lookup
    over: pairs
    where:
      not eval: split.split == 'eval'
    from: train_bodies
    "on": function_bodies

  functions:
    doc: "{{ args.about }}"
    op: export
    over: pairs
    where:
      its body is also in train: not in_train.found
    checks: "{{ args.checks }}"
    columns: ["{{ args.fix_columns }}", ../schema/function-columns.yaml, "{{ args.label_columns }}"]
