# The passes over a candidate's diff. To add one, copy `diff_judge`. schema/label-columns.yaml lists the columns.
version: 1

params:
  strong_model: {default: "", doc: "Who judges cross-language diffs in place of `model`."}
  language: {type: string, doc: "The project's primary language. Unset: that of most commits."}

define:
  # The owner is left out, so that naming it or using a fork asks nothing again.
  project_name: commits.repo[:200] | regex_replace('^.*/| \(\d+\)$', '') | lower
  primary_language: params.language or projects.language
  is_cross_language: changes.language and primary_language and changes.language | lower != primary_language | lower
  # A diff is sent once, to one of the two passes.
  judged: first_of(cross_language, diff_judge)
  diff_failure: cross_language._reason if is_cross_language else diff_judge._reason

nodes:
  patches:
    op: git_patch
    over: commits
    where:
      neither flagged nor drawn as a negative: is_candidate or is_drawn
    repo: "{{ params.repo }}"
    view_chars: 24000
    function_view: is_candidate and (params.model != 'rules' or params.strong_model not in ['', 'rules'])
    max_failed: 1

  diff_judge:
    op: model
    over: candidates
    where:
      no diff: patches.view
      in another language: not is_cross_language
    system: ../prompts/diff.md
    prompt: ../prompts/diff.j2
    schema: ../schema/diff.json
    rules: ../rules/diff.yaml
    brief: true
    batch: 25

  cross_language:
    op: model
    over: candidates
    where:
      no diff: patches.view
      in no other language: is_cross_language
    model: "{{ params.strong_model or params.model }}"
    system: ../prompts/diff.md
    prompt: ../prompts/cross-language.j2
    schema: ../schema/diff.json
    rules: ../rules/diff.yaml
    brief: true
    batch: 18
