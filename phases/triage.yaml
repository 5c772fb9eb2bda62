# Which commits are candidates. cases/triage.yaml tests this file.
version: 1

include: [scoring.yaml]

params:
  min_triage_score: {type: share, default: 0.0045, doc: "The ranker's score from which a hosted model is asked."}
  generic_words: {type: data, default: ../rules/generic-words.yaml, doc: Words that do not tell two subjects apart.}

define:
  is_routine: commits.subject is matching(patterns.routine)
  # Only a clear yes from the re-gate gets a routine subject through.
  is_denied: regate._status != 'filtered' and regate.is_security_fix is not true
  is_skipped: >-
    params.model != 'rules' and uses_ranker and not rule_signals.is_security_fix
    and ranker_score < params.min_triage_score
  flag_confidence: coalesce(triage.confidence, 0.5 if triage.is_security_fix else 0)
  is_flagged: triage.is_security_fix is true and not is_denied
  # A backport of a fix is a fix, however little its own message says.
  is_flagged_by_twin: leads.confidence is not none and changes.source_files and not is_routine
  is_candidate: candidates._status == 'ok'
  # An issue's number is tied to this year and the next, so only commits within a year or two are joined.
  year: commits.date[:4] | int
  issues_this_year: subjects.issues | map('regex_replace', '$', ' ' ~ year ~ commits.project | sha256) | list
  issues_next_year: subjects.issues | map('regex_replace', '$', ' ' ~ (year + 1) ~ commits.project | sha256) | list

nodes:
  triage:
    op: model
    over: rule_signals
    where:
      skipped by the ranker: not is_skipped
    system: ../prompts/triage.md
    prompt: ../prompts/message.j2
    schema: ../schema/triage.json
    rules: ../rules/verdict.yaml
    brief: true
    batch: 80

  regate:
    op: model
    over: triage
    where:
      not flagged: triage.is_security_fix
      subject is not routine: is_routine
    system: ../prompts/regate.md
    prompt: ../prompts/message.j2
    schema: ../schema/regate.json
    rules: ../rules/regate.yaml
    batch: 60

  subjects:
    op: git_subject
    over: commits
    subject: commits.subject
    filler: "{{ params.generic_words.filler }}"
    vague: "{{ params.generic_words.flaws }}"

  twins:
    op: git_backports
    over: commits
    where:
      large merge: not commits.is_large_merge
    subject: subjects.hash ~ commits.project if subjects.is_telling
    copied_from: commits.copied_from
    # A subject that more than 20 commits share is a habit, not one change.
    max_rows: 20

  leads:
    doc: Passes a flag on to twins, to other commits for the same issue, and to the fix within a merge.
    op: group
    over: twins
    where:
      a revert: commits.subject is not matching(patterns.revert)
    links:
      twin: twins.group
      issue: {value: issues_this_year + issues_next_year if subjects.issues and not commits.is_merge, max_rows: 10}
      merged: >-
        [commits.sha] + (commits.brings if is_flagged and
        (commits.brings | length == 1 or commits.subject is matching(patterns.private_fix)) else [])
    columns:
      confidence:
        max: >-
          none if corrected.is_fix is false else 1.0 if (is_cited or corrected.is_fix) and changes.source_files
          else cited.link_confidence if is_inferred and changes.source_files
          else flag_confidence if is_flagged
      flagged:
        first: commits.sha if (is_flagged or has_advisory or corrected.is_fix) and corrected.is_fix is not false
      has_flag: {any: is_flagged and corrected.is_fix is not false}
      has_rules_flag: {any: rule_signals.is_security_fix and not is_denied and corrected.is_fix is not false}
      # Lists are ordered by their first item, so the greatest is the surest.
      category: {max: "[flag_confidence, triage.category] if is_flagged and triage.category not in ['other', none]"}

  candidates:
    op: select
    over: commits
    where:
      outside `since` and `until`: is_in_period
      outside `paths`: is_in_paths
      corrected to no fix: corrected.is_fix is not false
      not flagged by triage: corrected.is_fix or has_advisory or triage.is_security_fix or is_flagged_by_twin
      denied by the re-gate: corrected.is_fix or has_advisory or not is_denied
    columns:
      by_twin: not (is_flagged or has_advisory or corrected.is_fix)
      # The end of a range is often the release's commit, which may change a source file's version.
      is_cited_fix: is_cited and changes.source_files > 0 and (cited.is_linked or not is_routine)
