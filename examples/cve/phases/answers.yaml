# Each pass's whole answer, for `analysis_pro` and `analysis_flash`. A new property of the schema goes here too.
version: 1

define:
  pro_on_flaw: >-
    dict(analyzable=pro.analyzable, root_cause=pro.root_cause, taint_source=pro.taint_source,
    taint_sink=pro.taint_sink, taint_path=pro.taint_path, trigger_condition=pro.trigger_condition,
    exploit_preconditions=pro.exploit_preconditions, affected_functions=pro.affected_functions)
  pro_on_weakness: >-
    dict(vulnerability_class=pro.vulnerability_class, cwe_primary=pro.cwe_primary, cwe_secondary=pro.cwe_secondary,
    cwe_confidence=pro.cwe_confidence)
  pro_on_patch: >-
    dict(patch_mechanism=pro.patch_mechanism, patch_reasoning=pro.patch_reasoning,
    patch_sufficient=pro.patch_sufficient, residual_risk=pro.residual_risk)
  pro_on_detection: >-
    dict(detection_heuristic=pro.detection_heuristic, detection_kind=pro.detection_kind,
    false_positive_risk=pro.false_positive_risk, confidence_overall=pro.confidence_overall)
  pro_answer: dict(pro_on_flaw, **pro_on_weakness, **pro_on_patch, **pro_on_detection)

  flash_on_flaw: >-
    dict(analyzable=flash.analyzable, root_cause=flash.root_cause, taint_source=flash.taint_source,
    taint_sink=flash.taint_sink, taint_path=flash.taint_path, trigger_condition=flash.trigger_condition,
    exploit_preconditions=flash.exploit_preconditions, affected_functions=flash.affected_functions)
  flash_on_weakness: >-
    dict(vulnerability_class=flash.vulnerability_class, cwe_primary=flash.cwe_primary,
    cwe_secondary=flash.cwe_secondary, cwe_confidence=flash.cwe_confidence)
  flash_on_patch: >-
    dict(patch_mechanism=flash.patch_mechanism, patch_reasoning=flash.patch_reasoning,
    patch_sufficient=flash.patch_sufficient, residual_risk=flash.residual_risk)
  flash_on_detection: >-
    dict(detection_heuristic=flash.detection_heuristic, detection_kind=flash.detection_kind,
    false_positive_risk=flash.false_positive_risk, confidence_overall=flash.confidence_overall)
  flash_answer: dict(flash_on_flaw, **flash_on_weakness, **flash_on_patch, **flash_on_detection)
