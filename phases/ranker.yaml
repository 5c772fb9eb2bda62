# What the learned ranker sees of a commit. The history pipeline and the one that trains the ranker share this
# file, so that both use the same features. See docs/reference/ranker.md.
version: 1

args:
  rows: {doc: The node that has the commits to look at.}
  condition: {default: null, doc: Which of them to score.}
  needs_diff: {default: true, doc: Which of them are also judged by their diffs.}
  is_masked: {default: false, doc: Whether the ids of advisories are hidden from the ranker.}
  label: {default: null, doc: "To train, whether a commit is a fix."}
  message_weights: {default: null, doc: "To score, the weights of the model that sees no diff."}
  diff_weights: {default: null, doc: Those of the model that sees the diff too.}

patterns:
  advisory_id:
    doc: An advisory's id or address, and GitHub's subject for its private fork.
    any:
      - '(?i)https?://\S*(advisor|cve|hackerone|huntr)\S*'
      - '(?i)\b(CVE[-_ ]?\d{4}[-_]\d+|GHSA(-\w{4}){3}|(RUSTSEC|PYSEC|OSV|GO|ZDI)-\d+-\d+|CWE-\d+)'
      - '^Merge (commit from fork|pull request from)'
    matches: [Fix CVE-2099-0001, Merge commit from fork]
    does_not_match: ["Merge pull request #12 from someone/fix"]

define:
  # A contributor's name is no evidence.
  plain_subject: commits.subject[:300] | regex_replace('^(Merge pull request .\d+ from )[^/ ]+/', '$1')
  ranked_subject: plain_subject | regex_replace(patterns.advisory_id, '') if is_masked else plain_subject
  ranked_body: commits.body[:1500] | regex_replace(patterns.advisory_id, '') if is_masked else commits.body[:1500]
  ranked_notes: (changes.notes or '')[:600] | regex_replace(patterns.advisory_id, '') if changes.source_files
  id_signals: "['advisory-id', 'private-fork-merge', 'security-report', 'many-advisories']"
  has_masked_signal: is_masked and rule_signals.signals | select('in', id_signals) | list
  path_words: changes.paths[:8] | join(' ') | regex_replace('\.\w+', '') if changes.paths

nodes:
  rule_signals:
    op: model
    over: rows
    where: "{{ args.condition }}"
    model: rules
    schema: ../schema/triage.json
    rules: ../rules/triage.yaml

  message_scores:
    op: fit
    over: rule_signals
    features: &message_features
      subject: ranked_subject
      # With the subject's words here too, what is learnt of a word in one place counts in the others.
      message: "[ranked_subject, ranked_body, ranked_notes] | select | join(' ')"
      notes: ranked_notes
      paths: path_words
      signal: rule_signals.signals | reject('in', id_signals) | list if is_masked else rule_signals.signals
      rules_flag: rule_signals.is_security_fix and not has_masked_signal
      files: changes.files
      source_files: "[[changes.source_files or 0, 4] | min]"
      has_tests: (changes.test_files and changes.source_files) | bool
      is_merge: commits.is_merge
      is_large_merge: commits.is_large_merge
      is_backport: commits.copied_from | bool
      first_word: ranked_subject | lower | regex_findall('^[a-z]{1,7}')
      names_issue: "'#' in ranked_subject"
      subject_length: ranked_subject | length
      body_length: (ranked_body | length) / 100
      trailer: commits.trailers
      rules_score: "['%.1f' | format(rule_signals.confidence)] if not has_masked_signal"
      extension: changes.paths[:20] | join(' ') | regex_findall('\.(\w+)(?:\s|$)') if changes.paths
      test_files: changes.test_files
      doc_files: changes.doc_files
      only_docs: changes.doc_files == changes.files
      only_tests: (changes.test_files and not changes.source_files) | bool
    label: "{{ args.label }}"
    weights: "{{ args.message_weights }}"

  changed_lines:
    op: git_lines
    over: rule_signals
    where:
      its message and paths decide: needs_diff
    repo: "{{ params.repo }}"
    max_failed: 1

  diff_scores:
    op: fit
    over: changed_lines
    features:
      <<: *message_features
      added: changed_lines.added | regex_replace(patterns.advisory_id, '')
      deleted: changed_lines.deleted
      lines_added: changed_lines.lines_added
      lines_deleted: changed_lines.lines_deleted
      hunks: changed_lines.hunks
      adds_source: changed_lines.lines_added > 0
      grows: changed_lines.lines_added > changed_lines.lines_deleted
    label: "{{ args.label }}"
    weights: "{{ args.diff_weights }}"
