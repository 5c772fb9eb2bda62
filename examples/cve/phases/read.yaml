# The sources. cases/read.yaml tests this file.
version: 1

include: [cve-links.yaml]

params:
  max_commits: {default: 3, doc: "The most commits that a fix may have, once backports are folded."}
  max_unreachable: {type: float, doc: "The share of fixes that may be unreachable. Unset: 0.9, or any with `clones`."}
  cwe_catalogue: {type: path, default: ../../../schema/cwe.json, doc: "MITRE's XML, zipped or not, or schema/cwe.json."}

nodes:
  records:
    op: osv
    path: "{{ params.advisories }}"
    ecosystems: "{{ params.ecosystems }}"
    ranges: true
    # A bad record is counted and warned of, unless next to nothing can be read.
    max_failed: 0.99

  cves:
    op: osv_merge
    over: records
    ranges: true

  candidates:
    op: select
    over: cves
    where:
      withdrawn: not cves.is_withdrawn
      no CVE: cves.cve
      no commit: cves.commits or is_inferred

  fixes:
    doc: A server could not be reached, or the run is --offline and no clone has the fix. The next run tries again.
    op: git_fix
    over: candidates
    commits: cves.commits or inferred.commits
    max_commits: "{{ params.max_commits }}"
    view_bytes: 32000
    max_failed: "{{ coalesce(params.max_unreachable, 1 if params.clones else 0.9) }}"

  fetched:
    op: collect
    over: candidates
    columns: {tried: count, had: {count: fixes._status == 'ok'}}

  reach:
    doc: >
      So many dead links and no live one point at the network or git's settings. `show fixes --status
      filtered` gives the reasons; mend the cause, then run again.
    op: check
    over: fetched
    assert:
      some fix can be fetched: fetched.had > 0 or fetched.tried < 20

  catalogue:
    op: cwe_catalogue
    catalogue: "{{ params.cwe_catalogue }}"
    other_labels: ["false"]
