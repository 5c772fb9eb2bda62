# Each case gives the gates' and the witness's verdicts, so no repository is read and no code is run.
given:
  commits:
    "*": {sha: "{{ key }}", repo: shop, project: shop, date: 2023-05-01, body: "", subject: Limit the parts}
    first: {}
    second: {}
  plans: {}
  advisory_flaws: {}
  changes: {"*": {files: 1, source_files: 1}}
  triage: {"*": {is_security_fix: true}}
  labels: {"*": {}}
  fix_patches: {"*": {patch_sha256: "{{ key }}"}}
  fix_groups: {"*": {group: "{{ key }}"}}
  fix_functions: {}
  delta: {"*": {status: clear, lines: [], flags: [], text: "added bound: len(parts) > MAX_PARTS"}}
  classified: {"*": {_model: rules}}
  chosen:
    "*": {family: parser-budget, invariant: {id: parts-bounded}, predicate: {is_qualified: true}, results: []}
  heard:
    "*": {witness: {verdict: not-run}}

cases:
  a qualified rule is confirmed only by a witness:
    given:
      heard:
        first: {witness: {verdict: discriminates}}
    expect:
      records:
        first: {state: confirmed}
        second: {state: static-only}

  a fixture's witness neither confirms a fix nor promotes its invariant:
    given:
      fix_groups:
        second: {group: first}
      heard:
        first: {witness: {verdict: discriminates, kind: fixture}}
    expect:
      records:
        first: {state: fixture-only, is_promoted: false}

  a rule that needs the project's names promotes nothing:
    given:
      chosen:
        "*": {predicate: {is_qualified: true, is_project_rule: true}}
    expect:
      records:
        first: {is_project_rule: true, is_promoted: false}

  a witness without a rule is runtime-only, and promotes its invariant:
    given:
      chosen:
        "*": {predicate: {is_qualified: false}}
      heard:
        first: {witness: {verdict: discriminates}}
    expect:
      records:
        first: {state: runtime-only, is_promoted: true}
        second: {state: inconclusive}

  two independent fixes promote an invariant:
    expect:
      records:
        first: {is_promoted: true}

  a backport is no second fix:
    given:
      fix_groups:
        second: {group: first}
    expect:
      records:
        first: {is_promoted: false}

  a fix whose delta shows no guard does not count:
    given:
      delta:
        second: {text: "added call: log(parts)"}
    expect:
      records:
        first: {is_promoted: false}
