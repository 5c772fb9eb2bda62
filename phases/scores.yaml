# The target `scores`: the learned ranker's score for every commit. See docs/ranker.md.
version: 1

params:
  mask_ids: {default: false, doc: "Hides advisories' ids from the ranker, to measure it without them."}
  min_diff_score:
    type: float
    default: 0.012
    doc: The score of its message and paths from which the ranker reads a commit's diff.
  min_category_score: {type: float, default: 0.1, doc: The score from which a commit is given a category.}

define:
  ranked: first_of(diff_scores, message_scores)

phases:
  rank:
    doc: Score each commit by its message and paths, and the likelier ones by their diffs too.
    file: ranker.yaml
    with:
      rows: commits
      is_masked: params.mask_ids
      needs_diff: message_scores.score >= params.min_diff_score
      needs_category: diff_scores.score >= params.min_category_score
      message_weights: ../rules/ranker-message.jsonl
      diff_weights: ../rules/ranker-diff.jsonl
      category_weights: ../rules/ranker-category.jsonl

nodes:
  scores:
    doc: How much each commit looks like the fixes that advisories cite, by a linear model. Nobody checked a row.
    op: export
    over: commits
    file: commit-scores
    columns:
      sha: {value: commits.sha, role: key}
      score: {value: ranked.score, type: float, doc: "From 0 to 1. It ranks commits, and is not a probability."}
      category: {value: category_scores.label, type: string, doc: "The likeliest kind of flaw, if it is a fix."}
      reasons:
        value: ranked.reasons
        type: "list<struct<feature: string, weight: float>>"
        doc: The features that decided the score, for and against.
      is_flagged_by_rules: {value: rule_signals.is_security_fix, type: bool, doc: Whether the rules flag its message.}
      repo: commits.repo
      subject: commits.subject
