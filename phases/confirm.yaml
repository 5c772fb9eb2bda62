# The passes over a candidate's diff. To add one, copy `diff_judge`. schema/label-columns.yaml lists the columns.
version: 1

params:
  strong_model: {default: "", doc: "The labeller of cross-language diffs. Unset: `model`."}
  language: {type: string, doc: "The project's primary language. Unset: that of most commits."}

define:
  primary_language: params.language or projects.language
  # The cross-language pass has the last word where it ran.
  judged: first_of(cross_language, diff_judge)

nodes:
  patches:
    op: git_patch
    over: commits
    where:
      neither flagged nor drawn as a negative: is_candidate or is_drawn
    repo: "{{ params.repo }}"
    view_chars: 24000
    max_failed: 1

  diff_judge:
    op: model
    over: candidates
    where:
      no diff: patches.view
    system: ../prompts/diff.md
    prompt: ../prompts/diff.j2
    schema: ../schema/diff.json
    rules: ../rules/diff.yaml
    batch: 25

  cross_language:
    op: model
    over: candidates
    where:
      no diff: patches.view
      in no other language: >-
        changes.language and primary_language and changes.language | lower != primary_language | lower
    model: "{{ params.strong_model or params.model }}"
    system: ../prompts/diff.md
    prompt: ../prompts/cross-language.j2
    schema: ../schema/diff.json
    rules: ../rules/diff.yaml
    batch: 18
