# The qualified rules, as files for ast-grep and Semgrep, and the search of `scan` with them.
version: 1

define:
  # Where no fix has a CWE, a mined rule takes the first that its sink suggests, or else its shape's.
  sink_name: >-
    backed.invariant.sink | lower | regex_replace('jquery|queryselector', 'html') if backed.rule.shape else ''
  cwe_of_injection: >-
    'CWE-89' if sink_name is matching('sql|query|execute') else 'CWE-78' if sink_name is matching('system|exec')
    else 'CWE-79' if sink_name is matching('html|render|echo') else 'CWE-601' if sink_name is matching('redirect')
    else 'CWE-502' if sink_name is matching('yaml|pickle|serial') else 'CWE-78' if sink_name is matching('spawn|proc')
  cwe_of_misuse: >-
    'CWE-327' if sink_name is matching('md5|sha1|cipher|hash') else 'CWE-789' if sink_name is matching('alloc')
    else 'CWE-119' if sink_name is matching('memcpy|memmove|strn?c(py|at)|sprintf|an index')
    else 'CWE-22' if sink_name is matching('path|file')
  cwe_of_shape: >-
    {'replaced': 'CWE-676', 'argument': 'CWE-628', 'wrapped': 'CWE-116', 'guarded': 'CWE-20'}[backed.rule.shape or '']
  rule_cwes: backed.cwes or [cwe_of_injection or cwe_of_misuse or cwe_of_shape] | select | list

  is_rule_promoted: backed.invariant.id in (promoted.ids or []) and not backed.is_project_rule
  rule_message: >-
    backed.invariant.statement
    ~ ('' if backed.rule.origin == 'mined' else ' Add this guard: ' ~ backed.invariant.guard ~ '.')
  rule_note: >-
    'Source: ' ~ backed.invariant.source ~ '. Sink: ' ~ backed.invariant.sink
    ~ '. Required guard: ' ~ backed.invariant.guard ~ '.'
  rule_metadata: >-
    {'family': backed.rule.family, 'invariant': backed.invariant.id, 'is_promoted': is_rule_promoted,
     'is_project_rule': backed.is_project_rule, 'origin': backed.rule.origin, 'sha256': backed.rule.sha256,
     'cwes': rule_cwes, 'fixes': backed.fixes}
  exported_rule: >-
    {'id': backed._key, 'language': backed.rule.language, 'matcher': backed.rule.matcher,
     'semgrep': backed.rule.semgrep, 'severity': 'warning' if is_rule_promoted else 'info',
     'message': rule_message, 'note': rule_note, 'metadata': rule_metadata}

defaults:
  rule_file:
    checks: [sound_plans]

nodes:
  backed:
    doc: Each qualified rule once, with all the fixes that gave it.
    op: collect
    over: attempts
    where:
      failed a gate: attempts.rule.is_qualified
    by: attempts.rule.id
    columns:
      rule: attempts.rule
      invariant: >-
        mined_invariant if attempts.rule.origin == 'mined'
        else pack.invariants[attempts.rule.invariant] or proposed.invariant
      is_project_rule: {any: attempts.rule.is_project_rule}
      cwes: {set: records.cwe}
      noise: {max: attempts.rule.noise}
      fixes:
        list: >-
          {'repo': commits.repo, 'sha': commits.sha, 'advisories': records.advisories, 'state': records.state,
           'noise': attempts.rule.noise, 'record_sha256': records.record | sha256}

  qualified_rules:
    op: rule_file
    over: backed
    where:
      a project rule: not backed.is_project_rule
    file: rules/qualified.yml
    rule: exported_rule

  project_rules:
    op: rule_file
    over: backed
    where:
      a portable rule: backed.is_project_rule
    file: rules/project.yml
    sgconfig: false
    rule: exported_rule

  semgrep_checked:
    op: semgrep_check
    over: backed
    where:
      "`check_semgrep` is off": params.check_semgrep
    rule: backed.rule

  semgrep_rules: &semgrep
    op: rule_file
    over: backed
    where:
      a project rule: not backed.is_project_rule
      Semgrep fails on its fixtures: not semgrep_checked.problem
    format: semgrep
    file: semgrep/qualified.yml
    rule: exported_rule

  semgrep_project_rules:
    <<: *semgrep
    where:
      a portable rule: backed.is_project_rule
      Semgrep fails on its fixtures: not semgrep_checked.problem
    file: semgrep/project.yml

  rule_set:
    op: collect
    over: backed
    columns:
      rules: {list: qualified_rules.rule or project_rules.rule}

  scanned:
    op: source_files
    path: "{{ params.scan }}"

  findings:
    op: scan
    over: scanned
    path: "{{ params.scan }}"
    rules: rule_set.rules
    file: findings.sarif

  rule_index:
    doc: >
      Each qualified rule, with its fixtures. A mined rule's fixtures are source code, under the licence of the
      repository that `fixes` names.
    op: export
    over: backed
    file: rule-index
    formats: [parquet, jsonl]
    columns:
      id: {value: backed._key, type: string, role: key, doc: The rule's id.}
      language: {value: backed.rule.language, type: string, doc: As ast-grep names it.}
      origin: {value: backed.rule.origin, type: string, doc: "mined, pack, or the model that drafted it."}
      shape: {value: backed.rule.shape, type: string, doc: "For a mined rule: replaced, argument, wrapped or guarded."}
      is_project_rule: {value: backed.is_project_rule, type: bool, doc: Whether it needs the project's own names.}
      is_promoted: {value: is_rule_promoted, type: bool, doc: Whether its invariant is promoted.}
      is_in_semgrep:
        value: semgrep_rules._status == 'ok' or semgrep_project_rules._status == 'ok'
        type: bool
        doc: Whether semgrep/ has it too.
      cwes: {value: rule_cwes, type: list<string>, doc: "Those of its fixes, or else a guess from its sink or shape."}
      message:
        value: (qualified_rules.rule or project_rules.rule).message
        type: string
        doc: What to do about a finding.
      fixes: {value: backed.fixes | map(attribute='sha') | list, type: list<string>, doc: The fixes that gave it.}
      noise: {value: backed.noise, type: int, doc: The most other hits that it has at any of those.}
      fixtures: {value: backed.rule.fixtures, type: json, doc: "`vulnerable`, `repaired` and `negatives`."}
