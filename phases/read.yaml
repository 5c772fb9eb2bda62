# The sources. No labeller reads the advisories or the corrections.
# See docs/reference/history.md and docs/how-to/quality.md.
version: 1

params:
  revs: {type: list, doc: "Branches, tags or ranges to read. Unset: all but unpushed branches."}
  since: {type: date, doc: Leaves out the commits from before this date.}
  until: {type: date, doc: Leaves out the commits from this date on.}
  paths: {type: list, doc: "Keeps only the commits that change these files or folders. `*` stands for any text."}
  repo_name: {type: string, doc: "The value of the `repo` column. Unset: from the origin's URL or the folder."}
  ecosystems: {type: list, doc: "The ecosystems of `advisories` to read. Unset: all."}
  corrections: {type: path, doc: "A file with the columns `sha`, `label` and `note`."}
  cwe_catalogue: {type: path, default: ../schema/cwe.json, doc: The weaknesses that a label may name.}
  categories: {type: data, default: ../rules/categories.yaml, doc: The categories and their CWEs.}
  eval_projects:
    type: list
    default: []
    doc: "Splits by project, not by date: these values of `repo` are eval, with their forks."
  eval_share: {type: float, default: 0, doc: "Splits by project, not by date: about this share of them is eval."}

define:
  is_in_period: >-
    (not params.since or (commits.date or '') >= params.since[:19])
    and (not params.until or (commits.date or '9') < params.until[:19])
  paths_as_pattern: >-
    params.paths | map('regex_replace', '^\.?/|/+$', '') | map('regex_replace', '^\.?$', '*')
    | map('regex_replace', '[[:punct:]&&[^<>*/]]', '\\$0') | map('replace', '*', '.*') | join('|')
  is_in_paths: >-
    not params.paths or (changes.paths or []) | select('matching', '^(' ~ paths_as_pattern ~ ')(/|$)') | list
  is_cited: cited.found is true
  is_inferred: cited.link_confidence is not none
  has_advisory: is_cited or is_inferred
  is_link_confirmed: is_inferred and cited.link_decided_by != 'rules'

nodes:
  commits:
    op: git_commits
    repo: "{{ params.repo }}"
    revs: "{{ params.revs }}"
    name: "{{ params.repo_name }}"
    projects: true
    bots: true

  changes:
    op: git_changes
    over: commits
    repo: "{{ params.repo }}"
    # A shallow or damaged clone is warned of, and its commits are still judged by their messages.
    max_failed: 1

  projects:
    op: projects
    over: commits
    by: commits.project
    name: commits.repo
    eval: "{{ params.eval_projects }}"
    eval_share: "{{ params.eval_share }}"
    columns:
      language: {mode: changes.language if changes.source_files and not commits.is_merge}

  advisory_records:
    op: osv
    path: "{{ params.advisories }}"
    ecosystems: "{{ params.ecosystems }}"
    ranges: true
    max_failed: 0.99

  advisory_flaws: {op: osv_merge, over: advisory_records, ranges: true}

  cited:
    op: osv_cited
    over: commits
    from: advisory_flaws
    repo: commits.repo
    inferred: "{{ ['link_decisions'] if params.advisories else [] }}"

  catalogue:
    op: cwe_catalogue
    catalogue: "{{ params.cwe_catalogue }}"
    # A typed label is put in lower case with hyphens, so a category that is spelt otherwise cannot be given.
    other_labels: >-
      {{ ['true', 'false'] + params.categories | map(attribute='name')
      | reject('matching', '[^\w-]|_|\p{Lu}|--|^-|-$') | list }}

  corrections_file:
    op: read
    path: "{{ params.corrections }}"
    key: sha
    types: {sha: string, label: string, note: string, notes: string, repo: string}
    optional: [note, notes, repo]
    repeats: true

  corrections_found:
    op: git_resolve
    over: corrections_file
    where:
      no label: corrections_file.label | trim
    from: commits
    commit: corrections_file.sha
    project: corrections_file.repo
    max_failed: 1

  corrected:
    doc: Your own labels, which override the labellers' and the advisories'.
    op: git_corrections
    over: commits
    from: corrections_found
    label: corrections_file.label
    note: corrections_file.note or corrections_file.notes
    known: catalogue.labels
