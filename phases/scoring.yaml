# The scores that triage uses. See docs/reference/ranker.md.
version: 1

params:
  min_score: {type: share, default: 0.3, doc: "The ranker's score from which a commit is flagged."}
  threshold: {type: float, doc: "If set, the rules alone decide, and flag a message from this score. They need 3."}
  refine: {default: false, doc: Adjusts the ranker to your corrections and the cited fixes.}
  mask_ids: {default: false, doc: "Hides advisories' ids from the ranker, to measure it without them."}

define:
  uses_ranker: params.threshold is none
  rules_threshold: coalesce(params.threshold, 3)
  # A diff seldom moves a score by more than a factor of two, and reading it is the dearest step.
  is_undecided: >-
    changes.source_files and not rule_signals.is_security_fix
    and message_scores.score >= params.min_score / 2 and message_scores.score <= params.min_score * 2
  ranker_score: first_of(diff_scores, message_scores).score
  ranker_reasons: first_of(diff_scores, message_scores).reasons
  is_ranked_high: uses_ranker and changes.source_files and ranker_score >= params.min_score
  # Without source, a flagged commit is mostly a dependency's update, but may mend a template or a setting.
  is_overruled: >-
    params.model == 'rules' and uses_ranker and rule_signals.is_security_fix and changes.source_files == 0
    and commits.subject is not matching(patterns.routine) and ranker_score < params.min_score
  # With `refine`, no commit is scored by a model that saw its label, or that of the same change.
  fold_group: (commits.brings | first) or twins.group or commits.sha
  # A merge repeats the changes that it brings, which may be in other folds.
  refining_label: >-
    none if commits.is_merge else corrected.is_fix if corrected.found else true if is_cited and changes.source_files

defaults:
  fit:
    train: "{{ params.refine }}"
    folds: 5
    group: fold_group
    penalty: 3
    # A quarter of the other commits hold their scores, or a few fixes would raise them all.
    weight: 1 if refining_label is not none else 8 if commits.sha < '4' else 0

phases:
  score_commits:
    doc: Score each commit by its message and paths, and the doubtful ones by their diffs too.
    file: ranker.yaml
    with:
      rows: commits
      condition:
        outside `since` and `until`: is_in_period
        outside `paths`: is_in_paths
      is_masked: params.mask_ids
      needs_diff: is_undecided
      label: refining_label
      message_weights: ../rules/ranker-message.jsonl
      diff_weights: ../rules/ranker-diff.jsonl
