# Whose word counts: the user's, then the models', or under rules the advisory's. cases/label.yaml tests this file.
version: 1

define:
  is_gold: labels.cwe and labels.source != 'single_model_unverified' and (is_link_confirmed or not is_inferred)
  advisory_cwe: cves.cwes | map('regex_replace', patterns.cwe_id, 'CWE-$1') | select('in', catalogue.weaknesses) | first
  # Where one CWE descends from the other, the descendant wins.
  models_cwe: >-
    verdicts.cwe if is_disputed
    else flash_cwe if comparison.relation == 'more_general' else coalesce(pro_cwe, flash_cwe)
  models_source: >-
    ('adjudicated' if verdicts.cwe else 'adjudication_missing') if is_disputed
    else 'agreement' if comparison.relation == 'exact' else 'agreement_specific' if comparison.relation
    else 'single_model_unverified' if pro_cwe or flash_cwe

nodes:
  labels:
    op: select
    over: fixes
    columns:
      cwe: corrected.cwe if corrected.found else advisory_cwe if is_by_rules else models_cwe
      source:
        value: "'corrected' if corrected.found else ('advisory' if advisory_cwe) if is_by_rules else models_source"
        type: string
        doc: >
          agreement; agreement_specific, where one CWE descends from the other and wins; adjudicated;
          adjudication_missing, with no label; single_model_unverified; advisory, under rules; corrected, by the
          user's file; or null.

  against_advisory:
    op: cwe
    over: fixes
    ids: coalesce(pro_cwe, flash_cwe)
    relative_to: cves.cwes
    catalogue: "{{ params.cwe_catalogue }}"

  severity: {op: cvss, over: fixes, vector: cves.cvss}
