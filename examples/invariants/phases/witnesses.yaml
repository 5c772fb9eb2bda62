# A fix's own tests are its witness. Only for a fix with none does a rule's fixture stand in.
version: 1

patterns:
  new_guard:
    doc: A line of a delta that adds or replaces a guard or a bound.
    any: '(?m)^(added|replaced) (guard|bound): '
    matches: ["added bound: len(parts) > MAX_PARTS"]
    does_not_match: ["removed guard: user.is_admin", "added call: log(name)"]

define:
  # A rule also falls silent when its sink only changes shape.
  signs_of_repair: pack.invariants[chosen.predicate.invariant or ''].delta
  shows_guard: >-
    delta.text is matching(patterns.new_guard)
    or signs_of_repair is string and delta.text is matching('(?im)' ~ signs_of_repair)

  project_witness: >-
    {'kind': 'project-test', 'sha256': own_test.sha256, 'sandbox': own_test.sandbox, 'limits': own_test.limits,
     'verdict': own_test.verdict or 'not-run', 'reason': own_test.reason or own_test._reason,
     'vulnerable_runs': own_test.vulnerable_runs, 'fixed_runs': own_test.fixed_runs}
  fixture_reason: fixture_test.reason or 'the fix has no test of its own, and ' ~ fixture_test._reason
  reduced_witness: >-
    {'kind': 'fixture' if fixture_test.verdict, 'sha256': fixture_test.sha256, 'sandbox': fixture_test.sandbox,
     'limits': fixture_test.limits, 'verdict': fixture_test.verdict or 'not-run', 'reason': fixture_reason,
     'vulnerable_runs': fixture_test.vulnerable_runs, 'fixed_runs': fixture_test.fixed_runs}

nodes:
  usual_plan:
    op: collect
    over: own_plans
    where: not own_plans.is_for_one_fix
    columns:
      plan: plans.plan

  own_test:
    op: git_witness
    over: chosen
    repo: "{{ params.repo }}"
    plan: declared.plan or usual_plan.plan
    family: pack.families[chosen.family]
    runner: "{{ params.runner }}"
    limits: &limits
      seconds: "{{ params.witness_seconds }}"
      megabytes: "{{ params.witness_megabytes }}"
      processes: "{{ params.witness_processes }}"
      repeats: "{{ params.witness_repeats }}"
    max_failed: 1

  fixture_test:
    op: fixture_witness
    over: chosen
    where:
      the fix has a test of its own: own_test._status == 'filtered'
      # Else the fixture is no reduction of this fix, and would say nothing of it.
      no rule of the pack tells the fix's two sides apart: >-
        pack_gates.best.gates['fires-on-vulnerable'] and pack_gates.best.gates['silent-on-fixed']
        and pack_gates.best.id == chosen.predicate.id
      the delta shows no guard: shows_guard
    rule: pack_gates.best
    family: pack.families[pack_gates.best.family]
    runner: "{{ params.runner }}"
    limits: *limits

  heard:
    op: select
    over: chosen
    columns:
      witness: reduced_witness if own_test._status == 'filtered' else project_witness
