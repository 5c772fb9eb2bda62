# The rows of the history release's default configuration, and the audit of their shortcuts. See docs/how-to/release.md.
version: 1

patterns:
  stock_subject:
    doc: The subject that git or a forge gives a merge. Some are written only for an advisory's private fork.
    any: '^Merge (commit|pull request|(remote-tracking )?branch|tag) '
    matches: [Merge commit from fork, "Merge pull request #12 from someone/fix"]
    does_not_match: [Merge the two parsers]
  security_tag:
    doc: A tag before a subject, which only fixes have.
    any: '(?i)^(\[(sec|security|vuln|vulnerability)\]:?|(\w+\()?(sec|security|vuln|vulnerability)\)?!?:) *'
    matches: ["security: escape it", "[Security] Escape it", "fix(security): escape it", "sec: cap it", "[VULN] cap it"]
    does_not_match: [Security is documented, "section: add one"]
  bare_subject:
    doc: What is left of a subject that only named an advisory.
    any: '(?i)^(\W|_|fix(e[sd])?|for|of|to|security|patch|address(e[sd])?|resolve[sd]?|issue|advisory|and)*$'
    matches: ["", "Fix for", "[] -"]
    does_not_match: [Fix the parser, "Fix #12"]

define:
  is_training_fix: is_candidate and (labels.quality_tier == 'gold' or not release_facts.gold)
  is_for_training: distinct.is_canonical and is_candidate or matched._status == 'ok'
  # Only fixes would have a bare subject, so it gives way to the body's first line or to the file's name.
  is_bare: >-
    masked.subject is matching(patterns.bare_subject) and (masked.subject != commits.subject or not masked.subject)
  first_line: masked.body | regex_replace('(?s)^[\s*-]*([^\n]*).*', '$1') | regex_replace(patterns.security_tag, '')
  has_first_line: first_line is not matching(patterns.bare_subject)
  has_no_subject: is_bare and not has_first_line
  first_file: (masked.diff | regex_findall('^diff --git .*/([A-Za-z_.-]+)\n') | first) or 'files'
  diff_size: (1 + masked.diff | length) | log

nodes:
  masked:
    op: mask
    over: split
    texts:
      subject: >-
        '' if commits.subject is matching(patterns.stock_subject)
        else commits.subject | regex_replace(patterns.security_tag, '')
      body: commits.body
    diffs: {diff: patches.view}
    ids: cited.advisories

  distinct:
    doc: Joins the copies of a change, so that one row stands for them.
    op: group
    over: split
    where:
      in no split: split.split != 'excluded'
      a weak fix: is_training_fix or not is_candidate
      no diff: masked.diff
    links:
      twin: twins.group
      diff: patches.normalised_hash
      masked diff: masked.diff | sha256
      near copy: {value: patches.added_line_hashes, min_overlap: 0.8, min_shared: 3}
    prefer: [is_candidate, corrected.found, is_cited, not commits.is_merge]

  matched:
    doc: Of the negatives, those that are most like this configuration's fixes.
    op: sample
    over: distinct
    where:
      a copy: distinct.is_canonical
    match: is_candidate
    ratio: "{{ params.negatives_per_fix }}"
    always: corrected.is_fix is false
    per: commits.project ~ ' ' ~ release_split
    near:
      size: diff_size * 1.5
      time: months / 24
      language: changes.language
      by a bot: 1 if commits.is_bot else 0
      is a merge: 0.5 if commits.is_merge else 0
    inherit: commits.sha

  own_fix:
    op: lookup
    over: distinct
    from: masked
    "on": matched.inherited
    columns: {group: groups.group, has_no_subject: has_no_subject}

  training_fixes:
    op: select
    over: security_commits
    where:
      weak, or a copy: is_for_training
    columns:
      - ../schema/commit-columns.yaml
      - ../schema/label-columns.yaml
      - &masked
        subject:
          value: >-
            'Update ' ~ first_file if has_no_subject or own_fix.has_no_subject
            else first_line if is_bare else masked.subject
          type: string
          role: feature
          doc: >
            The first paragraph of the message, without addresses or advisories' ids. If that leaves nothing, the
            body's first line. A fix with neither has `Update FILE`, and so do its negatives.
        body:
          value: masked.body | regex_replace('^[\s*-]*[^\n]*\s*', '') if is_bare and has_first_line else masked.body
          type: string
          role: feature
          doc: "The rest of the message, likewise, and without identity trailers."
        diff:
          value: masked.diff
          role: feature
          doc: "The patch for reading, likewise, and without changelogs: source, then tests, then the rest."
        # The length before masking would tell that something was removed.
        diff_chars: {value: masked.diff | length, type: int, role: feature, doc: The length of `diff` in characters.}
        diff_status:
        near_dup_subject_hash:
        is_canonical:
      - ../schema/release-columns.yaml

  training_negatives:
    op: select
    over: negatives
    where:
      not matched to a fix: is_for_training
    columns:
      - ../schema/commit-columns.yaml
      - ../schema/unflagged-columns.yaml
      - *masked
      - ../schema/release-columns.yaml

  shortcuts:
    doc: Guesses each label from what says nothing of the flaw.
    op: fit
    over: distinct
    where:
      not in the configuration: is_for_training
    label: is_candidate
    features:
      size: masked.diff | length
      sizes: "[diff_size | int, (diff_size + 0.5) | int ~ '+']"
      project: "[commits.project]"
      date: "[commits.date[:4], months // 48 ~ '+', commits.project ~ commits.date[:4]]"
    folds: 5
    # A fix and its negatives stay in one fold, or the other folds would lean the opposite way.
    group: own_fix.group or groups.group

  shortcut_audit:
    op: collect
    over: shortcuts
    columns:
      auc: {auc: "[is_candidate, shortcuts.score]"}
      rows: count
