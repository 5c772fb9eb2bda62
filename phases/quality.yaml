# The target `quality`: the labels, measured against known fixes. See docs/quality.md.
# Nothing that is measured here has seen an advisory or a correction.
version: 1

include: [quality-measures.yaml]

params:
  known_fixes: {type: path, doc: "A file with a `sha` column, and perhaps `cwe` and `cvss`. Unset: `fixes`."}

define:
  measured_count: measures.item[3]
  measured_total: measures.item[4]
  measured_value: measures.item[5]
  measured_interval: wilson(measured_count, measured_total)

nodes:
  known_file:
    op: read
    path: "{{ params.known_fixes or params.fixes }}"
    key: sha
    types: {sha: string, repo: string, cve: string, cwe: string, cvss: string}
    optional: [repo, cve, cwe, cvss]
    repeats: true

  known_found:
    op: git_resolve
    over: known_file
    from: commits
    commit: known_file.sha
    project: known_file.repo
    max_failed: 0.999

  known_listed:
    op: lookup
    over: commits
    from: known_found
    match: known_found.sha
    columns:
      cves: {set: known_file.cve}
      cwes: {set: known_file.cwe}
      cvss: {min: known_file.cvss}

  reached:
    doc: How far each commit gets by its own message and diff.
    op: select
    over: commits
    where:
      corrected to no fix: corrected.is_fix is not false
    columns:
      is_known: known_listed.found or candidates.is_cited_fix is true
      triage: triage.is_security_fix is true
      regate: is_flagged
      twins: >-
        (not is_denied and (is_flagged or (leads.has_flag and changes.source_files and not is_routine))) | bool

  known:
    op: select
    over: reached
    where:
      not a known fix: reached.is_known
    columns:
      cwes: ((is_cited and cited.cwes or []) + known_listed.cwes) | join(' ') | regex_findall('\d+')
      cvss: is_cited and cited.cvss or known_listed.cvss

  known_cwes: {op: cwe, over: known, ids: known.cwes, catalogue: "{{ params.cwe_catalogue }}"}

  own_cwe:
    op: cwe
    over: known
    where:
      not flagged: reached.twins
    ids: >-
      named_cwe
      or (params.categories | selectattr('name', 'eq', labellers_category) | first).cwe | first
    relative_to: known.cwes
    catalogue: "{{ params.cwe_catalogue }}"

  published_cvss: {op: cvss, over: known, where: {no vector: known.cvss}, vector: known.cvss}

  # The dataset takes an advisory's score without asking a model, so here one is asked.
  own_metrics:
    op: model
    over: published_cvss
    where:
      not of version 3: published_cvss.vector is startingwith('CVSS:3')
      not flagged: reached.twins and patches.view
    system: ../prompts/cvss.md
    prompt: ../prompts/diff.j2
    schema: ../schema/cvss.json
    rules: ../rules/cvss.yaml
    batch: 30
    max_failed: 1

  own_cvss:
    op: cvss
    over: own_metrics
    where:
      not found to be a vulnerability: own_metrics.is_vulnerability
    vector: >-
      CVSS:3.1/AV:{{ own_metrics.attack_vector }}/AC:{{ own_metrics.attack_complexity }}/PR:{{
      own_metrics.privileges_required }}/UI:{{ own_metrics.user_interaction }}/S:{{ own_metrics.scope
      }}/C:{{ own_metrics.confidentiality }}/I:{{ own_metrics.integrity }}/A:{{ own_metrics.availability }}

  has_known:
    doc: Recall needs known fixes. Give `advisories` that cite this project, or `known_fixes`.
    op: check
    over: known_tally
    assert:
      some fix is known: known_tally.fixes
    max_failed: 1

  missed_fixes:
    doc: The known fixes that the labellers lost, with the pass that lost each.
    op: export
    over: known
    where:
      found: not reached.twins or judged.is_security_fix is not true
    file: missed-fixes
    formats: [parquet, jsonl]
    columns:
      sha: {value: commits.sha, role: key}
      date: commits.date
      subject: commits.subject
      cve:
        value: "((is_cited and cited.cves or []) + known_listed.cves) | unique | sort"
        type: list<string>
        doc: What it is known to fix.
      missed_by:
        value: "'diff' if reached.twins else 'regate' if is_denied else 'triage'"
        type: string
        doc: triage or regate, if it was not flagged; diff if it was, and its diff was not confirmed.
      reason:
        value: >-
          diff_judge._reason if reached.twins
          else regate.reason or regate._reason if is_denied else triage._reason
        type: string
        doc: The re-gate's reason, or why a pass gave no answer.

  quality:
    doc: >
      How the labellers fare on this project's known fixes. Those are mostly the ones with an advisory,
      so silent fixes fare worse. docs/quality.md defines each measure.
    op: export
    over: measures
    formats: [parquet, jsonl]
    checks: [has_known, missed_fixes]
    columns:
      measure: {value: "measures.item[0]", type: string, doc: What is measured.}
      pass: {value: "measures.item[1]", type: string, doc: "The pass that it is measured on, or after."}
      labeller: {value: "measures.item[2]", type: string, doc: Who answered in that pass.}
      count: {value: measured_count, type: int, doc: "For a share, how many."}
      total: {value: measured_total, type: int, doc: Out of how many.}
      value:
        value: >-
          (measured_count / measured_total if measured_count is not none and measured_total else measured_value)
          | float | round(6)
        type: float
        doc: The share, the mean or the dollars; null where nothing could be measured, or a price is lacking.
      low: {value: "measured_interval[0] | round(6)", type: float, doc: The low end of a share's 95% Wilson interval.}
      high: {value: "measured_interval[1] | round(6)", type: float, doc: Its high end.}
