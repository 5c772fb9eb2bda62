# The label of a negative in a release.

is_security_fix:
  value: false
  type: bool
  role: label
  labelled_by: labeller
  doc: "False for a negative, which is only assumed to be no fix."
labeller:
  value: "'user' if corrected.found else 'sampled'"
  type: string
  role: provenance
  doc: "`sampled` for a negative that nobody judged."
