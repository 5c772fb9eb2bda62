# The target `scores`: the learned ranker's score for every commit. See docs/reference/ranker.md.
version: 1

nodes:
  scores:
    doc: >
      How much each commit looks like a fix, by a linear model that learned from cited fixes and model-labelled commits.
      Nobody checked a row.
    op: export
    over: message_scores
    file: commit-scores
    columns:
      sha: {value: commits.sha, role: key}
      score: {value: ranker_score, type: float, doc: "From 0 to 1. It ranks commits, and is not a probability."}
      reasons:
        value: ranker_reasons
        type: "list<struct<feature: string, weight: float>>"
        doc: The features that decided the score, for and against.
      is_flagged_by_rules: {value: rule_signals.is_security_fix, type: bool, doc: Whether the rules flag its message.}
      repo: commits.repo
      subject: commits.subject
