# The columns that security-commits and negatives share. A column that copies another takes its
# type and doc from it, unless it gives its own.

sha: {value: commits.sha, role: key}
repo: {value: commits.repo, role: metadata}
date: {value: commits.date, role: metadata}
subject: {value: commits.subject, role: feature}
body: {value: commits.body, role: feature}
diff: {value: patches.view, role: feature}
diff_chars:
  value: patches.view_chars
  role: feature
  doc: The length of `diff` in characters before it was cut at 24000.
diff_truncated: {value: patches.view_truncated, role: feature, doc: Whether `diff` was cut.}
diff_status:
  value: >-
    (patches._reason | split(':') | first) if patches._status != 'ok'
    else 'ok' if patches.view_chars else 'empty'
  type: string
  role: metadata
  doc: >
    ok, or empty for a commit that changes nothing. Otherwise why there is no patch:
    shallow-boundary, missing-object, unreadable-object or too-large.
language: {value: changes.language, role: feature}
is_merge: {value: commits.is_merge, role: feature}
is_bot: {value: commits.is_bot, role: metadata}
cve:
  value: (commits.cve + (cited.cves or [])) | unique | sort
  type: list<string>
  role: audit
  doc: >
    The CVE ids that the message names, and those of the advisories that cite the commit. If `link_confidence` is
    set, the advisories cite none, and the link is inferred.

near_dup_subject_hash:
  value: subjects.hash
  role: metadata
group:
  value: groups.group
  role: metadata
  doc: >
    The earliest commit of the same change. Backports, cherry-picks, near-identical subjects, equal
    normalised diffs, near copies, commits that name one and the same single CVE, a fix and its
    follow-ups, and a small merge with what it brings are one group.
is_canonical:
  value: groups.is_canonical
  role: metadata
  doc: True for one row of each group, a non-merge if there is one.
split:
  value: split.split
  role: split
  doc: >
    train if the group's earliest row is before the split date, else eval. A merge of more than five
    commits, or a group with no date, is excluded. In a split by project it is the project's side, and
    a row is excluded if its group has a row in an earlier-listed project on the other side.

candidate_fingerprint:
  value: >-
    [commits.sha, commits.subject, commits.body, patches.patch_sha256]
    | map('default', '') | join('\u0000') | sha256
  type: string
  role: provenance
  doc: The sha256 of `sha`, `subject`, `body` and `patch_sha256`, joined by NUL bytes.
patch_sha256: {value: patches.patch_sha256, role: provenance}
change_id: {value: patches.change_id, role: provenance}
patch_format: {value: patches.patch_format, role: provenance}
patch_commits: {value: patches.patch_commits, role: provenance}
triage_record:
  value: triage._record
  role: provenance
  doc: The hash of the triage pass's record; null if a hosted model was not asked, since the ranker skipped the commit.
