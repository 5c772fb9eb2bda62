# The rows of `quality`, and the counts and costs behind them. docs/how-to/quality.md defines each measure.
version: 1

define:
  # A share is [measure, pass, labeller, count, total].
  recall_by_message: >-
    [['recall', 'triage', triage_cost.model, known_tally.triage, known_tally.fixes],
     ['recall', 'regate', regate_cost.model, known_tally.regate, known_tally.fixes],
     ['recall', 'twins', none, known_tally.twins, known_tally.fixes]]
  recall_by_diff: >-
    [['recall', 'diff', diff_cost.model, known_tally.diff, known_tally.fixes]]
  recall_of_each_pass: >-
    [['own_recall', 'regate', regate_cost.model, known_tally.regate_kept, known_tally.regate_seen],
     ['own_recall', 'diff_judge', diff_cost.model, known_tally.diff_kept, known_tally.diff_seen],
     ['own_recall', 'cross_language', cross_cost.model, known_tally.cross_kept, known_tally.cross_seen]]
  recall_measures: recall_by_message + recall_by_diff + recall_of_each_pass

  share_flagged_by_message: >-
    [['share_flagged', 'triage', triage_cost.model, tally.triage, tally.commits],
     ['share_flagged', 'regate', regate_cost.model, tally.regate, tally.commits],
     ['share_flagged', 'twins', none, tally.twins, tally.commits]]
  share_flagged_by_diff: >-
    [['share_flagged', 'diff', diff_cost.model, tally.diff, tally.commits]]
  share_denied_by_diff: >-
    [['disagreement', 'diff', diff_cost.model, tally.denied, tally.judged],
     ['disagreement_on_known', 'diff', diff_cost.model, known_tally.denied, known_tally.judged]]
  flagging_measures: share_flagged_by_message + share_flagged_by_diff + share_denied_by_diff

  share_of_cwes_named: >-
    [['cwe_named', 'diff', diff_cost.model, known_tally.cwe_named, known_tally.with_cwe]]
  share_of_cwes_agreeing: >-
    [['cwe_exact', 'diff', diff_cost.model, known_tally.cwe_exact, known_tally.cwe_named],
     ['cwe_more_specific', 'diff', diff_cost.model, known_tally.cwe_more_specific, known_tally.cwe_named],
     ['cwe_more_general', 'diff', diff_cost.model, known_tally.cwe_more_general, known_tally.cwe_named]]
  share_of_cwes_differing: >-
    [['cwe_sibling', 'diff', diff_cost.model, known_tally.cwe_sibling, known_tally.cwe_named],
     ['cwe_conflict', 'diff', diff_cost.model, known_tally.cwe_conflict, known_tally.cwe_named]]
  cwe_measures: share_of_cwes_named + share_of_cwes_agreeing + share_of_cwes_differing

  own_cvss_labeller: diff_cost.model or params.model
  share_of_same_severity: >-
    [['cvss_same_severity', 'cvss', own_cvss_labeller, known_tally.same_severity, known_tally.scored]]
  # A mean or a cost has no count, and gives its value last: [measure, pass, labeller, none, total, value].
  cvss_distances: >-
    [['cvss_score_distance', 'cvss', own_cvss_labeller, none, known_tally.scored, known_tally.score_error],
     ['cvss_score_bias', 'cvss', own_cvss_labeller, none, known_tally.scored, known_tally.score_bias],
     ['cvss_metric_distance', 'cvss', own_cvss_labeller, none, known_tally.scored, known_tally.other_metrics]]
  cvss_measures: share_of_same_severity + cvss_distances

  usd_for_messages: >-
    [['usd', 'triage', triage_cost.model, none, none, triage_cost.usd],
     ['usd', 'regate', regate_cost.model, none, none, regate_cost.usd]]
  usd_for_diffs: >-
    [['usd', 'diff_judge', diff_cost.model, none, none, diff_cost.usd],
     ['usd', 'cross_language', cross_cost.model, none, none, cross_cost.usd]]
  total_usd: triage_cost.usd + regate_cost.usd + diff_cost.usd + cross_cost.usd
  usd_per_known_fix: total_usd / known_tally.twins if known_tally.twins
  usd_per_flag: total_usd / tally.twins if tally.twins
  usd_per_row: >-
    [['usd_per_known_fix_found', 'all', none, none, known_tally.twins, usd_per_known_fix],
     ['usd_per_flagged_commit', 'all', none, none, tally.twins, usd_per_flag]]
  cost_measures: usd_for_messages + usd_for_diffs + usd_per_row

nodes:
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
      cwe_named: {count: own_cwe.relation is not none}
      cwe_exact: {count: own_cwe.relation == 'exact'}
      cwe_more_specific: {count: own_cwe.relation == 'more_specific'}
      cwe_more_general: {count: own_cwe.relation == 'more_general'}
      cwe_sibling: {count: own_cwe.relation == 'sibling'}
      cwe_conflict: {count: own_cwe.relation == 'conflict'}
      scored: {count: own_cvss.score is not none}
      score_error: {mean: (own_cvss.score - published_cvss.score) | abs}
      score_bias: {mean: own_cvss.score - published_cvss.score}
      same_severity: {count: own_cvss.severity and own_cvss.severity == published_cvss.severity}
      other_metrics:
        mean: (own_cvss.vector | split('/'))[1:] | reject('in', published_cvss.vector | split('/')) | list | length

  triage_cost: {op: model_cost, over: triage}
  regate_cost: {op: model_cost, over: regate}
  diff_cost: {op: model_cost, over: diff_judge, where: reached.twins}
  cross_cost: {op: model_cost, over: cross_language, where: reached.twins}

  measures:
    doc: Each is a measure, a pass, its labeller, a count, a total and, unless it is their quotient, a value.
    op: explode
    over: tally
    items: recall_measures + flagging_measures + cwe_measures + cvss_measures + cost_measures
