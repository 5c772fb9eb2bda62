# The negatives: commits that are neither flagged nor related to a flagged one.
version: 1

params:
  negatives_per_fix: {type: float, default: 1, doc: How many negatives to draw for each flagged commit.}
  same_change: {type: list, doc: "Commits to put in one group, each set written SHA+SHA, by 7 characters or more."}

define:
  is_drawn: drawn._status == 'ok'
  # A commit that was nearly flagged may well be a fix.
  is_doubtful: >-
    rule_signals.confidence >= 0.8 * rules_threshold / (rules_threshold + 3)
    or uses_ranker and ranker_score >= params.min_score / 2
  is_exempt: corrected.found or is_candidate
  months: (commits.date[:4] | int) * 12 + (commits.date[5:7] | int) - 1

nodes:
  kin:
    op: group
    over: commits
    where:
      large merge: not commits.is_large_merge
    links:
      twin: twins.group
      lead: leads.group if leads.confidence is not none
      merge: "[commits.sha] + commits.brings"
      declared: >-
        params.same_change | select('matching', '(?i)(^|[+ ])' ~ commits.sha[:7]) | list
        if commits.sha[:7] in params.same_change | join(' ') | lower
      cve: (commits.cve if commits.cve | length == 1 else []) + (cited.flaws if cited.flaws | length == 1 else [])
    columns:
      has_flagged: {any: triage.is_security_fix or is_candidate}
      has_overruled: {any: is_overruled}
      has_link_candidate: {any: cited.is_link_candidate}

  drawn:
    op: sample
    over: commits
    where:
      outside `since`, `until` or `paths`: is_in_period and is_in_paths
      flagged by triage, or kin of such a commit: is_exempt or not (triage.is_security_fix or kin.has_flagged)
      may be an advisory's fix: is_exempt or not kin.has_link_candidate
      not triaged: is_exempt or triage._status == 'ok' or is_skipped
      nearly flagged: is_exempt or not (is_doubtful or kin.has_overruled)
      large merge: not commits.is_large_merge
    match: is_candidate
    ratio: "{{ params.negatives_per_fix }}"
    always: corrected.is_fix is false
    per: commits.project ~ ' ' ~ (commits.date < params.split_date if not projects.side)
    # Each adds its difference to the distance between two commits. Unequal texts differ by 1.
    near:
      quarter: months // 3 * 4
      language: changes.language if changes.source_files
      source files: (0.1 + changes.source_files) | log / 2
      files: (1 + changes.files) | log / 2
      has tests: 0.5 if changes.test_files else 0
      by a bot: 1 if commits.is_bot else 0
      is a merge: 0.5 if commits.is_merge else 0
    inherit: kin.group
