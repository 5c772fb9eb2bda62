# The pack's rules, up to three drafts by a model, and a rule mined from the fix, each put through the gates.
version: 1

defaults:
  model:
    system: ../prompts/draft.md
    schema: ../schema/draft.json
    rules: ../../cve/no-answer.yaml
    max_failed: 1
  git_gates: &gates
    repo: "{{ params.repo }}"
    functions: changed.functions
    packages: known_as.names
    max_noise: "{{ params.max_noise }}"
    free_hits: "{{ params.free_hits }}"
    project_rules: true
    max_failed: 1
  git_mine: *gates

define:
  # The rules' family is a guess, so the gates also get the others of which there is a sign.
  tried_families: >-
    [proposed.family] + (ranking.families | map(attribute='name') | list
    if classified._model == 'rules' and not declared.family else [])
  rules_of_invariant: pack.rules | selectattr('invariant', 'eq', proposed.invariant.id) | list
  other_rules_of_families: >-
    pack.rules | selectattr('family', 'in', tried_families)
    | rejectattr('invariant', 'eq', proposed.invariant.id) | list
  # The sort keeps the order among equals.
  ranked_results: >-
    ((pack_gates.results or []) + (gates_3.results or []) + (gates_2.results or []) + (gates_1.results or [])
    + (mined.results or [])) | sort(attribute='passed', reverse=true)
  mined_invariant: >-
    dict(mined.best.words, id=mined.best.id,
    applicability='library-author-analyzable' if mined.best.is_project_rule else 'consumer-analyzable')
  is_mined_rule_best: mined.best.is_qualified and (ranked_results | first).id == mined.best.id

nodes:
  pack_gates:
    op: git_gates
    over: proposed
    where:
      no function changed: changed.functions
      of no family: tried_families | select('in', pack.families) | list
    # Among equals, the rules of the fix's invariant come first.
    rules: rules_of_invariant + other_rules_of_families

  mined:
    op: git_mine
    over: fixes
    where:
      the delta is not clear: delta.status == 'clear'

  drafting:
    op: select
    over: fixes
    where:
      no model is set: params.model != 'rules'
      a rule of the pack qualified: not pack_gates.best.is_qualified
      no function was modified: changed.language
      it has no invariant: proposed.invariant
      no code pattern would show it: classified.applicability not in ['dependency-only', 'configuration']
    columns:
      # The start of each draft's prompt.
      task: |
        {{ 'Language: ' }}{{ changed.language }}

        Invariant: {{ proposed.invariant.statement }}
        Source: {{ proposed.invariant.source }}
        Sink: {{ proposed.invariant.sink }}
        Required guard: {{ proposed.invariant.guard }}
        Idea for the rule: {{ judged.rule_idea[:1000] }}

        Semantic delta:
        {{ delta.text[:4000] }}

        {{ (brief.versions | select | join('\n'))[:16000] }}
      # A model would pick negatives that its rule passes, so the pack adds its own.
      negatives: >-
        (rules_of_invariant | selectattr('language', 'eq', changed.language | replace('#', 'Sharp'))
        | first).fixtures.negatives or []

  draft_1:
    op: model
    over: drafting
    prompt: ../prompts/draft-1.j2

  gates_1:
    op: git_gates
    over: draft_1
    rules: >-
      {'origin': draft_1._model, 'record': draft_1._record, 'matcher': draft_1.rule, 'language': changed.language,
       'invariant': proposed.invariant.id, 'family': proposed.family, 'fixtures': {'vulnerable': draft_1.vulnerable,
       'repaired': draft_1.repaired, 'negatives': draft_1.negatives + drafting.negatives}}

  draft_2:
    op: model
    over: gates_1
    where:
      the last draft qualified: not gates_1.best.is_qualified
    prompt: ../prompts/draft-2.j2

  gates_2:
    op: git_gates
    over: draft_2
    rules: >-
      {'origin': draft_2._model, 'record': draft_2._record, 'matcher': draft_2.rule, 'language': changed.language,
       'invariant': proposed.invariant.id, 'family': proposed.family, 'fixtures': {'vulnerable': draft_2.vulnerable,
       'repaired': draft_2.repaired, 'negatives': draft_2.negatives + drafting.negatives}}

  draft_3:
    op: model
    over: gates_2
    where:
      the last draft qualified: not gates_2.best.is_qualified
    prompt: ../prompts/draft-3.j2

  gates_3:
    op: git_gates
    over: draft_3
    rules: >-
      {'origin': draft_3._model, 'record': draft_3._record, 'matcher': draft_3.rule, 'language': changed.language,
       'invariant': proposed.invariant.id, 'family': proposed.family, 'fixtures': {'vulnerable': draft_3.vulnerable,
       'repaired': draft_3.repaired, 'negatives': draft_3.negatives + drafting.negatives}}

  chosen:
    doc: A rule of the pack that qualifies settles the family and the invariant, and a mined one the invariant.
    op: select
    over: fixes
    columns:
      results: ranked_results
      predicate: ranked_results | first
      family: pack_gates.best.family if pack_gates.best.is_qualified else proposed.family
      invariant: >-
        pack.invariants[pack_gates.best.invariant] if pack_gates.best.is_qualified
        else mined_invariant if is_mined_rule_best else proposed.invariant
