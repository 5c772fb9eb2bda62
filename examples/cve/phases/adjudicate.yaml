# The judge cannot tell whose analysis is whose. cases/label.yaml tests this file.
version: 1

define:
  is_disputed: comparison.relation in ['sibling', 'conflict']
  pair_sha256: "[cves.cve, fixes.patch_sha256, pro._record, flash._record] | join('\\u0000') | sha256"
  is_pro_first: pair_sha256[:1] < '8'

  # Without the confidences, which could tell one model from the other.
  pro_analysis: >-
    {'cwe_primary': pro_cwe, 'vulnerability_class': pro.vulnerability_class, 'root_cause': pro.root_cause,
    'taint_source': pro.taint_source, 'taint_sink': pro.taint_sink, 'patch_mechanism': pro.patch_mechanism}
  flash_analysis: >-
    {'cwe_primary': flash_cwe, 'vulnerability_class': flash.vulnerability_class, 'root_cause': flash.root_cause,
    'taint_source': flash.taint_source, 'taint_sink': flash.taint_sink, 'patch_mechanism': flash.patch_mechanism}
  first_analysis: pro_analysis if is_pro_first else flash_analysis
  second_analysis: flash_analysis if is_pro_first else pro_analysis

  judge_id: adjudication.cwe_final | regex_replace(patterns.cwe_id, 'CWE-$1')
  slot_of_judge_id: >-
    'analysis_1' if judge_id == first_analysis.cwe_primary
    else 'analysis_2' if judge_id == second_analysis.cwe_primary else 'neither'

nodes:
  comparison:
    op: cwe
    over: fixes
    where:
      not both usable: pro_cwe and flash_cwe
    ids: pro_cwe
    relative_to: flash_cwe
    catalogue: "{{ params.cwe_catalogue }}"

  adjudication:
    op: model
    over: comparison
    where:
      the passes agree: is_disputed
    model: "{{ params.model_judge or params.model_pro }}"
    system: ../prompts/adjudication.md
    prompt: ../prompts/adjudication.j2
    schema: ../schema/adjudication.json

  verdicts:
    op: select
    over: adjudication
    where:
      names no weakness: judge_id in catalogue.weaknesses
      its CWE contradicts its choice: adjudication.chose == slot_of_judge_id
    columns:
      cwe:
        value: judge_id
        type: string
        doc: The judge's CWE. This and the other `adj_` columns are null without a valid verdict.
      chose: adjudication.chose
      rationale: adjudication.rationale
      both_defensible: adjudication.both_defensible
      confidence: adjudication.adjudication_confidence
      winner: "'pro' if judge_id == pro_cwe else 'flash' if judge_id == flash_cwe else 'neither'"
      is_pro_first: is_pro_first
