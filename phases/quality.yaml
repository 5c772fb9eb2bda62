# The target `quality`: the labels, measured against known fixes. See docs/quality.md.
# Nothing that is measured here has seen an advisory or a correction.
version: 1

params:
  known_fixes: {type: path, doc: "A file with a `sha` column, and perhaps `cwe` and `cvss`. Unset: `fixes`."}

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
      cwes: ((cited.cwes or []) + known_listed.cwes) | join(' ') | regex_findall('\d+')
      cvss: cited.cvss or known_listed.cvss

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
    model: "{{ params.model }}"
    fallback: "{{ params.fallback_model }}"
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

  tally:
    op: collect
    over: reached
    columns:
      commits: count
      triage: {count: reached.triage}
      regate: {count: reached.regate}
      twins: {count: reached.twins}
      judged: {count: reached.twins and judged.is_security_fix is not none}
      diff: {count: reached.twins and judged.is_security_fix}
      denied: {count: reached.twins and judged.is_security_fix is false}

  known_tally:
    op: collect
    over: known
    columns:
      fixes: count
      triage: {count: reached.triage}
      regate: {count: reached.regate}
      twins: {count: reached.twins}
      diff: {count: reached.twins and judged.is_security_fix}
      judged: {count: reached.twins and judged.is_security_fix is not none}
      denied: {count: reached.twins and judged.is_security_fix is false}
      regate_seen: {count: regate.is_security_fix is not none}
      regate_kept: {count: regate.is_security_fix}
      diff_seen: {count: reached.twins and diff_judge._model}
      diff_kept: {count: reached.twins and diff_judge.is_security_fix}
      cross_seen: {count: reached.twins and cross_language._model}
      cross_kept: {count: reached.twins and cross_language.is_security_fix}
      with_cwe: {count: reached.twins and known_cwes.weaknesses}
      relations: {list: own_cwe.relation}
      scored: {count: own_cvss.score is not none}
      score_error: {mean: (own_cvss.score - published_cvss.score) | abs}
      score_bias: {mean: own_cvss.score - published_cvss.score}
      same_severity: {count: own_cvss.severity and own_cvss.severity == published_cvss.severity}
      other_metrics: {mean: "(own_cvss.vector | split('/'))[1:] | reject('in', published_cvss.vector | split('/')) | list | length"}

  has_known:
    doc: Recall needs known fixes. Give `advisories` that cite this project, or `known_fixes`.
    op: check
    over: known_tally
    assert:
      some fix is known: known_tally.fixes
    max_failed: 1

  triage_cost: {op: model_cost, over: triage}
  regate_cost: {op: model_cost, over: regate}
  diff_cost: {op: model_cost, over: diff_judge, where: reached.twins}
  cross_cost: {op: model_cost, over: cross_language, where: reached.twins}
  cvss_cost: {op: model_cost, over: cvss_metrics, where: reached.twins}
  own_cost: {op: model_cost, over: own_metrics}

  spent:
    op: select
    over: tally
    columns:
      usd: triage_cost.usd + regate_cost.usd + diff_cost.usd + cross_cost.usd + cvss_cost.usd

  measures:
    doc: Each is a measure, a pass, its labeller, a count, a total and, unless it is their quotient, a value.
    op: explode
    over: tally
    items: >-
      [['recall', 'triage', triage_cost.model, known_tally.triage, known_tally.fixes],
       ['recall', 'regate', regate_cost.model, known_tally.regate, known_tally.fixes],
       ['recall', 'twins', none, known_tally.twins, known_tally.fixes],
       ['recall', 'diff', diff_cost.model, known_tally.diff, known_tally.fixes],
       ['own_recall', 'regate', regate_cost.model, known_tally.regate_kept, known_tally.regate_seen],
       ['own_recall', 'diff_judge', diff_cost.model, known_tally.diff_kept, known_tally.diff_seen],
       ['own_recall', 'cross_language', cross_cost.model, known_tally.cross_kept, known_tally.cross_seen],
       ['share_flagged', 'triage', triage_cost.model, tally.triage, tally.commits],
       ['share_flagged', 'regate', regate_cost.model, tally.regate, tally.commits],
       ['share_flagged', 'twins', none, tally.twins, tally.commits],
       ['share_flagged', 'diff', diff_cost.model, tally.diff, tally.commits],
       ['disagreement', 'diff', diff_cost.model, tally.denied, tally.judged],
       ['disagreement_on_known', 'diff', diff_cost.model, known_tally.denied, known_tally.judged],
       ['cwe_named', 'diff', diff_cost.model, known_tally.relations | length, known_tally.with_cwe],
       ['cwe_exact', 'diff', diff_cost.model, known_tally.relations | select('eq', 'exact') | list | length, known_tally.relations | length],
       ['cwe_more_specific', 'diff', diff_cost.model, known_tally.relations | select('eq', 'more_specific') | list | length, known_tally.relations | length],
       ['cwe_more_general', 'diff', diff_cost.model, known_tally.relations | select('eq', 'more_general') | list | length, known_tally.relations | length],
       ['cwe_sibling', 'diff', diff_cost.model, known_tally.relations | select('eq', 'sibling') | list | length, known_tally.relations | length],
       ['cwe_conflict', 'diff', diff_cost.model, known_tally.relations | select('eq', 'conflict') | list | length, known_tally.relations | length],
       ['cvss_same_severity', 'cvss', own_cost.model or params.model, known_tally.same_severity, known_tally.scored],
       ['cvss_score_distance', 'cvss', own_cost.model or params.model, none, known_tally.scored, known_tally.score_error],
       ['cvss_score_bias', 'cvss', own_cost.model or params.model, none, known_tally.scored, known_tally.score_bias],
       ['cvss_metric_distance', 'cvss', own_cost.model or params.model, none, known_tally.scored, known_tally.other_metrics],
       ['usd', 'triage', triage_cost.model, none, none, triage_cost.usd],
       ['usd', 'regate', regate_cost.model, none, none, regate_cost.usd],
       ['usd', 'diff_judge', diff_cost.model, none, none, diff_cost.usd],
       ['usd', 'cross_language', cross_cost.model, none, none, cross_cost.usd],
       ['usd', 'cvss', cvss_cost.model, none, none, cvss_cost.usd],
       ['usd_per_known_fix_found', 'all', none, none, known_tally.twins, spent.usd / known_tally.twins if known_tally.twins],
       ['usd_per_flagged_commit', 'all', none, none, tally.twins, spent.usd / tally.twins if tally.twins]]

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
      cve: {value: "((cited.cves or []) + known_listed.cves) | unique | sort", type: list<string>, doc: What it is known to fix.}
      missed_by:
        value: "'diff' if reached.twins else 'regate' if is_denied else 'triage'"
        type: string
        doc: triage or regate, if it was not flagged; diff if it was, and its diff was not confirmed.
      reason:
        value: (diff_judge._reason if reached.twins else regate.reason or regate._reason if is_denied else triage._reason)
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
      count: {value: "measures.item[3]", type: int, doc: "For a share, how many."}
      total: {value: "measures.item[4]", type: int, doc: Out of how many.}
      value:
        value: (measures.item[3] / measures.item[4] if measures.item[3] is not none and measures.item[4] else measures.item[5]) | float | round(6)
        type: float
        doc: The share, the mean or the dollars; null where nothing could be measured, or a price is lacking.
      low: {value: "wilson(measures.item[3], measures.item[4])[0] | round(6)", type: float, doc: The low end of a share's 95% Wilson interval.}
      high: {value: "wilson(measures.item[3], measures.item[4])[1] | round(6)", type: float, doc: Its high end.}
