# The columns that only negatives has.

provenance:
  value: "'corrected' if corrected.found else 'sampled'"
  type: string
  role: provenance
  doc: sampled; or corrected, if the user's file says that it is no fix.
correction_note: {value: corrected.note, type: string, role: audit, doc: The note in the user's corrections file.}
