version: 1
doc: >
  Flags a commit if the rules of triage.yaml do, or else the ranker. If it changes no source, both must. Where these
  rules only stand in for a hosted model, the ranker has no say.

inputs:
  by_rules: rule_signals.is_security_fix and not is_overruled
  by_ranker: ranker_score if params.model == 'rules' and is_ranked_high
  fired: rule_signals.signals
  category: rule_signals.category
  cwe: rule_signals.cwe
  confidence: rule_signals.confidence

answer:
  is_security_fix: by_rules or by_ranker is not none
  signals: fired + (['ranker'] if by_ranker and not by_rules else [])
  category: category or ('other' if by_ranker)
  cwe: cwe
  confidence: confidence if by_rules else [confidence, by_ranker or 0] | max | round(3)
