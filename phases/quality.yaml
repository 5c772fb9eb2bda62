# The target `quality`: the labels, measured against known fixes. See docs/how-to/quality.md.
# Nothing that is measured here has seen the advisory or the correction of the commit that it judges.
version: 1

include: [quality-measures.yaml]

params:
  known_fixes: {type: path, doc: "A file with a `sha` column, and perhaps `cwe` and `cvss`. Unset: `fixes`."}

define:
  is_seen_by_ranker: uses_ranker and params.model == 'rules' and (commits.date <= ranker_seen.until) is true
  has_fair_flag: (rule_signals.is_security_fix if is_seen_by_ranker else triage.is_security_fix) is true
  has_fair_twin: >-
    (leads.has_rules_flag if is_seen_by_ranker else leads.has_flag) and changes.source_files and not is_routine
  fair_category: >-
    ([triage.category, judged.category] | select | reject('eq', 'other') | first) or 'other'
    if is_seen_by_ranker else labellers_category
  is_lost_at_diff: reached.twins and is_candidate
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

  ranker_roots:
    op: read
    path: ../rules/ranker-projects.jsonl
    key: root
    types: {root: string, repo: string, until: timestamp}

  ranker_root:
    op: lookup
    over: commits
    from: ranker_roots
    # A shallow clone or a range of commits lacks the root, and is known by its name.
    "on": "[commits.sha, commits.repo | lower]"
    match: "[ranker_roots.root, ranker_roots.repo | lower]"
    columns: {until: ranker_roots.until}

  ranker_seen:
    op: projects
    over: commits
    by: commits.project
    columns: {until: {max: ranker_root.until}}

  unseen:
    doc: The shipped ranker was trained on these commits, so `quality` counts only what the rules say of them.
    op: check
    over: known
    assert:
      new to the ranker: not is_seen_by_ranker
    max_failed: 1

  reached:
    doc: How far each commit gets by its own message and diff.
    op: select
    over: commits
    where:
      outside `since`, `until` or `paths`: is_in_period and is_in_paths
      corrected to no fix: corrected.is_fix is not false
    columns:
      is_known: known_listed.found or candidates.is_cited_fix is true
      triage: has_fair_flag
      regate: has_fair_flag and not is_denied
      twins: (not is_denied and (has_fair_flag or has_fair_twin)) | bool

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
      or (params.categories | selectattr('name', 'eq', fair_category) | first).cwe | first
    relative_to: known.cwes
    catalogue: "{{ params.cwe_catalogue }}"

  published_cvss: {op: cvss, over: known, where: {no vector: known.cvss}, vector: known.cvss}

  own_cvss:
    op: cvss
    over: published_cvss
    where:
      not of version 3: published_cvss.vector is startingwith('CVSS:3')
      not flagged: reached.twins
      not found to be a vulnerability: judged.is_vulnerability
    vector: model_vector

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
        value: "'diff' if is_lost_at_diff else 'regate' if is_denied else 'triage'"
        type: string
        doc: triage or regate, if it was not flagged; diff if it was, and its diff was not confirmed.
      reason:
        value: >-
          diff_failure if is_lost_at_diff
          else regate.reason or regate._reason if is_denied else triage._reason
        type: string
        doc: The re-gate's reason, or why a pass gave no answer.

  quality:
    doc: >
      How the labellers fare on this project's known fixes. Those are mostly the ones with an advisory,
      so silent fixes fare worse. docs/how-to/quality.md defines each measure.
    op: export
    over: measures
    formats: [parquet, jsonl]
    checks: [has_known, unseen, missed_fixes]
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
