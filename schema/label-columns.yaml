# The columns that only security-commits has.

is_security_fix:
  value: true
  type: bool
  role: label
  labelled_by: labeller
  doc: >
    The verdict on the message or on a twin's, or an advisory's or the user's word. It is true for every flagged commit;
    see `is_security_fix_diff` and `quality_tier` for how far it was confirmed.
is_security_fix_regate:
  value: regate.is_security_fix
  role: label
  labelled_by: regate_labeller
  doc: The re-gate's verdict on a routine subject, which only an advisory overrules; null if it was not re-gated.
regate_reason: {value: regate.reason, role: audit}
is_security_fix_diff:
  value: judged.is_security_fix
  type: bool
  role: label
  labelled_by: diff_labeller
  doc: The verdict on the diff; null if it could not be told.
category: {value: labels.category, type: string, role: label, labelled_by: category_labeller, doc: The kind of flaw.}
is_category_guessed:
  value: is_category_guessed
  type: bool
  role: label
  labelled_by: category_labeller
  doc: Whether nothing named the category, so that the ranker guessed it. Many guesses are wrong, so none gives a CWE.
cwe: {value: labels.cwe, role: label, labelled_by: cwe_labeller}
cwe_source:
  value: >-
    none if not labels.cwe else 'user' if corrected.cwe else 'advisory' if labels.cwe == labels.advisory_cwes | first
    else 'labeller' if labels.cwe == labels.labellers_cwe else 'category'
  type: string
  role: provenance
  doc: user, advisory or labeller, whichever named the CWE; category if it is only the category's usual one.
label_confidence:
  value: labels.confidence
  type: float
  role: label
  labelled_by: labeller
  doc: From 0 to 1, surest highest. From rules it is a rank, not a probability.
ranker_score:
  value: ranker_score
  type: float
  role: audit
  doc: The learned ranker's score, from 0 to 1. `signals` has `ranker` if only this flagged the commit.
label_disagreement:
  value: judged.is_security_fix is false
  type: bool
  role: label
  labelled_by: diff_labeller
  doc: Whether the diff was judged to be no security fix, though the message was flagged or the commit is cited.
signals:
  value: >-
    (triage.signals or []) + (['flagged-twin'] if candidates.by_twin else ['advisory-cited'] if is_cited
    else ['advisory-inferred'] if is_inferred else []) + (judged.signals or [])
  type: list<string>
  role: audit
  doc: The evidence that the labellers found, for and against.
sink: {value: judged.sink, type: string, role: audit, doc: The operation that the input reached unguarded.}
tainted_input: {value: judged.tainted_input, type: string, role: audit, doc: The input that an attacker controls.}
labeller: {value: labels.labeller, role: provenance}
provenance: {value: labels.provenance, role: provenance}
quality_tier: {value: labels.quality_tier, role: provenance}
vuln_summary:
  value: judged.vuln_summary
  type: string
  role: audit
  doc: What was wrong; null where the labeller cannot know.
fix_summary:
  value: judged.fix_summary
  type: string
  role: audit
  doc: What the commit does about it; null where the labeller cannot know.
rule_idea:
  value: judged.rule_idea
  type: string
  role: audit
  doc: What a static rule would look for; null where the labeller cannot know.
regate_record: {value: regate._record, role: provenance, doc: The hash of the re-gate pass's record.}
diff_record: {value: diff_judge._record, role: provenance, doc: The hash of the diff pass's record.}
cross_language_record:
  value: cross_language._record
  role: provenance
  doc: The hash of the cross-language pass's record.

cvss_vector:
  value: cvss.vector
  role: label
  labelled_by: cvss_labeller
  doc: >-
    The advisory's CVSS base metrics, or else the 3.1 metrics that a model chose from the diff, as of the fix. Rules
    choose none.
cvss_score:
  value: cvss.score
  role: label
  labelled_by: cvss_labeller
  doc: "The base score, from 0 to 10, computed from `cvss_vector`."
cvss_severity: {value: cvss.severity, role: label, labelled_by: cvss_labeller}
vuln_class_cwe:
  value: vuln_class_cwes
  type: list<string>
  role: label
  labelled_by: vuln_class_labeller
  doc: >-
    Up to three CWEs, the advisory's or else those of the diff's judge.
    An id that names no weakness in the catalogue is left out.
cvss_status:
  value: >-
    'scored' if cvss.vector else 'not-a-vulnerability' if cvss_metrics.is_vulnerability is false
    else 'invalid' if cvss.problem or diff_failure is matching('^(invalid|cut-off):')
    else 'not-assessed'
  type: string
  role: label
  labelled_by: cvss_labeller
  doc: >
    scored; not-a-vulnerability, by the diff's judge; invalid if its answer was unusable or lacked a
    metric; or not-assessed, as under rules, after a refusal, or where the diff is absent or was judged no fix.
cvss_record: {value: cvss_metrics._record, role: provenance, doc: The hash of the record that has the metrics.}
cvss_source:
  value: "('advisory' if cited.cvss else 'model') if cvss.vector"
  type: string
  role: provenance
  doc: advisory or model.
advisories:
  value: cited.advisories if is_cited else []
  type: list<string>
  role: audit
  doc: An OSV record for each flaw whose advisories cite the commit.
inferred_advisories:
  value: cited.advisories if is_inferred else []
  type: list<string>
  role: audit
  doc: An OSV record for each flaw that cites no commit, and whose fix this was found to be.
link_confidence: {value: cited.link_confidence, role: audit}
link_evidence: {value: cited.link_evidence, role: audit}
correction_note: {value: corrected.note, type: string, role: audit, doc: The note in the user's corrections file.}

regate_labeller: {value: regate._model, role: provenance, doc: "Who re-gated it: `rules`, or a model."}
diff_labeller: {value: judged._model, type: string, role: provenance, doc: "Who judged the diff: `rules`, or a model."}
category_labeller:
  value: labels.category_labeller
  type: string
  role: provenance
  doc: "Who gave `category`, named as in `labeller`."
cwe_labeller:
  value: >-
    none if not labels.cwe else 'user' if corrected.cwe else 'advisory' if labels.cwe == labels.advisory_cwes | first
    else labels.category_labeller if labels.cwe != labels.labellers_cwe
    else judged._model if labels.cwe in (judged.cwe or '') | upper else triage._model
  type: string
  role: provenance
  doc: Who gave `cwe`, or the category whose usual one it is.
cvss_labeller:
  value: "'advisory' if cited.cvss else cvss_metrics._model"
  type: string
  role: provenance
  doc: "Who gave the CVSS metrics, or was asked for them."
vuln_class_labeller:
  value: ('advisory' if labels.advisory_cwes else cvss_metrics._model) if vuln_class_cwes
  type: string
  role: provenance
  doc: Who gave `vuln_class_cwe`.
