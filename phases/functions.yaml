# The target `functions` of the history pipeline. See docs/functions.md.
version: 1

include: [function-split.yaml]

nodes:
  cited_texts:
    op: lookup
    over: candidates
    from: advisory_flaws
    "on": cited.flaws
    columns:
      texts: {list: "advisory_flaws.summary ~ '\\n' ~ advisory_flaws.details"}

  pairs:
    op: git_functions
    over: candidates
    where:
      large merge: not commits.is_large_merge
    repo: "{{ params.repo }}"
    named_in:
      advisory: cited_texts.texts
      analysis: "[judged.vuln_summary, judged.fix_summary, judged.sink]"
    # A fix or a file that cannot be read is warned of.
    max_failed: 1

  functions:
    doc: >
      Each function that a flagged commit changed, before and after. This file holds source code. The
      licence of the repository that `repo` names applies to it, as of each row's commit, and a
      vendored file keeps its own. Check both before you share it.
    op: export
    over: pairs
    where:
      its body is also in train: not in_train.found
    checks: [leakage]
    columns:
      - sha: {value: commits.sha, role: metadata, doc: "The fix, which is a row of security-commits."}
        repo: {value: commits.repo, role: metadata}
      - ../schema/function-columns.yaml
      - cve: {value: "(commits.cve + (cited.cves or [])) | unique | sort", type: list<string>, role: audit, doc: The fix's CVE ids.}
        category: {value: labels.category, type: string, role: label, doc: The fix's kind of flaw.}
        cwe: {value: labels.cwe, role: label}
        label_confidence: {value: labels.confidence, type: float, role: label, doc: How sure the fix's label is.}
        labeller: {value: labels.labeller, role: provenance}
        provenance: {value: labels.provenance, role: provenance}
        quality_tier: {value: labels.quality_tier, role: provenance}
        group: {value: groups.group, role: metadata, doc: The fix's group of backports and merges.}
        is_canonical: {value: groups.is_canonical, role: metadata, doc: True for the functions of one fix of each group.}
