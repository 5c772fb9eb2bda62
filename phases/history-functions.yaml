# What the history pipeline gives to functions.yaml. See docs/how-to/functions.md.
version: 1

nodes:
  cited_texts:
    op: lookup
    over: candidates
    from: advisory_flaws
    "on": cited.flaws
    columns:
      texts: {list: "advisory_flaws.summary ~ '\\n' ~ advisory_flaws.details"}

phases:
  extract:
    doc: Write the functions, without those of eval whose body is also in train.
    file: functions.yaml
    with:
      fixes: candidates
      condition:
        large merge: not commits.is_large_merge
      repo: "{{ params.repo }}"
      advisory_texts: cited_texts.texts
      analysis_texts: "[judged.vuln_summary, judged.fix_summary, judged.sink]"
      checks: [leakage]
      about: >
        Each function that a flagged commit changed, before and after. This file holds source code. The
        licence of the repository that `repo` names applies to it, as of each row's commit, and a
        vendored file keeps its own. Check both before you share it.
      fix_columns:
        sha: {value: commits.sha, role: metadata, doc: "The fix, which is a row of security-commits."}
        repo: {value: commits.repo, role: metadata}
      label_columns:
        cve:
          value: "(commits.cve + (cited.cves or [])) | unique | sort"
          type: list<string>
          role: audit
          doc: The fix's CVE ids.
        category: {value: labels.category, type: string, role: label, doc: The fix's kind of flaw.}
        cwe: {value: labels.cwe, role: label}
        label_confidence: {value: labels.confidence, type: float, role: label, doc: How sure the fix's label is.}
        labeller: {value: labels.labeller, role: provenance}
        provenance: {value: labels.provenance, role: provenance}
        quality_tier: {value: labels.quality_tier, role: provenance}
        group: {value: groups.group, role: metadata, doc: The fix's group of backports and merges.}
        is_canonical:
          value: groups.is_canonical
          role: metadata
          doc: True for the functions of one fix of each group.
