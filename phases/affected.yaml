# The target `affected`: the releases that each flaw affects. docs/how-to/affected.md explains the method.
# attribution.yaml reads the param `fixes`.
version: 1

params:
  prereleases: {default: false, doc: Whether `affected` counts release candidates and the like as releases.}

define:
  typed_cves: >-
    (fixes_file.cve or '') | upper | regex_findall('CVE[\W_]+\d{4}[\W_]+\d+') | map('regex_replace', '[\W_]+', '-')
    | list
  typed_other_id: (fixes_file.cve or '') | trim | regex_replace(patterns.no_id, '')
  is_named_flaw: stated._key is not matching('^[0-9a-f]{40,}$')

patterns:
  no_id:
    doc: What people write for a flaw that has no id. It must not join its rows.
    any: '(?i)^(\W*|n\W?a\W?|none|null|nan|no\b.*|not\b.*|unknown|unassigned|tb[ad]|pending|todo|0|false)$'
    matches: [n/a, "-", No CVE, TBD]
    does_not_match: ["VU#123456", NOKIA-7]

nodes:
  listed_flaws:
    op: collect
    over: fixes_found
    by: typed_cves or typed_other_id or fixes_found.sha
    columns: {shas: {set: fixes_found.sha}}

  flagged_flaws:
    op: collect
    over: candidates
    where:
      large merge: not commits.is_large_merge
    # A link that only the ranker accepted is too unsure to go into an OSV record.
    by: (cited.flaws if is_cited else cited.confirmed_flaws) or twins.group
    columns: {shas: {set: commits.sha}}

  stated:
    op: lookup
    over: "{{ 'listed_flaws' if params.fixes else 'flagged_flaws' }}"
    from: advisory_flaws
    columns: {ranges: advisory_flaws.ranges}

  releases:
    op: git_affected
    over: "{{ 'listed_flaws' if params.fixes else 'flagged_flaws' }}"
    repo: "{{ params.repo }}"
    revs: "{{ params.revs }}"
    flaw: stated._key if is_named_flaw
    ranges: stated.ranges
    prereleases: "{{ params.prereleases }}"

  affected_records:
    doc: An OSV record for each flaw that affects a release. Check one before you send it anywhere.
    op: export
    over: releases
    where:
      no release is affected: releases.record
      not the flaw's first fix: releases.is_first
    file: affected-versions-osv
    formats: jsonl
    columns:
      id: {value: releases.record.id, type: string, doc: "The flaw's id, or else `x_` and its fix."}
      modified: {value: releases.record.modified, type: string, doc: The date of its last fix.}
      affected: {value: releases.record.affected, type: json, doc: The affected tags and ranges.}
      references: {value: releases.record.references, type: json, doc: The fixes.}

  affected_disagreements:
    doc: The flaws whose advisories state other versions than were found. Either side may be wrong.
    op: export
    over: releases
    where:
      no advisory states versions: releases.only_found is not none
      they agree: releases.only_found or releases.only_stated
      not the flaw's first fix: releases.is_first
    file: affected-disagreements
    formats: [parquet, jsonl]
    columns:
      advisory: releases.flaw
      sha: releases.sha
      only_found: releases.only_found
      only_stated: releases.only_stated

  affected:
    doc: For each fix, the releases that its flaw affects, by a heuristic. The manual gives its accuracy.
    op: export
    over: releases
    file: affected-versions
    checks: [affected_records, affected_disagreements]
    columns:
      sha: releases.sha
      cve: releases.flaw
      affected_tags: releases.affected_tags
      first_affected_tag: {value: "(releases.affected_tags or []) | first", type: string, doc: The lowest of them.}
      fixed_tags: releases.fixed_tags
      status: releases.status
