# The negatives: commits that are neither flagged nor related to a flagged one.
version: 1

params:
  negatives_per_fix: {type: float, default: 1, doc: How many negatives to draw for each flagged commit.}
  same_change: {type: list, doc: "Commits to put in one group, each set written SHA+SHA, by 7 characters or more."}

define:
  is_drawn: drawn._status == 'ok'
  quarter: commits.date[:4] ~ '-Q' ~ (commits.date[5:7] | int + 2) // 3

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
      has_link_candidate: {any: cited.is_link_candidate}

  drawn:
    op: sample
    over: commits
    where:
      outside `since`, `until` or `paths`: is_in_period and is_in_paths
      flagged, or kin of a flagged commit: >-
        corrected.found or is_candidate or not (triage.is_security_fix or kin.has_flagged)
      may be an advisory's fix: corrected.found or is_candidate or not kin.has_link_candidate
      not triaged: corrected.found or is_candidate or triage._status == 'ok'
      large merge: not commits.is_large_merge
    match: is_candidate
    ratio: "{{ params.negatives_per_fix }}"
    always: corrected.is_fix is false
    # Else a model could tell negatives by their being documentation.
    prefer: changes.source_files
    per: commits.project ~ ' ' ~ quarter
