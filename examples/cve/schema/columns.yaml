# The corpus's columns, by Patchwork's names. docs/how-to/cve.md says where the values differ from Patchwork's.

cve: {value: cves.cve, role: key, doc: The CVE's id.}
osv_id: {value: cves.osv_id, role: metadata}
ecosystem: {value: cves.ecosystem, role: metadata}
packages: {value: cves.packages, role: metadata}
summary: {value: cves.summary, role: audit}
details: {value: cves.details, role: audit}
cvss: {value: cves.cvss, role: metadata}
advisory_cwe: {value: cves.cwes, role: audit}
published: {value: cves.published, type: string, role: metadata}

repo_owner:
  value: "fixes.patch_commits[0].owner"
  type: string
  role: metadata
  doc: The owner of the first commit's repository.
repo_name: {value: "fixes.patch_commits[0].repo", type: string, role: metadata, doc: That repository's name.}
fix_sha: {value: "fixes.patch_commits[0].sha", type: string, role: metadata, doc: The first commit of the fix.}
candidate_fingerprint:
  value: fingerprint
  type: string
  role: provenance
  doc: "The sha256 of the CVE's id, the advisory's title and description, and `patch_sha256`, joined by NUL bytes."
patch_sha256: {value: fixes.patch_sha256, role: provenance}
patch_bytes: {value: fixes.patch_bytes, role: metadata}
n_commits:
  value: fixes.patch_commits | length
  type: int
  role: metadata
  doc: "How many commits the patch has, once backports are folded."
patch_format: {value: fixes.patch_format, role: provenance}
patch_representation:
  value: "fixes.patch_commits[0].representation"
  type: string
  role: provenance
  doc: "What each part is: a diff by git."
patch_joiner: {value: "'LF'", type: string, role: provenance, doc: What joins the commits' parts.}
patch_max_bytes_per_commit:
  value: "fixes.patch_commits[0].max_bytes"
  type: int
  role: provenance
  doc: Where each part is cut.
patch_commits: {value: fixes.patch_commits, role: provenance}
patch_truncated: {value: fixes.patch_truncated, role: provenance}
patch_partial_fetch:
  value: false in (fixes.patch_commits | map(attribute='included') | list)
  type: bool
  role: provenance
  doc: Always false, since a row with a commit missing is left out.
patch_complete:
  value: not fixes.patch_truncated
  type: bool
  role: provenance
  doc: Whether the patch holds every commit whole.

cwe_final:
  value: labels.cwe
  type: string
  role: label
  labelled_by: labeller
  doc: "The weakness; `label_source` says whose label it is."
label_source: {value: labels.source, role: provenance}
analyzable:
  value: pro.analyzable is true
  type: bool
  role: label
  labelled_by: model_pro
  doc: Whether the pro pass said that the diff shows the flaw.
analyzable_pro:
  value: pro.analyzable
  role: label
  labelled_by: model_pro
  doc: The same; null if the pass gave no answer.
analyzable_flash: {value: flash.analyzable, role: label, labelled_by: model_flash, doc: The same for the flash pass.}
usable_pro:
  value: pro_cwe is not none
  type: bool
  role: provenance
  doc: "Whether the pro pass ended normally, said analyzable and named a weakness of the catalogue."
usable_flash: {value: flash_cwe is not none, type: bool, role: provenance, doc: The same for the flash pass.}
crosscheck_usable:
  value: analysis_status == 'crosschecked'
  type: bool
  role: provenance
  doc: Whether both passes are usable.
analysis_patch_sha256:
  value: fixes.patch_sha256 if not is_by_rules
  type: string
  role: provenance
  doc: The patch that the models were shown a view of.
analysis_candidate_fingerprint:
  value: fingerprint if not is_by_rules
  type: string
  role: provenance
  doc: The fingerprint of what the models were shown.
pass_pro_record_sha256:
  value: pro._record if pro._model != 'rules'
  type: string
  role: provenance
  doc: The hash of the pro pass's record; null if it gave no answer.
pass_flash_record_sha256:
  value: flash._record if flash._model != 'rules'
  type: string
  role: provenance
  doc: The same for the flash pass.
analysis_pair_sha256:
  value: pair_sha256 if pro.analyzable is not none and flash.analyzable is not none
  type: string
  role: provenance
  doc: "The sha256 of the CVE's id, `patch_sha256` and the two passes' records, joined by NUL bytes."
analysis_status:
  value: analysis_status
  type: string
  role: provenance
  doc: "crosschecked, pro_only, flash_only or no_usable_analysis."
pass_pro_present:
  value: pro._model != 'rules'
  type: bool
  role: provenance
  doc: "Whether a model was asked for the pro pass, whatever it said."
pass_flash_present: {value: flash._model != 'rules', type: bool, role: provenance, doc: The same for the flash pass.}
cwe_pro:
  value: pro.cwe_primary
  role: audit
  doc: "The pro pass's CWE as it wrote it, even if the pass is not usable."
cwe_flash: {value: flash.cwe_primary, role: audit, doc: The same for the flash pass.}
relation:
  value: comparison.relation
  role: audit
  doc: >-
    What pro's CWE is to flash's: exact, more_specific, more_general, sibling or conflict. Null unless both are
    usable.
advisory_relation:
  value: against_advisory.relation
  role: audit
  doc: "What pro's CWE, or else flash's, is to the closest weakness that the advisory names."
cwe_adjudicated: {value: verdicts.cwe, role: audit}
adj_chose: {value: verdicts.chose, role: audit}
adj_rationale: {value: verdicts.rationale, role: audit}
adj_both_defensible: {value: verdicts.both_defensible, role: audit}
adj_confidence: {value: verdicts.confidence, role: audit}
patch_sufficient_pro:
  value: pro.patch_sufficient if pro_cwe
  type: bool
  role: label
  labelled_by: model_pro
  doc: Whether a usable pro pass holds that the fix closes the flaw wholly.
has_detection_heuristic:
  value: pro_cwe is not none and (pro.detection_heuristic or '') | trim != ''
  type: bool
  role: metadata
  doc: Whether a usable pro pass gave one.
analysis_pro:
  value: pro_answer | tojson if pro.analyzable is not none
  type: string
  role: audit
  doc: The pro pass's whole answer, as JSON.
analysis_flash:
  value: flash_answer | tojson if flash.analyzable is not none
  type: string
  role: audit
  doc: The flash pass's whole answer, as JSON.
split: {value: split.split, role: split, doc: "train or eval, by a hash of the group's diff."}
dup_group_size:
  value: groups.size
  role: metadata
  doc: How many CVEs share a commit, a diff or most added lines with this one, directly or not, itself included.
analysis_is_model_generated:
  value: not is_by_rules
  type: bool
  role: provenance
  doc: "True if models made the analyses and, unless it was corrected, the label. False under rules."

language: {value: fixes.language, role: metadata}
cvss_version: {value: cves.cvss_version, role: metadata}
change_id: {value: fixes.change_id, role: provenance}
fix_links: {value: cves.links, role: provenance}
provenance:
  value: "'advisory-inferred' if is_inferred else 'advisory-cited'"
  type: string
  role: provenance
  doc: advisory-cited if a record links the fix; advisory-inferred if none does, and it was found in the history.
link_confidence:
  value: inferred.confidence
  type: float
  role: provenance
  doc: For an inferred link, the probability that it is right.
link_decided_by:
  value: inferred.decided_by | join(' and ') if is_inferred
  type: string
  role: provenance
  doc: "Who accepted an inferred link: `user`, a model, or `rules` for the ranker."
quality_tier:
  value: "'gold' if is_gold else 'weak'"
  type: string
  role: provenance
  doc: gold if the row has a label that is not one model's word alone, and its link is cited or was confirmed.
dup_group: {value: groups.group, role: metadata, doc: The group's smallest CVE id.}
model_pro: {value: params.model_pro, type: string, role: provenance, doc: Who made the pro pass.}
model_flash: {value: params.model_flash, type: string, role: provenance, doc: Who made the flash pass.}
model_judge: {value: adjudication._model if verdicts.cwe, type: string, role: provenance, doc: Who gave the verdict.}
cvss_score: {value: severity.score, role: metadata, doc: "The base score, computed from the advisory's `cvss`."}
cvss_severity: {value: severity.severity, role: metadata}
labeller:
  value: >-
    none if not labels.cwe else 'user' if corrected.found else 'advisory' if is_by_rules
    else adjudication._model if verdicts.cwe
    else [pro._model if pro_cwe, flash._model if flash_cwe] | select | unique | join(' and ')
  type: string
  role: provenance
  doc: "Who gave `cwe_final`: `user`, `advisory`, or the judge or the models of the usable passes."
correction_note: {value: corrected.note, type: string, role: audit, doc: The note in the user's corrections file.}
