# To add a column to the corpus and its sample, put it in the file under `columns`.
version: 1

params:
  audit_size: {default: 25, doc: How many rows of each label source the audit sample has.}

nodes:
  cve_fixes:
    doc: >
      One row for each CVE with a fix that could be fetched. Rows hold pointers and hashes, and no
      source code. `label_source` says who gave each label; agreement between models is not accuracy.
    op: export
    over: labels
    file: cve-fixes
    formats: [parquet, jsonl.gz]
    checks: [reach, shared, leakage]
    columns: ../schema/columns.yaml
    review: &review {right: cwe_final, wrong: "false", earlier: corrections_file, labels: catalogue}

  left_out:
    doc: The CVEs, and the records with no CVE, that are not in the corpus.
    op: export
    over: cves
    where:
      in the corpus: fixes._status != 'ok'
    file: left-out
    checks: "{{ ['links'] if params.clones or params.clone_unlinked else [] }}"
    formats: [parquet, jsonl]
    columns:
      id: {value: cves._key, doc: "The CVE, or else the record."}
      reason:
        value: "coalesce(candidates._reason, fixes._reason | split(':') | first)"
        type: string
        doc: Why it is left out.
      detail:
        value: "why_unlinked if candidates._reason == 'no commit' else fixes._reason | regex_findall(': (.*)') | first"
        type: string
        doc: "Which commit, repository or host is the cause, or why no fix was inferred."
      repositories:
        value: "cves.links | map(attribute='repo') | unique | list"
        type: list<string>
        doc: Where its links point.

  drawn_for_audit:
    op: sample
    over: labels
    per: labels.source or 'none'
    size: "{{ params.audit_size }}"
    seed: audit

  audit_sample:
    doc: Rows to check by hand, as many of each label source. New rows displace few earlier ones.
    op: export
    over: drawn_for_audit
    file: audit-sample
    formats: [parquet, jsonl]
    checks: [reach, shared, leakage]
    columns: ../schema/columns.yaml
    review: *review
