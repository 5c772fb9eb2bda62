# What the ranker sees of a fix when it gives the category. It needs ranker.yaml, and a node `patches`.
version: 1

args:
  rows: {doc: The node that has the fixes.}
  label: {default: null, doc: "To train, a known fix's category."}
  weights: {default: null, doc: "To score, the model's weights."}

define:
  message_words: "[ranked_subject, ranked_body, ranked_notes, path_words] | select | join(' ')"
  view_start: (patches.view or '')[:6000]

nodes:
  category_scores:
    op: fit
    over: rows
    features:
      subject: ranked_subject
      message: message_words
      added: view_start | regex_findall('(?m)^\+([^+].*)') | join(' ')
      anywhere: message_words ~ ' ' ~ view_start
      signal: rule_signals.signals
      rules_category: "[rule_signals.category]"
      language: "[changes.language]"
    label: "{{ args.label }}"
    weights: "{{ args.weights }}"
    penalty: 20
