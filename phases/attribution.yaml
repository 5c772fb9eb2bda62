# The target `attribution`: who introduced each flaw, and where training would help. All of it is
# private. docs/how-to/attribution.md explains the method.
version: 1

include: [skill-gap.yaml]

params:
  fixes: {type: path, doc: "A file with a `sha` column, whose commits are taken in place of the flagged ones."}
  ignore_revs: {type: list, default: [], doc: "Commits to see through, besides those in .git-blame-ignore-revs."}

define:
  # One project's mailmap must not rename another's authors.
  mailmap_of_fix: >-
    (blame_files.by_repo[fix_repos.repo or ''] or {}).mailmap if blame_files.by_repo else blame_files.mailmap

nodes:
  blame_files:
    op: git_files
    repo: "{{ params.repo }}"
    files: {mailmap: .mailmap, ignored: .git-blame-ignore-revs}
    several: true
    private: true

  fixes_file:
    op: read
    path: "{{ params.fixes }}"
    key: sha
    types: {sha: string, repo: string, cwe: string, cve: string}
    optional: [repo, cwe, cve]
    repeats: true

  fixes_found:
    op: git_resolve
    over: fixes_file
    from: commits
    commit: fixes_file.sha
    project: fixes_file.repo
    any_full_id: true
    max_failed: 0.999

  listed_fixes:
    op: collect
    over: fixes_found
    by: fixes_found.sha
    columns:
      cwe: {min: "fixes_file.cwe | regex_findall('\\d+') | first"}
      has_id: {any: "((fixes_file.cwe or '') ~ (fixes_file.cve or '')) is matching('\\d')"}

  fix_kinds:
    op: lookup
    over: "{{ 'listed_fixes' if params.fixes else 'candidates' }}"
    from: listed_fixes
    columns: {has_id: listed_fixes.has_id}

  ignore_revs_named:
    doc: Give each of `ignore_revs` as 7 or more digits of a commit's id.
    op: check
    over: blame_files
    assert:
      they are ids: not params.ignore_revs | reject('matching', '^[0-9a-fA-F]{7,64}$') | list

  szz:
    doc: The repository lacks a listed commit, or some of its history. `szz_status` says which.
    op: git_szz
    over: "{{ 'listed_fixes' if params.fixes else 'candidates' }}"
    repo: "{{ params.repo }}"
    ignore: "[blame_files.ignored] + params.ignore_revs"
    # A listed fix may be of an ordinary bug, unless it has a CVE or a CWE.
    is_vulnerability: fix_kinds.has_id or not fix_kinds.found
    # A row whose history is incomplete is still published, and `szz_status` says why.
    max_failed: 1

  fix_repos:
    op: lookup
    over: "{{ 'listed_fixes' if params.fixes else 'candidates' }}"
    from: commits
    columns: {repo: commits.repo}

  introducers:
    op: mailmap
    over: szz
    map: mailmap_of_fix
    name: szz.author_name
    email: szz.author_email

  attribution:
    doc: >
      The commit that likely introduced each flaw, by a heuristic that is often wrong, as
      docs/reference/measurements.md shows. It names people: keep it private, and judge nobody by it.
    op: export
    over: "{{ 'listed_fixes' if params.fixes else 'candidates' }}"
    file: private/attribution
    # The skill gap reads the whole history, which a list of fixes alone does not call for.
    checks: "{{ ['ignore_revs_named'] + ([] if params.fixes and not params.teams else ['skill_gap']) }}"
    columns:
      sha: {value: szz._key, role: key, doc: The fix.}
      repo: {value: fix_repos.repo, type: string, doc: Its repository; null if no branch or tag has the fix.}
      szz_introducers: szz.introducers
      szz_primary_intro_sha: szz.primary
      szz_primary_introducer: {value: introducers.name, doc: "Its author's name, by the mailmap."}
      szz_primary_email: {value: introducers.email, doc: "Its author's address, by the mailmap."}
      szz_primary_path: szz.path
      szz_n_introducers: szz.n_introducers
      szz_confidence: szz.confidence
      szz_evidence: szz.evidence
      szz_status:
        value: szz.status or szz._reason | split(':') | first
        type: string
        doc: >
          ok; partial if a limit or a missing file left some lines out; no-lines if the fix touches no
          earlier code; or shallow-boundary, missing-object, unreadable-object or too-large.
      szz_days_lived: szz.days_lived
