# Your own labels, which override the models' and the advisories'. cases/corrections.yaml tests this file.
version: 1

params:
  corrections: {type: path, doc: "A file with the columns `cve`, `label` and `note`."}

define:
  typed_cve: corrections_file.cve | trim | upper | regex_replace('[\W_]+', '-')
  typed_id: corrections_file.label | regex_replace(patterns.typed_cwe, 'CWE-$1')
  typed_weakness: typed_id if typed_id in catalogue.weaknesses else none

nodes:
  corrections_file:
    op: read
    path: "{{ params.corrections }}"
    key: cve
    types: {cve: string, label: string, note: string}
    optional: [note]

  correction_labels:
    doc: A label is false, or one weakness such as CWE-79. A category or a view of CWE is no weakness.
    op: check
    over: corrections_file
    where:
      no label: corrections_file.label | trim
    assert:
      the label is known: typed_weakness or corrections_file.label is matching(patterns.typed_denial)
    unique:
      CVE: typed_cve

  correction_rows: {op: lookup, over: correction_labels, from: fixes, "on": typed_cve}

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
    match: typed_cve
    columns:
      cwe: typed_weakness
      note: corrections_file.note | regex_replace(patterns.guarded_formula, '$1') | trim or none
