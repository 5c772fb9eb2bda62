# No change may be on both sides of the split, so all its copies go together.
version: 1

params:
  split_date: {type: date, default: 2024-01-01, doc: Groups that start on or after it are eval.}
  max_leaking: {type: float, default: 1, doc: The share of rows that may resemble a row across the split.}

define:
  joins_by_diff: not (commits.is_large_merge or copies.found)

nodes:
  copies:
    doc: Drawn commits whose diff turns out to be a flagged one's.
    op: lookup
    over: drawn
    from: candidates
    "on": patches.normalised_hash
    match: patches.normalised_hash

  groups:
    op: group
    over: commits
    links:
      kin: kin.group
      diff: patches.normalised_hash if joins_by_diff
      near copy: {value: patches.added_line_hashes if joins_by_diff, min_overlap: 0.8, min_shared: 3}
    prefer: [is_candidate, is_drawn, not commits.is_merge, patches._status == 'ok']
    columns:
      has_flagged: {any: triage.is_security_fix or is_candidate or copies.found}

  split:
    op: split
    over: groups
    where:
      neither flagged nor drawn as a negative: is_candidate or is_drawn
      twin of a flagged commit: is_candidate or corrected.found or not groups.has_flagged
    date: commits.date
    at: "{{ params.split_date }}"
    group: groups.group
    side: projects.side
    exclude: commits.is_large_merge

  leakage:
    doc: >
      These rows share half of their added lines with a row across the split, which is too little for
      grouping. If two are one change, join them with `oraclebuild set same_change=SHA+SHA`. To fail
      the run above a share of such rows, set max_leaking.
    op: check
    over: split
    where:
      excluded: split.split != 'excluded'
    apart:
      side: split.split
      features: patches.added_line_hashes
      min_overlap: 0.5
      min_shared: 3
    max_failed: "{{ params.max_leaking }}"
