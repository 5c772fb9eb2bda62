# This needs no model, so a leak stops the run before anything is paid for.
version: 1

params:
  same_change: {type: list, default: [], doc: "CVEs to put in one group, each set written CVE+CVE."}
  max_leaking: {type: float, default: 1, doc: The share of rows that may resemble a row across the split.}

nodes:
  groups:
    op: group
    over: fixes
    links:
      # The first link decides a group's side, and a backport has the same diff.
      diff: fixes.normalised_hashes
      change: fixes.change_id
      commit: fixes.shas
      near copy: {value: fixes.added_line_hashes, min_overlap: 0.8, min_shared: 3}
      declared: params.same_change | select('matching', '(?i)(^|[+ ])' ~ cves.cve ~ '($|[+ ])') | list

  split:
    op: split
    over: groups
    group: groups.group
    shares: {train: 0.91, eval: 0.09}

  shared:
    doc: No commit or patch of the published rows may be on both sides of the split.
    op: check
    over: split
    apart:
      side: split.split
      features: (fixes.patch_commits | map(attribute='sha') | list) + [fixes.change_id]
      min_overlap: 0.01

  leakage:
    doc: >
      These rows share half of their added lines with a row across the split, which is too little for
      grouping. If two are one change, join them with `oraclebuild set same_change=CVE+CVE`. To fail
      the run above a share of such rows, set max_leaking.
    op: check
    over: split
    apart:
      side: split.split
      features: fixes.added_line_hashes
      min_overlap: 0.5
      min_shared: 3
    max_failed: "{{ params.max_leaking }}"
