# A fix's family, applicability and invariant. cases/classify.yaml tests this file.
version: 1

define:
  fix_message: ([commits.subject, commits.body[:4000]] + (fix_advisories.titles or [])) | join('\n')
  # The delta and the history pipeline's label are hints; either needs another sign.
  family_score: >-
    (100 if declared.family == suspected.family.name else 0)
    + (3 if signs.has_cited_cwe else 1 if signs.has_labelled_cwe else 0)
    + (2 if signs.has_message else 0) + (1 if signs.invariants else 0)
  leading_families: ranking.families | selectattr('score', 'eq', ranking.top) | list

  answered_family: >-
    declared.family
    or (classified.family if classified.family in pack.families or classified.family == 'none' else 'unknown')
  known_invariant: pack.invariants[classified.invariant or '']

  # A model may write an invariant of its own, in four texts.
  own_texts: "[classified.source, classified.sink, classified.guard, classified.statement]"
  own_invariant: >-
    {'id': 'model-' ~ (own_texts | sha256)[:12], 'source': classified.source[:300], 'sink': classified.sink[:300],
     'guard': classified.guard[:300], 'statement': classified.statement[:600]}
    if classified.source and classified.sink and classified.guard and classified.statement
  own_words: >-
    ' ' ~ own_texts | select | join(' ') | lower | regex_replace('[\W_]+', ' ') ~ ' '
  names_the_project: known_as.names | map('regex_replace', '^|[\W_]+|$', ' ') | select('in', own_words) | list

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
      has_message: suspected.family.message is not none and fix_message is matching('(?i)' ~ suspected.family.message)
      invariants: >-
        {% for id, it in pack.invariants | dictsort
        if it.family == suspected.family.name and it.delta and delta.text is matching('(?im)' ~ it.delta)
        %}{{ id }} {% endfor %}

  ranking:
    op: collect
    over: signs
    into: fixes
    columns:
      top: {max: family_score}
      families:
        list: >-
          {'name': suspected.family.name, 'score': family_score, 'invariants': signs.invariants | split}
          if family_score

  guess:
    op: select
    over: fixes
    columns:
      family: (leading_families | first) if ranking.top >= 2 and leading_families | length == 1
      is_another_kind: >-
        not ranking.top and (cited.cwes or labels.category not in [none, 'other'] and not is_category_guessed)

  brief:
    doc: What a model is shown of a fix.
    op: collect
    over: function_deltas
    into: fixes
    columns:
      versions:
        list: >-
          {% if function_deltas.lines %}### {{ fix_functions.path }}: {{ fix_functions.name
          }}{{ '\nBefore:\n' }}{{ fix_functions.before[:4000]
          }}{{ '\nAfter:\n' }}{{ fix_functions.after[:4000] }}{% endif %}

  classified:
    op: model
    over: fixes
    system: ../prompts/classify.md
    prompt: ../prompts/classify.j2
    schema: ../schema/classify.json
    rules: ../classify-rules.yaml
    batch: 10
    max_failed: "{{ params.max_unanswered }}"

  proposed:
    doc: The labeller's answer, less what no family's file defines and what names the project.
    op: select
    over: fixes
    columns:
      family: answered_family
      invariant: >-
        known_invariant if known_invariant.family == answered_family
        else own_invariant if not names_the_project
