# Whose word counts: the user's, then an advisory's, then a labeller's. cases/label.yaml tests this file.
version: 1

define:
  is_by_model: judged._model not in ['rules', none]
  # A commit that the ranker skipped has no answer of its own from triage.
  triage_labeller: triage._model or params.model
  is_diff_verified: judged.is_security_fix is true
  verified_how: >-
    'diff-pattern' if not is_by_model
    else 'diff-verified-cross-language' if cross_language._status == 'ok' else 'diff-verified'

  # An id that names no weakness in the catalogue is dropped, since models invent ids.
  cited_cwes: >-
    (cited.cwes or []) | map('regex_replace', patterns.cwe_id, 'CWE-$1')
    | select('in', catalogue.weaknesses) | unique | list
  cited_cwe: cited_cwes | first
  named_cwe: >-
    ((judged.cwe or '') ~ ' ' ~ (triage.cwe or '')) | regex_findall('(?i)CWE-0*(\d+)')
    | map('regex_replace', '^', 'CWE-') | select('in', catalogue.weaknesses) | first
  scored_cwes: >-
    (cvss_metrics.cwes or []) | map('regex_replace', patterns.cwe_id, 'CWE-$1')
    | select('in', catalogue.weaknesses) | unique | list
  vuln_class_cwes: labels.advisory_cwes[:3] or (scored_cwes if cvss_metrics.is_vulnerability)

  # A model knows more from the diff than from the message; rules know less.
  opinions: >-
    [judged.category, triage.category, leads.category[1]] if is_by_model
    else [triage.category, leads.category[1]]
  named_category: opinions | select | reject('eq', 'other') | first
  learnt_category: >-
    category_scores.label if uses_ranker and not is_by_model and category_scores.score >= 0.15
    and category_scores.label in params.categories | map(attribute='name') | list
  labellers_category: named_category or learnt_category or judged.category or 'other'
  # Of two categories that list a CWE, the later is the broader.
  category_by_cwe: >-
    params.categories | selectattr('cwe', 'containing', corrected.cwe or cited_cwe)
    | map(attribute='name') | list | last
  final_category: corrected.category or category_by_cwe or labellers_category
  is_category_guessed: learnt_category is not none and not unguessed_category
  # A guess is too often wrong to give a CWE.
  unguessed_category: >-
    corrected.category or category_by_cwe or named_category
    or (judged.category if learnt_category in [none, judged.category])
  cwes_of_category: (params.categories | selectattr('name', 'eq', unguessed_category) | first).cwe

  # Evidence at second hand counts for less.
  by_message: >-
    [flag_confidence, 0.9 * (leads.confidence or 0), 0.5 if is_cited else cited.link_confidence or 0] | max
  by_rules_diff: >-
    by_message + (1 - by_message) * judged.confidence / 4 if judged.is_security_fix else by_message * 0.75

  model_vector: "'CVSS:3.1/' ~ exploitability_metrics ~ '/S:' ~ judged.scope ~ '/' ~ impact_metrics"
  exploitability_metrics: >-
    'AV:' ~ judged.attack_vector ~ '/AC:' ~ judged.attack_complexity
    ~ '/PR:' ~ judged.privileges_required ~ '/UI:' ~ judged.user_interaction
  impact_metrics: "'C:' ~ judged.confidentiality ~ '/I:' ~ judged.integrity ~ '/A:' ~ judged.availability"

defaults:
  fit: {train: "{{ params.refine }}", folds: 5, group: fold_group}

nodes:
  labels:
    op: select
    over: candidates
    columns:
      category: final_category
      cwe:
        value: >-
          (cwes_of_category | first) if corrected.category and cited_cwe not in cwes_of_category
          else coalesce(corrected.cwe, cited_cwe, named_cwe, cwes_of_category | first)
        type: string
        doc: The weakness, as CWE-NUMBER.
      confidence: >-
        (1.0 if candidates.is_cited_fix or corrected.is_fix or cited.link_decided_by == 'user'
        else by_message if judged.confidence is none
        else judged.confidence if is_by_model else by_rules_diff) | round(3)
      labeller:
        value: >-
          'user' if corrected.is_fix else 'advisory' if is_cited else cited.link_decided_by if is_inferred
          else judged._model if is_diff_verified else triage_labeller
        type: string
        doc: >-
          Who gave the label. `rules` is the embedded labeller, `advisory` a citation and `user` a correction;
          any other name is a model's.
      provenance:
        value: >-
          'corrected' if corrected.is_fix else 'advisory-cited' if is_cited
          else 'advisory-inferred' if is_inferred else 'message-only' if not is_diff_verified
          else verified_how
        type: string
        doc: >
          corrected, by the user's file; advisory-cited; advisory-inferred, if it was found to be the fix of an
          advisory that cites none; message-only; diff-pattern, if rules saw something like a guard in the diff; or
          diff-verified or diff-verified-cross-language, if a model confirmed the diff.
      quality_tier:
        value: >-
          'gold' if corrected.is_fix or (candidates.is_cited_fix if is_cited else is_link_confirmed if is_inferred
          else is_diff_verified and is_by_model and judged.confidence >= 0.8) else 'weak'
        type: string
        doc: >
          gold if the user corrected it, an advisory cites the commit and it changes source, or a model confirmed
          the diff with a confidence of 0.8 or more. What rules alone say is weak. An inferred link is gold only if
          a model or the user confirmed it.
      category_labeller: >-
        'user' if corrected.category else ('user' if corrected.cwe else 'advisory') if category_by_cwe
        else judged._model if labellers_category == judged.category and is_by_model
        else 'rules' if is_category_guessed else triage_labeller
      advisory_cwes: cited_cwes
      labellers_cwe: named_cwe

  cvss_metrics:
    doc: The metrics that came with the verdict on the diff. A row without them is still published.
    op: select
    over: candidates
    where:
      no diff: patches.view
      the advisory has a score: not cited.cvss
      the diff was not judged: judged._model
      the diff is no fix: >-
        candidates.is_cited_fix or corrected.is_fix or is_link_confirmed or judged.is_security_fix is not false
    columns:
      summary: {value: judged.vuln_summary, type: string}
      is_vulnerability: {value: judged.is_vulnerability, type: bool}
      attack_vector: {value: judged.attack_vector, type: string}
      attack_complexity: {value: judged.attack_complexity, type: string}
      privileges_required: {value: judged.privileges_required, type: string}
      user_interaction: {value: judged.user_interaction, type: string}
      scope: {value: judged.scope, type: string}
      confidentiality: {value: judged.confidentiality, type: string}
      integrity: {value: judged.integrity, type: string}
      availability: {value: judged.availability, type: string}
      cwes: {value: judged.cwes, type: list<string>}
      _model: {value: judged._model, type: string}
      _prompt: {value: judged._prompt, type: string}
      _record: {value: judged._record, type: string}

  cvss:
    op: cvss
    over: candidates
    where:
      not found to be a vulnerability: cited.cvss or cvss_metrics.is_vulnerability
    vector: cited.cvss or model_vector

phases:
  guess_category:
    doc: Give each fix the category that the ranker finds likeliest.
    file: category.yaml
    with:
      rows: candidates
      label: corrected.category or category_by_cwe
      weights: ../rules/ranker-category.jsonl
