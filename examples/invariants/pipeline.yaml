# yaml-language-server: $schema=../../schema/pipeline.schema.json
# From published fixes to qualified detection rules. docs/reference/rules.md explains the method.
version: 1

# Finds the fixes, and gives `repo`, `revs`, `model`, `corrections` and the rest of its params.
include: [../../pipeline.yaml]

params:
  advisories:
    type: path
    default: ../cve/advisories
    doc: "OSV's zip files, a folder of them or of records, or its bulk URL. The default ones are made up."
  packages:
    type: list
    doc: "The project's names in advisories, besides the repository's and those of advisories that cite it."
  families: {type: list, doc: "Files or folders of your own families and rules, besides families/."}
  max_noise: {type: float, default: 0.05, doc: How many other hits a rule may have for each thousand lines.}
  free_hits: {default: 3, doc: How many other hits it may have in a project of any size.}
  check_semgrep:
    default: false
    doc: Try each Semgrep rule on its fixtures with the `semgrep` on PATH, and leave out any that fails.
  witnesses:
    type: path
    default: witnesses.yaml
    doc: How the project's tests are run. The default is for the sample history.
  scan: {type: path, doc: "A folder of other code, to be searched with the qualified rules."}
  runner: {type: list, doc: "A command that runs a witness in place of bubblewrap."}
  witness_seconds: {default: 10, doc: The time limit of one run of a witness.}
  witness_megabytes: {default: 256, doc: Its memory limit.}
  witness_processes: {default: 8, doc: Its limit on processes and threads.}
  witness_repeats: {default: 3, doc: How often each side must give the same result.}

defaults:
  model:
    model: "{{ params.model }}"
    fallback: "{{ params.fallback_model }}"

phases:
  compare:
    doc: List the guards, bounds and calls that each fix changed.
    file: phases/compare.yaml
  classify:
    doc: Give each fix a family and the invariant that it establishes.
    file: phases/classify.yaml
  qualify:
    doc: Mine a rule from each fix, put rules through the gates, and run a witness on both sides of the fix.
    file: phases/qualify.yaml
  record:
    doc: Bind the evidence in a record, write the rules, and scan other code.
    file: phases/record.yaml

default: [qualifications, rule_candidates, qualified_rules, rule_index, counts, rule_feed, findings]

# What `run` counts at its end, and how `why` sums up a commit.
funnel:
  commits read: commits
  fixes: fixes
  rules qualified: backed
why: phases/why.j2
