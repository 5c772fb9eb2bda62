# The pack's rules, then up to three drafts by a model, each put through the gates.
version: 1

nodes:
  tried:
    op: select
    over: fixes
    columns:
      # The rules' family is a guess, so the gates also get the others of which there is a sign.
      families: >-
        [answered.family] + (ranking.families | map(attribute='name') | list
        if classified._model == 'rules' and not declared.family else [])

  pack_gates:
    op: git_gates
    over: tried
    where:
      no function changed: changed.functions
      of no family: tried.families | select('in', pack.families) | list
    repo: "{{ params.repo }}"
    functions: changed.functions
    # Among equals, the rules of the fix's invariant come first.
    rules: >-
      pack.rules | selectattr('invariant', 'eq', proposed.invariant.id) | list
      + pack.rules | selectattr('family', 'in', tried.families) | rejectattr('invariant', 'eq', proposed.invariant.id) | list
    packages: known_as.names
    max_failed: 1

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
      task: |
        {{ 'Language: ' }}{{ changed.language }}

        Invariant: {{ proposed.invariant.statement }}
        Source: {{ proposed.invariant.source }}
        Sink: {{ proposed.invariant.sink }}
        Required guard: {{ proposed.invariant.guard }}
        Idea for the rule: {{ judged.rule_idea[:1000] }}

        Semantic delta:
        {{ doubts.text[:4000] }}

        {{ (brief.versions | select | join('\n'))[:16000] }}
      # A model would pick negatives that its rule passes, so the pack adds its own.
      negatives: >-
        (pack.rules | selectattr('invariant', 'eq', proposed.invariant.id)
        | selectattr('language', 'eq', changed.language | replace('#', 'Sharp')) | first).fixtures.negatives or []

  draft_1:
    op: model
    over: drafting
    model: "{{ params.model }}"
    fallback: "{{ params.fallback_model }}"
    system: ../prompts/draft.md
    prompt: ../prompts/draft-1.j2
    schema: ../schema/draft.json
    rules: ../../cve/no-answer.yaml
    max_failed: 1

  gates_1:
    op: git_gates
    over: draft_1
    repo: "{{ params.repo }}"
    functions: changed.functions
    rules: >-
      {'origin': draft_1._model, 'record': draft_1._record, 'invariant': proposed.invariant.id, 'family': answered.family,
       'language': changed.language, 'matcher': draft_1.rule, 'fixtures': {'vulnerable': draft_1.vulnerable,
       'repaired': draft_1.repaired, 'negatives': draft_1.negatives + drafting.negatives}}
    packages: known_as.names
    max_failed: 1

  draft_2:
    op: model
    over: gates_1
    where:
      the last draft qualified: not gates_1.best.is_qualified
    model: "{{ params.model }}"
    fallback: "{{ params.fallback_model }}"
    system: ../prompts/draft.md
    prompt: ../prompts/draft-2.j2
    schema: ../schema/draft.json
    rules: ../../cve/no-answer.yaml
    max_failed: 1

  gates_2:
    op: git_gates
    over: draft_2
    repo: "{{ params.repo }}"
    functions: changed.functions
    rules: >-
      {'origin': draft_2._model, 'record': draft_2._record, 'invariant': proposed.invariant.id, 'family': answered.family,
       'language': changed.language, 'matcher': draft_2.rule, 'fixtures': {'vulnerable': draft_2.vulnerable,
       'repaired': draft_2.repaired, 'negatives': draft_2.negatives + drafting.negatives}}
    packages: known_as.names
    max_failed: 1

  draft_3:
    op: model
    over: gates_2
    where:
      the last draft qualified: not gates_2.best.is_qualified
    model: "{{ params.model }}"
    fallback: "{{ params.fallback_model }}"
    system: ../prompts/draft.md
    prompt: ../prompts/draft-3.j2
    schema: ../schema/draft.json
    rules: ../../cve/no-answer.yaml
    max_failed: 1

  gates_3:
    op: git_gates
    over: draft_3
    repo: "{{ params.repo }}"
    functions: changed.functions
    rules: >-
      {'origin': draft_3._model, 'record': draft_3._record, 'invariant': proposed.invariant.id, 'family': answered.family,
       'language': changed.language, 'matcher': draft_3.rule, 'fixtures': {'vulnerable': draft_3.vulnerable,
       'repaired': draft_3.repaired, 'negatives': draft_3.negatives + drafting.negatives}}
    packages: known_as.names
    max_failed: 1

  predicates:
    op: select
    over: fixes
    columns:
      # The sort keeps the order among equals.
      results: >-
        ((pack_gates.results or []) + (gates_3.results or []) + (gates_2.results or []) + (gates_1.results or []))
        | sort(attribute='passed', reverse=true)

  chosen:
    doc: A rule of the pack that qualifies settles the family and the invariant.
    op: select
    over: predicates
    columns:
      predicate: predicates.results | first
      family: pack_gates.best.family if pack_gates.best.is_qualified else answered.family
      invariant: pack.invariants[pack_gates.best.invariant] if pack_gates.best.is_qualified else proposed.invariant
