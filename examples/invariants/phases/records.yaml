# Correlation, promotion, and the record that binds them.
version: 1

nodes:
  correlated:
    op: select
    over: heard
    columns:
      state: >-
        ('confirmed' if heard.witness.verdict == 'discriminates' else 'static-only') if chosen.predicate.is_qualified
        else 'runtime-only' if heard.witness.verdict == 'discriminates' else 'inconclusive'
      applicability: >-
        chosen.invariant.applicability if classified.applicability in [none, 'unknown'] and pack_gates.best.is_qualified
        else classified.applicability or 'unknown'

  supported:
    op: collect
    over: correlated
    where:
      nothing but a label ties it to the invariant: >-
        heard.witness.verdict == 'discriminates' or chosen.predicate.is_qualified and repair.shows_guard
    by: "[chosen.invariant.id] + predicates.results | selectattr('is_qualified') | map(attribute='invariant') | list"
    columns:
      fixes: {set: fix_groups.group}
      witnessed: {set: chosen.invariant.id if heard.witness.verdict == 'discriminates'}

  promoted:
    op: collect
    over: supported
    where:
      one fix and no witness: supported.fixes | length >= 2 or supported._key in supported.witnessed
    columns:
      ids: {list: supported._key}

  bound:
    op: select
    over: correlated
    columns:
      record: >-
        {'format': 'oraclebuild-qualification-v1', 'state': correlated.state,
         'advisories': fix_advisories.bound or [], 'repo': commits.repo,
         'commits': {'fixed': commits.sha, 'vulnerable': commits.parents | first}, 'patch_sha256': fix_patches.patch_sha256,
         'delta': {'status': delta.status, 'flags': delta.flags, 'sha256': delta.lines | sha256},
         'classification': {'applicability': correlated.applicability, 'family': chosen.family, 'labeller': classified._model, 'record': classified._record},
         'invariant': {'id': chosen.invariant.id, 'is_promoted': chosen.invariant.id in (promoted.ids or []),
           'sha256': [chosen.invariant.source, chosen.invariant.sink, chosen.invariant.guard, chosen.invariant.statement] | sha256} if chosen.invariant,
         'predicates': predicates.results | map(attribute='verdict') | list, 'witness': heard.witness}

  records:
    doc: The columns of schema/qualification-columns.yaml.
    op: select
    over: bound
    columns:
      id: commits.sha
      sha: commits.sha
      repo: commits.repo
      subject: commits.subject
      advisories: cited.flaws or []
      cwe: corrected.cwe or labels.advisory_cwes | first or labels.cwe or pack.families[chosen.family].cwes | first
      language: changed.language
      group: fix_groups.group
      is_canonical: fix_groups.is_canonical
      patch_sha256: fix_patches.patch_sha256
      diff_status: "'ok' if fix_patches.patch_sha256 else fix_patches._reason | split(':') | first"
      delta: delta.lines
      delta_status: delta.status
      delta_flags: delta.flags
      applicability: correlated.applicability
      family: chosen.family
      labeller: classified._model
      invariant: chosen.invariant
      is_promoted: bound.record.invariant.is_promoted is true
      predicate: >-
        {'id': chosen.predicate.id, 'origin': chosen.predicate.origin, 'sha256': chosen.predicate.sha256, 'sites': chosen.predicate.sites,
         'failed_gate': chosen.predicate.failed_gate, 'noise': chosen.predicate.noise}
        if chosen.predicate.sites or chosen.predicate.invariant == chosen.invariant.id else {'failed_gate': chosen.predicate.failed_gate}
      is_qualified: chosen.predicate.is_qualified is true
      witness: heard.witness
      state: correlated.state
      record: bound.record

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
        or (advisory_flaws.packages + advisory_flaws.links | map(attribute='repo') | select | list)
        | map('lower') | map('regex_replace', '^.*[/:]|\.git$', '') | select('in', known_as.names) | list
    columns:
      families: >-
        {% for name, it in pack.families | dictsort if advisory_flaws.cwes | select('in', it.cwes) | list %}{{ name }} {% endfor %}
      flags: "['the repository lacks its commits' if advisory_flaws.commits else 'it names no commit']"

  described:
    op: select
    over: unpatched
    columns:
      family: >-
        unpatched.families | trim if unpatched.families | split | length == 1
        else 'none' if advisory_flaws.cwes and not unpatched.families else 'unknown'

  metadata_records:
    op: select
    over: described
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
      family: described.family
      is_promoted: false
      is_qualified: false
      witness: "{'verdict': 'not-run', 'reason': 'there is no patch'}"
      state: "'inconclusive'"
      record: >-
        {'format': 'oraclebuild-qualification-v1', 'state': 'inconclusive',
         'advisories': [{'id': advisory_flaws._key, 'sha256': [advisory_flaws.summary, advisory_flaws.details, advisory_flaws.cwes] | sha256}],
         'delta': {'status': 'metadata-only', 'flags': unpatched.flags},
         'classification': {'applicability': 'unknown', 'family': described.family}}

  all_records:
    op: union
    over: records
    with: metadata_records
