# A fix's family, applicability and invariant.
version: 1

nodes:
  pack:
    op: families
    path: [../families, "{{ params.families }}"]

  sound_plans:
    doc: The file of witnesses must fit the repository and the families.
    op: check
    over: plans
    assert:
      the family is known: not plans.family or plans.family in pack.families
      # The default file is the sample's, and is ignored elsewhere.
      the file's `repo` is this repository's name: own_plans._status == 'ok' or plans.repo == 'made-up-history'
    unique:
      one entry for each fix: planned_commits.sha

  suspected:
    op: explode
    over: fixes
    items: pack.families | dictsort | map('last') | list
    as: family
    key: name

  signs:
    op: select
    over: suspected
    columns:
      has_cited_cwe: ((cited.cwes or []) + [corrected.cwe]) | select('in', suspected.family.cwes) | list | length > 0
      has_labelled_cwe: labels.cwe in suspected.family.cwes
      has_message: >-
        suspected.family.message is not none and
        ([commits.subject, commits.body[:4000]] + (fix_advisories.titles or [])) | join('\n') is matching('(?i)' ~ suspected.family.message)
      invariants: >-
        {% for id, it in pack.invariants | dictsort
        if it.family == suspected.family.name and it.delta and doubts.text is matching('(?im)' ~ it.delta) %}{{ id }} {% endfor %}

  scores:
    op: select
    over: signs
    columns:
      # The delta and the history pipeline's label are hints; either needs another sign.
      score: >-
        (100 if declared.family == suspected.family.name else 0)
        + (3 if signs.has_cited_cwe else 1 if signs.has_labelled_cwe else 0)
        + (2 if signs.has_message else 0) + (1 if signs.invariants else 0)

  ranking:
    op: collect
    over: scores
    into: fixes
    columns:
      top: {max: scores.score}
      families: {list: "{'name': suspected.family.name, 'score': scores.score, 'invariants': signs.invariants | split} if scores.score"}

  guess:
    op: select
    over: fixes
    columns:
      family: >-
        (ranking.families | selectattr('score', 'eq', ranking.top) | first)
        if ranking.top >= 2 and ranking.families | selectattr('score', 'eq', ranking.top) | list | length == 1
      is_another_kind: not ranking.top and (cited.cwes or labels.category not in [none, 'other'])

  brief:
    doc: What a model is shown of a fix.
    op: collect
    over: function_deltas
    into: fixes
    columns:
      versions:
        list: >-
          {% if function_deltas.lines %}### {{ fix_functions.path }}: {{ fix_functions.name }}{{ '\n' }}Before:{{ '\n' }}{{
          fix_functions.before[:4000] }}{{ '\n' }}After:{{ '\n' }}{{ fix_functions.after[:4000] }}{% endif %}

  classified:
    op: model
    over: fixes
    model: "{{ params.model }}"
    fallback: "{{ params.fallback_model }}"
    system: ../prompts/classify.md
    prompt: ../prompts/classify.j2
    schema: ../schema/classify.json
    rules: ../classify-rules.yaml
    batch: 10
    max_failed: "{{ params.max_unanswered }}"

  answered:
    doc: The labeller's answer, less what no family's file defines and what names the project.
    op: select
    over: fixes
    columns:
      family: >-
        declared.family or (classified.family if classified.family in pack.families or classified.family == 'none' else 'unknown')
      known_invariant: pack.invariants[classified.invariant or '']
      own_invariant: >-
        {'id': 'model-' ~ ([classified.source, classified.sink, classified.guard, classified.statement] | sha256)[:12],
         'source': classified.source[:300], 'sink': classified.sink[:300], 'guard': classified.guard[:300], 'statement': classified.statement[:600]}
        if classified.source and classified.sink and classified.guard and classified.statement
      own_words: >-
        ' ' ~ [classified.source, classified.sink, classified.guard, classified.statement] | select | join(' ') | lower | regex_replace('[\W_]+', ' ') ~ ' '

  proposed:
    op: select
    over: answered
    columns:
      invariant: >-
        answered.known_invariant if answered.known_invariant.family == answered.family
        else answered.own_invariant if not known_as.names | map('regex_replace', '^|[\W_]+|$', ' ') | select('in', answered.own_words) | list
