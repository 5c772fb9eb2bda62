# A user's own labels, which override the models' and the advisories'. See docs/cve.md.
version: 1

params:
  corrections: {type: path, doc: "A file with the columns `cve`, `label` and `note`."}

nodes:
  corrections_file:
    op: read
    path: "{{ params.corrections }}"
    key: cve
    types: {cve: string, label: string, note: string}
    optional: [note]

  correction_words:
    op: select
    over: corrections_file
    where:
      no label: corrections_file.label | trim
    columns:
      cve: corrections_file.cve | trim | upper | regex_replace('[\W_]+', '-')
      is_denied: corrections_file.label is matching('(?i)^\s*(false|no|n|0|wrong|none)\s*$')
      cwe: corrections_file.label | regex_findall('(?i)^\s*(?:cwe)?[\W_]*0*([1-9]\d*)(?:\.0)?\s*$') | first
      # The report puts a ' before a cell that a spreadsheet would run as a formula.
      note: >-
        corrections_file.note | regex_replace("^'('*(?:\s*[=+@-]|[\t\r]))", '$1') | trim or none

  correction_cwes: {op: cwe, over: correction_words, ids: correction_words.cwe, catalogue: "{{ params.cwe_catalogue }}"}

  correction_labels:
    doc: A label is false, or one weakness such as CWE-79. A category or a view of CWE is no weakness.
    op: check
    over: correction_words
    assert:
      the label is known: correction_words.is_denied or correction_cwes.weaknesses
    unique:
      CVE: correction_words.cve

  correction_rows: {op: lookup, over: correction_labels, from: fixes, "on": correction_words.cve}

  corrections_used:
    doc: The corrections file names a CVE that is not in the corpus.
    op: check
    over: correction_rows
    assert:
      in the corpus: correction_rows.found
    max_failed: 1

  corrected:
    op: lookup
    over: fixes
    from: corrections_used
    match: correction_words.cve
    columns:
      cwe: correction_cwes.weaknesses | first
      note: correction_words.note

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
      labels: "['false'] + catalogue_cwes.weaknesses"
