# Two passes with one prompt, neither of which sees the other. cases/label.yaml tests this file.
version: 1

include: [answers.yaml]

define:
  # What the passes and the judge are shown. Their two prompts must lay it out alike.
  advisory_words: (cves.summary or '')[:500] ~ '\n\n' ~ (cves.details or '')[:4000]
  commit_messages: fixes.messages | map('regex_replace', '(?s)^(.{1000}).+', '$1') | join('\n\n')
  shown_words: >-
    (advisory_words ~ '\n\n# Commit messages\n\n' ~ commit_messages)
    | regex_replace(patterns.cwe_in_prose, '(withheld)')
  shown_diff: fixes.view | regex_replace(patterns.cwe_in_code, 'CWE')
  fingerprint: >-
    [cves.cve, cves.summary, cves.details, fixes.patch_sha256] | map('default', '') | join('\u0000') | sha256

  # A pass is usable if it could analyse the fix and named a weakness of the catalogue, since models invent ids.
  pro_id: pro.cwe_primary | regex_replace(patterns.cwe_id, 'CWE-$1')
  flash_id: flash.cwe_primary | regex_replace(patterns.cwe_id, 'CWE-$1')
  pro_cwe: pro_id if pro.analyzable and pro_id in catalogue.weaknesses else none
  flash_cwe: flash_id if flash.analyzable and flash_id in catalogue.weaknesses else none
  analysis_status: >-
    'crosschecked' if pro_cwe and flash_cwe
    else 'pro_only' if pro_cwe else 'flash_only' if flash_cwe else 'no_usable_analysis'
  is_by_rules: pro._model == 'rules' and flash._model == 'rules'

defaults:
  model:
    system: ../prompts/analysis.md
    prompt: ../prompts/analysis.j2
    schema: ../schema/analysis.json

nodes:
  pro:
    op: model
    over: fixes
    model: "{{ params.model_pro }}"
    pass: pro

  flash:
    op: model
    over: fixes
    model: "{{ params.model_flash }}"
    pass: flash
