# Correlation, promotion, and the record that binds them. cases/record.yaml tests this file.
version: 1

include: [outputs.yaml, rule-files.yaml]

define:
  # A fixture runs none of the project's code, so only the project's own test confirms a fix.
  is_discriminated: heard.witness.verdict == 'discriminates'
  is_witnessed: is_discriminated and heard.witness.kind != 'fixture'
  fix_state: >-
    ('confirmed' if is_witnessed else 'fixture-only' if is_discriminated else 'static-only')
    if chosen.predicate.is_qualified else 'runtime-only' if is_witnessed else 'inconclusive'
  fix_applicability: >-
    (chosen.invariant.applicability if classified.applicability in [none, 'unknown'] and chosen.predicate.is_qualified)
    or classified.applicability or 'unknown'
  is_promoted: chosen.invariant.id in (promoted.ids or [])

  # A mined rule is made from the repair. Any other needs a guard in the delta, or a witness, to tie it to the fix.
  is_tied: is_witnessed or chosen.predicate.is_qualified and shows_guard
  portable_results: >-
    chosen.results | selectattr('is_qualified') | rejectattr('is_project_rule') | list
  is_portable: not (chosen.predicate.is_qualified and chosen.predicate.is_project_rule)
  supported_invariants: >-
    ([chosen.invariant.id] if is_tied and is_portable else [])
    + (portable_results if is_tied else portable_results | selectattr('origin', 'eq', 'mined'))
    | map(attribute='invariant') | list

  # A change to any of these moves `record_sha256`.
  fix_record: >-
    dict(record_of_commit, format='oraclebuild-qualification-v1', state=fix_state, delta=record_of_delta,
    classification=record_of_class, invariant=record_of_invariant,
    predicates=chosen.results | map(attribute='verdict') | list, witness=heard.witness)
  record_of_commit: >-
    {'advisories': fix_advisories.bound or [], 'repo': commits.repo, 'patch_sha256': fix_patches.patch_sha256,
     'commits': {'fixed': commits.sha, 'vulnerable': commits.parents | first}}
  record_of_delta: "{'status': delta.status, 'flags': delta.flags, 'sha256': delta.lines | sha256}"
  record_of_class: >-
    {'applicability': fix_applicability, 'family': chosen.family,
     'labeller': classified._model, 'record': classified._record}
  record_of_invariant: >-
    {'id': chosen.invariant.id, 'is_promoted': is_promoted, 'sha256': invariant_texts | sha256} if chosen.invariant
  invariant_texts: >-
    [chosen.invariant.source, chosen.invariant.sink, chosen.invariant.guard, chosen.invariant.statement]

  # A rule is named only if it fires on the fix or is for its invariant.
  is_predicate_relevant: chosen.predicate.sites or chosen.predicate.invariant == chosen.invariant.id
  predicate_summary: >-
    {'id': chosen.predicate.id, 'origin': chosen.predicate.origin, 'sha256': chosen.predicate.sha256,
     'sites': chosen.predicate.sites, 'failed_gate': chosen.predicate.failed_gate, 'noise': chosen.predicate.noise}

  advisory_names: >-
    (advisory_flaws.packages + advisory_flaws.links | map(attribute='repo') | select | list)
    | map('lower') | map('regex_replace', patterns.scope ~ '|\.git$', '')
  advisory_family: >-
    unpatched.families | trim if unpatched.families | split | length == 1
    else 'none' if advisory_flaws.cwes and not unpatched.families else 'unknown'

nodes:
  supported:
    op: collect
    over: heard
    where:
      nothing but a label ties it to the invariant: supported_invariants
    by: supported_invariants
    columns:
      fixes: {set: fix_groups.group}
      witnessed: {set: chosen.invariant.id if is_witnessed}

  promoted:
    op: collect
    over: supported
    where:
      one fix and no witness: supported.fixes | length >= 2 or supported._key in supported.witnessed
    columns:
      ids: {list: supported._key}

  records:
    doc: The columns of schema/qualification-columns.yaml.
    op: select
    over: heard
    columns:
      id: commits.sha
      sha: commits.sha
      repo: commits.repo
      subject: commits.subject
      advisories: cited.flaws if is_cited else []
      cwe: corrected.cwe or labels.advisory_cwes | first or labels.cwe or pack.families[chosen.family].cwes | first
      language: changed.language
      group: fix_groups.group
      is_canonical: fix_groups.is_canonical
      patch_sha256: fix_patches.patch_sha256
      diff_status: "'ok' if fix_patches.patch_sha256 else fix_patches._reason | split(':') | first"
      delta: delta.lines
      delta_status: delta.status
      delta_flags: delta.flags
      applicability: fix_applicability
      family: chosen.family
      labeller: classified._model
      invariant: chosen.invariant
      is_promoted: is_promoted
      predicate: "predicate_summary if is_predicate_relevant else {'failed_gate': chosen.predicate.failed_gate}"
      is_qualified: chosen.predicate.is_qualified is true
      is_project_rule: not is_portable
      witness: heard.witness
      state: fix_state
      record: fix_record

  patched:
    op: lookup
    over: advisory_flaws
    where:
      withdrawn: not advisory_flaws.is_withdrawn
    from: fixes
    match: cited.flaws

  unpatched:
    op: select
    over: patched
    where:
      its fix is in the repository: not patched.found
      of another project, or of a name that `packages` lacks: >-
        not advisory_flaws.packages and not advisory_flaws.links
        or advisory_names | select('in', known_as.names) | list
    columns:
      families: >-
        {% for name, it in pack.families | dictsort if advisory_flaws.cwes | select('in', it.cwes) | list
        %}{{ name }} {% endfor %}
      flags: "['the repository lacks its commits' if advisory_flaws.commits else 'it names no commit']"

  metadata_records:
    op: select
    over: unpatched
    columns:
      id: advisory_flaws._key
      subject: advisory_flaws.summary
      advisories: "[advisory_flaws._key]"
      cwe: advisory_flaws.cwes | first
      group: advisory_flaws._key
      is_canonical: true
      diff_status: "'metadata-only'"
      delta_status: "'metadata-only'"
      delta_flags: unpatched.flags
      applicability: "'unknown'"
      family: advisory_family
      is_promoted: false
      is_qualified: false
      is_project_rule: false
      witness: "{'verdict': 'not-run', 'reason': 'there is no patch'}"
      state: "'inconclusive'"
      record: >-
        {'format': 'oraclebuild-qualification-v1', 'state': 'inconclusive', 'advisories': [advisory_digest],
         'delta': {'status': 'metadata-only', 'flags': unpatched.flags},
         'classification': {'applicability': 'unknown', 'family': advisory_family}}

  all_records:
    op: union
    over: records
    with: metadata_records
