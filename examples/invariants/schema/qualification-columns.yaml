# The columns of qualifications.parquet.

id:
  value: all_records.row.id
  type: string
  role: key
  doc: "The fix's commit, or the id of an advisory with no patch."
sha: {value: all_records.row.sha, type: string, role: provenance, doc: The fix; null for an advisory with no patch.}
repo: {value: all_records.row.repo, type: string, role: metadata, doc: The repository's name.}
subject:
  value: all_records.row.subject
  type: string
  role: metadata
  doc: "The commit's subject, or the advisory's title."
advisories:
  value: all_records.row.advisories
  type: list<string>
  role: provenance
  doc: "The advisories that cite it, by their CVE if they have one."
cwe:
  value: all_records.row.cwe
  type: string
  role: label
  doc: "The weakness: the user's, the advisory's, the labeller's or the family's first."
language: {value: all_records.row.language, type: string, role: metadata, doc: That of most modified functions.}
group:
  value: all_records.row.group
  type: string
  role: metadata
  doc: "The same for backports, merges and fixes of one flaw, which count as one fix."
is_canonical: {value: all_records.row.is_canonical, type: bool, role: metadata, doc: True for one row of each group.}
patch_sha256:
  value: all_records.row.patch_sha256
  type: string
  role: provenance
  doc: "The hash of the patch, by the recipe oraclebuild-diff-v1."
diff_status:
  value: all_records.row.diff_status
  type: string
  role: metadata
  doc: "ok, or why there is no patch: metadata-only, shallow-boundary, missing-object, unreadable-object or too-large."
delta:
  value: all_records.row.delta
  type: list<string>
  role: feature
  doc: "The guards, bounds and calls that were added, removed or replaced."
delta_status:
  value: all_records.row.delta_status
  type: string
  role: label
  doc: "clear, mixed, ambiguous, or metadata-only for an advisory with no patch."
delta_flags: {value: all_records.row.delta_flags, type: list<string>, role: label, doc: Why it is not clear.}
applicability:
  value: all_records.row.applicability
  type: string
  role: label
  doc: "dependency-only, consumer-analyzable, library-author-analyzable, configuration or unknown."
family: {value: all_records.row.family, type: string, role: label, doc: "A family's name, none or unknown."}
labeller:
  value: all_records.row.labeller
  type: string
  role: provenance
  doc: "Who classified it: rules, or a model."
invariant:
  value: all_records.row.invariant.id
  type: string
  role: label
  doc: The invariant that the fix establishes.
source: {value: all_records.row.invariant.source, type: string, role: label, doc: Its untrusted input.}
sink: {value: all_records.row.invariant.sink, type: string, role: label, doc: The operation that the input reaches.}
guard: {value: all_records.row.invariant.guard, type: string, role: label, doc: What must stand between them.}
statement: {value: all_records.row.invariant.statement, type: string, role: label, doc: What must hold.}
is_promoted:
  value: all_records.row.is_promoted
  type: bool
  role: label
  doc: "Whether the invariant has two independent fixes, or one whose own test discriminates."
predicate:
  value: all_records.row.predicate.id
  type: string
  role: label
  doc: "The rule that got furthest through the gates, if it fires on the fix or is for its invariant."
predicate_origin:
  value: all_records.row.predicate.origin
  type: string
  role: provenance
  doc: "mined, pack, or the model that drafted it."
predicate_sha256:
  value: all_records.row.predicate.sha256
  type: string
  role: provenance
  doc: The hash of its language and matcher.
is_qualified: {value: all_records.row.is_qualified, type: bool, role: label, doc: Whether it passed every gate.}
is_project_rule:
  value: all_records.row.is_project_rule
  type: bool
  role: label
  doc: "Whether it qualified but needs the project's own names, so that it is in rules/project.yml."
failed_gate: {value: all_records.row.predicate.failed_gate, type: string, role: label, doc: The first that it did not.}
sites:
  value: all_records.row.predicate.sites
  type: list<string>
  role: label
  doc: "Where it fires in the modified functions of the vulnerable revision, as PATH:LINE."
noise:
  value: all_records.row.predicate.noise
  type: int
  role: label
  doc: Its hits in the rest of the fixed revision's source files.
witness:
  value: all_records.row.witness.kind
  type: string
  role: provenance
  doc: "project-test, or fixture, which runs the rule's reduced code and none of the project's."
witness_verdict:
  value: all_records.row.witness.verdict
  type: string
  role: label
  doc: "discriminates, passes-on-both, inconclusive or not-run."
witness_reason: {value: all_records.row.witness.reason, type: string, role: label, doc: Why.}
state:
  value: all_records.row.state
  type: string
  role: label
  doc: >-
    confirmed (a rule qualified, and the project's own test discriminates), fixture-only, static-only, runtime-only
    or inconclusive.
record:
  value: all_records.row.record | string
  type: string
  role: provenance
  doc: "The qualification record, as canonical JSON."
record_sha256: {value: all_records.row.record | sha256, type: string, role: provenance, doc: The sha256 of those bytes.}
