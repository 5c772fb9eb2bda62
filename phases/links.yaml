# Which candidates for an advisory's fix are accepted. The history and CVE pipelines share it. See docs/how-to/links.md.
# The pipeline must have a `git_links` node named `link_search`.
version: 1

args:
  flaws: {doc: The `osv_merge` node that `link_search` goes over.}
  judge: {doc: "The model that picks a candidate, or `rules`."}
  is_no_fix: {default: false, doc: Whether the user has said that a candidate's commit is no fix at all.}
  checks: {default: [], doc: The nodes that must pass before the file is written.}

params:
  min_link_confidence: {type: float, default: 0.7, doc: The confidence from which a link is accepted unconfirmed.}
  link_reviews: {type: path, doc: "A file with the columns `link`, `label` and `note`."}

define:
  # The order of the ids tells a model nothing of the ranks, and stays when the ranks move.
  shown_candidates: link_search.candidates | selectattr('view') | sort(attribute='sha') | list
  picked_change: shown_candidates[link_judge.candidate - 1].sha if link_judge.candidate
  # A backport shares the verdict on its original.
  is_picked: picked_change == link_candidates.item.change if link_judge.candidate is not none
  is_link_accepted: >-
    not is_no_fix and coalesce(link_reviewed.verdict, link_reviewed_change.verdict, is_picked,
    link_candidates.item.confidence >= params.min_link_confidence and not link_rival.found)
  # A link in the form that `git_fix` takes.
  inferred_link: >-
    {'repo': link_search.repo_url, 'sha': link_candidates.item.sha, 'kind': 'inferred', 'url': none,
    'record': flaws.osv_id}
  why_unlinked: >-
    ('no candidate was accepted' if link_search.candidates else 'no commit is a candidate') if link_search.repo
    else link_search._reason if link_search._reason not in ['withdrawn', 'no CVE', 'cites a commit']
  models_word: >-
    link_judge._model ~ (' picked it: ' if is_picked else ' picked another: ' if picked_change else ' picked none: ')
    ~ link_judge.reason[:300] if is_picked is not none
  reviewers_word: >-
    ('a review accepted it' if link_reviewed.verdict else 'a review rejected it')
    ~ (': ' ~ link_reviewed.note if link_reviewed.note else '') if link_reviewed.found
  candidate_link: (flaws._key ~ '/' ~ link_candidates.item.sha[:7]) | upper
  typed_link: link_reviews_file.link | upper | regex_replace(patterns.typed_link, '$1/$2')
  typed_verdict: link_reviews_file.label is matching(patterns.typed_yes)

patterns:
  typed_link:
    doc: An advisory and a commit. The groups are the advisory's id and the commit's first seven digits.
    any: '^\s*(\S+?)[\s/]+([0-9A-F]{7})[0-9A-F]*\s*$'
    matches: [CVE-2099-0001/0123456789AB, CVE-2099-0001 0123456]
  typed_yes: '(?i)^\s*(true|yes|y|1|1\.0|right|accept(ed)?)\s*$'
  typed_no: '(?i)^\s*(false|no|n|0|0\.0|wrong|reject(ed)?)\s*$'

nodes:
  link_judge:
    op: model
    over: link_search
    where:
      no model is set, or there is no candidate: shown_candidates
    model: "{{ args.judge }}"
    system: ../prompts/link.md
    prompt: ../prompts/link.j2
    schema: ../schema/link.json
    rules: ../rules/no-link.yaml
    # Without an answer, the confidence decides.
    max_failed: 1

  link_candidates: {op: explode, over: link_search, items: link_search.candidates, key: sha}

  link_reviews_file:
    op: read
    path: "{{ params.link_reviews }}"
    key: link
    types: {link: string, label: string, note: string}
    optional: [note]

  link_verdicts:
    doc: A review has ADVISORY/COMMIT under `link`, and true or false under `label`.
    op: check
    over: link_reviews_file
    where:
      no label: link_reviews_file.label | trim
    assert:
      it names a link: link_reviews_file.link | upper is matching(patterns.typed_link)
      the label is known: typed_verdict or link_reviews_file.label is matching(patterns.typed_no)
    unique:
      link: typed_link

  link_verdict_rows:
    op: lookup
    over: link_verdicts
    from: link_candidates
    "on": typed_link
    match: candidate_link

  link_verdicts_used:
    doc: A review names a commit that is no candidate for that advisory. To add such a commit, use corrections.csv.
    op: check
    over: link_verdict_rows
    assert:
      it names a candidate: link_verdict_rows.found
    max_failed: 1

  link_reviewed: &reviewed
    op: lookup
    over: link_candidates
    from: link_verdicts
    "on": candidate_link
    match: typed_link
    columns: {verdict: typed_verdict, note: link_reviews_file.note}

  link_reviewed_change:
    <<: *reviewed
    "on": (flaws._key ~ '/' ~ link_candidates.item.change[:7]) | upper

  link_rival:
    doc: Whether the user accepted another commit for the advisory.
    op: lookup
    over: link_candidates
    from: link_verdicts_used
    "on": flaws._key | upper
    match: typed_link[:-8] if typed_verdict

  link_decisions:
    op: select
    over: link_candidates
    columns:
      advisory: {value: flaws._key, type: string, doc: "Its CVE if it has one, and else its OSV id."}
      sha: {value: link_candidates.item.sha, type: string, doc: The candidate.}
      rank: {value: link_candidates.item.rank, type: int, doc: "Its place, from 1."}
      link_confidence:
        value: link_candidates.item.confidence
        type: float
        doc: "The probability that it is the fix or a backport of it, by the ranker alone."
      is_accepted: {value: is_link_accepted, type: bool, doc: Whether the datasets use it.}
      link_evidence:
        value: link_candidates.item.evidence + ([models_word, reviewers_word] | select | list)
        type: list<string>
        doc: The reasons for it and against it.
      link_decided_by:
        value: >-
          'user' if is_no_fix or link_reviewed.found or link_reviewed_change.found
          else link_judge._model if is_picked is not none else 'user' if link_rival.found else 'rules'
        type: string
        doc: "Who accepted or rejected it: `user`, a model, or `rules` for the ranker."

  inferred:
    op: lookup
    over: flaws
    from: link_decisions
    match: flaws._key if link_decisions.is_accepted
    columns:
      shas: {list: link_candidates.item.sha}
      commits: {list: "{'sha': link_candidates.item.sha, 'links': [inferred_link]}"}
      confidence: {min: link_candidates.item.confidence}
      decided_by: {set: link_decisions.link_decided_by}
      evidence: {first: link_decisions.link_evidence}

  links:
    doc: >
      Candidates for the fix of each advisory that cites no commit. They are inferred from the history, and no
      advisory says that they are right.
    op: export
    over: link_candidates
    file: advisory-links
    checks: [inferred, link_verdicts_used, "{{ args.checks }}"]
    review: {right: "true", wrong: "false", earlier: link_reviews_file, file: link-reviews.csv}
    columns:
      advisory: link_decisions.advisory
      sha: link_decisions.sha
      rank: link_decisions.rank
      link_confidence: link_decisions.link_confidence
      is_accepted: link_decisions.is_accepted
      link_evidence: link_decisions.link_evidence
      link_decided_by: link_decisions.link_decided_by
      subject: {value: link_candidates.item.subject, type: string, doc: The commit's subject.}
      summary: {value: "(flaws.summary or flaws.details or '')[:300]", type: string, doc: The advisory's title.}
      repo: link_search.repo
      link: {value: link_candidates._key, type: string, role: key, doc: "ADVISORY/SHA, as a review names it."}
