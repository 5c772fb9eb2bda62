# yaml-language-server: $schema=../../schema/pipeline.schema.json
# Trains the ranker that the history pipeline ships. docs/reference/ranker.md says how to run it.
version: 1

params:
  repo:
    type: path
    default: ../sample-history/made-up-history.bundle
    doc: Clones, or a .txt file that lists them. The default is a small history that is made up.
  known_fixes: {type: path, doc: "A file with the columns `sha` and `cwe`, and perhaps `repo`."}
  advisories: {type: path, doc: "OSV's zip files, a folder of them or of records. Cited commits are known fixes."}
  corrections: {type: path, doc: "A file like the history's corrections, for commits that were read and labelled."}
  others: {default: 1500, doc: How many commits of each project stand for those that are no fix.}
  min_projects: {default: 12, doc: "A feature of fewer projects is unused, so that no project's own names are learnt."}
  penalty: {type: float, default: 20, doc: How strongly the weights are kept small.}
  threshold: {type: float, default: 3, doc: The score at which the rules flag a message.}
  categories: {type: data, default: ../../rules/categories.yaml, doc: The categories and their CWEs.}

define:
  is_known: (known.found or cited.found) and corrected.is_fix is not false
  is_fix: is_known or corrected.is_fix is true
  is_labelled: is_known or corrected.found
  known_cwe: >-
    corrected.cwe or 'CWE-' ~ ((known.cwes + (cited.cwes or [])) | join(' ') | regex_findall('\d+') | first)
  # Of two categories that list a CWE, the later is the broader.
  known_category: params.categories | selectattr('cwe', 'containing', known_cwe) | map(attribute='name') | list | last
  given_category: "[corrected.category, known_category] | select | reject('eq', 'other') | first"

defaults:
  fit:
    gives: weights
    group: commits.project
    min_groups: "{{ params.min_projects }}"
    penalty: "{{ params.penalty }}"
    # A project with many known fixes must not outweigh the others.
    weight: "[3, 90 / (projects.fixes + 10)] | min if is_known else 2.5 if is_fix else 1"
  export: {formats: jsonl}

nodes:
  commits: {op: git_commits, repo: "{{ params.repo }}", projects: true}

  known_file:
    op: read
    path: "{{ params.known_fixes }}"
    key: sha
    types: {sha: string, repo: string, cwe: string}
    optional: [repo, cwe]
    repeats: true

  known_found:
    op: git_resolve
    over: known_file
    from: commits
    commit: known_file.sha
    project: known_file.repo
    max_failed: 0.999

  known:
    op: lookup
    over: commits
    from: known_found
    match: known_found.sha
    columns: {cwes: {set: known_file.cwe}}

  records: {op: osv, path: "{{ params.advisories }}", max_failed: 0.99}
  flaws: {op: osv_merge, over: records}
  cited: {op: osv_cited, over: commits, from: flaws, repo: commits.repo}

  catalogue:
    op: cwe_catalogue
    catalogue: ../../schema/cwe.json
    other_labels: "{{ ['true', 'false'] + params.categories | map(attribute='name') | list }}"

  corrections_file:
    op: read
    path: "{{ params.corrections }}"
    key: sha
    types: {sha: string, label: string, repo: string}
    optional: [repo]
    repeats: true

  corrections_found:
    op: git_resolve
    over: corrections_file
    where: {no label: corrections_file.label | trim}
    from: commits
    commit: corrections_file.sha
    project: corrections_file.repo
    max_failed: 0.999

  corrected:
    doc: Labels for commits that score well teach the ranker the most, since no advisory says which of those are wrong.
    op: git_corrections
    over: commits
    from: corrections_found
    label: corrections_file.label
    known: catalogue.labels

  projects:
    op: projects
    over: commits
    by: commits.project
    columns: {fixes: {count: is_known}}

  drawn:
    doc: The unlabelled commits count as no fixes, though a few of them are.
    op: sample
    over: commits
    per: commits.project
    size: "{{ params.others }}"
    always: is_labelled

  changes: {op: git_changes, over: drawn, repo: "{{ params.repo }}", max_failed: 1}

  patches: {op: git_patch, over: drawn, where: is_fix, repo: "{{ params.repo }}", max_failed: 1}

  message_weights:
    op: export
    over: message_scores
    file: ranker-message
    columns: {feature: message_scores.feature, label: message_scores.label, weight: message_scores.weight}

  diff_weights:
    op: export
    over: diff_scores
    file: ranker-diff
    columns: {feature: diff_scores.feature, label: diff_scores.label, weight: diff_scores.weight}

  category_weights:
    op: export
    over: category_scores
    file: ranker-category
    columns: {feature: category_scores.feature, label: category_scores.label, weight: category_scores.weight}

  roots:
    op: collect
    over: commits
    by: commits.project
    members: false
    columns: {root: {first: commits.sha if not commits.parents}, until: {max: commits.date if is_labelled}}

  trained_on:
    doc: With this, `quality` knows a project that the ranker has seen.
    op: export
    over: roots
    where: {no label: roots.root and roots.until}
    file: ranker-projects
    columns: {root: roots.root, repo: roots._key, until: {value: roots.until, type: timestamp}}

phases:
  train:
    doc: Fit the two models that give a commit its score.
    file: ../../phases/ranker.yaml
    with:
      rows: drawn
      # Half of the commits lose their ids, so that the ranker learns to do without them.
      is_masked: commits.sha < '8'
      label: is_fix
  train_category:
    doc: Fit the model that gives a fix its category.
    file: ../../phases/category.yaml
    with: {rows: patches, label: given_category}

default: [message_weights, diff_weights, category_weights, trained_on]
