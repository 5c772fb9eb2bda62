version: 1
doc: >
  Flags a commit if the rules of triage.yaml do, or else the ranker. Where these rules only stand in for a hosted
  model, the ranker's less certain flags are left out.

inputs:
  by_rules: rule_signals.is_security_fix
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
