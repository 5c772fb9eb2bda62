# A user's own labels, which override the labellers' and the advisories'. See docs/quality.md.
version: 1

params:
  corrections: {type: path, doc: "A file with the columns `sha`, `label` and `note`."}

nodes:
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

  correction_words:
    op: select
    over: corrections_found
    columns:
      label: >-
        corrections_file.label | lower | regex_replace('^\s*-1(\.0)?\s*$', 'false')
        | regex_replace('[\W_]+', '-') | trim('-') | regex_replace('^cwe-?0*', 'cwe-')
        | regex_replace('^(true|yes|y|1|1-0|positive|(security-)?fix|security)$', 'true')
        | regex_replace('^(false|no|n|0|0-0|negative|false-positive|(not|no|non)-(a-)?((security-)?fix|security))$', 'false')
      # The report puts a ' before a cell that a spreadsheet would run as a formula.
      note: >-
        (corrections_file.note or corrections_file.notes)
        | regex_replace("^'('*(?:\s*[=+@-]|[\t\r]))", '$1') | trim or none

  correction_cwes:
    op: cwe
    over: correction_words
    ids: correction_words.label if correction_words.label is matching('^cwe-\d+$')
    catalogue: "{{ params.cwe_catalogue }}"

  correction_labels:
    doc: A label is true, false, a category of rules/categories.yaml, or one weakness such as CWE-79. A category or a view of CWE is no weakness.
    op: check
    over: correction_words
    assert:
      the label is known: >-
        correction_words.label in ['true', 'false'] + params.categories | map(attribute='name') | list or correction_cwes.weaknesses

  corrections:
    op: collect
    over: correction_labels
    by: corrections_found.sha
    columns:
      labels: {set: correction_words.label if correction_words.label != 'true'}
      is_affirmed: {any: correction_words.label == 'true'}
      cwe: {first: correction_cwes.weaknesses | first}
      notes: {set: correction_words.note}

  corrections_agree:
    doc: The corrections file gives this commit two labels. Keep one.
    op: check
    over: corrections
    assert:
      one label: corrections.labels | length <= 1 and not (corrections.is_affirmed and 'false' in corrections.labels)

  corrected:
    op: lookup
    over: commits
    where:
      no corrections are given: params.corrections
    from: corrections_agree
    columns:
      is_fix: corrections.labels[0] != 'false'
      category: corrections.labels[0] if corrections.labels[0] != 'false' and not corrections.cwe
      cwe: corrections.cwe
      note: corrections.notes | join('; ') or none

  # What the report lets a reviewer type. `cwe` needs a row to go over, and `collect` gives one even with no file.

  correction_count: {op: collect, over: corrections_file, columns: {rows: count}}

  catalogue_cwes:
    op: cwe
    over: correction_count
    # MITRE's ids are below 1,500 in CWE 4.14.
    ids: range(1, 3000) | list
    catalogue: "{{ params.cwe_catalogue }}"

  known_labels:
    op: select
    over: catalogue_cwes
    columns:
      # A category that is not spelt as `correction_words` spells it cannot be given as a label.
      labels: >-
        ['true', 'false']
        + params.categories | map(attribute='name') | reject('matching', '[^\w-]|_|\p{Lu}|--|^-|-$') | list
        + catalogue_cwes.weaknesses
