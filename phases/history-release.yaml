# The rows and the words that the history pipeline gives to release.yaml. See docs/release.md.
version: 1

patterns:
  private_fork_subject:
    doc: GitHub writes these subjects only for an advisory's private fork, so they give the label away.
    any: '^Merge (commit from fork|pull request from GHSA)'
    matches: [Merge commit from fork, Merge pull request from GHSA-aaaa-bbbb-cccc]
    does_not_match: ["Merge pull request #12 from someone/fix", Copy the parser from fork]

define:
  is_merge_of_private_fork: commits.subject is matching(patterns.private_fork_subject)

nodes:
  release_facts:
    op: collect
    over: security_commits
    columns:
      gold: {count: security_commits.quality_tier == 'gold' and security_commits.split != 'excluded'}
      cwe_sources: {list: security_commits.cwe_source}
      inferred: {count: is_inferred}
      repo: {first: security_commits.repo}
      projects: {set: commits.project}

  masked:
    op: mask
    over: split
    texts:
      # The body of such a merge starts with the fix's own subject.
      subject: >-
        commits.body | regex_replace('(?s)^[\s*]*([^\n]*).*', '$1')
        if is_merge_of_private_fork else commits.subject
      body: commits.body | regex_replace('^[\s*]*[^\n]*', '') if is_merge_of_private_fork else commits.body
    diffs: {diff: patches.view}
    ids: cited.advisories

  released_negatives:
    op: select
    over: negatives
    columns:
      - ../schema/commit-columns.yaml
      - ../schema/negative-columns.yaml
      - &unflagged
        is_security_fix:
          value: false
          type: bool
          role: label
          labelled_by: labeller
          doc: "False for a negative, which is only assumed to be no fix."
        labeller:
          value: "'user' if corrected.found else 'sampled'"
          type: string
          role: provenance
          doc: "`sampled` for a negative that nobody judged."

  training_fixes:
    op: select
    over: security_commits
    where:
      in no split: security_commits.split != 'excluded'
      weak: security_commits.quality_tier == 'gold' or not release_facts.gold
    columns:
      - ../schema/commit-columns.yaml
      - ../schema/label-columns.yaml
      - &masked
        subject:
          value: masked.subject
          role: feature
          doc: "The first paragraph of the message, without addresses or advisories' ids."
        body:
          value: masked.body
          role: feature
          doc: "The rest of the message, likewise, and without identity trailers."
        diff:
          value: masked.diff
          role: feature
          doc: "The patch for reading, likewise, and without changelogs: source, then tests, then the rest."
        # The length before masking would tell that something was removed.
        diff_chars: {value: masked.diff | length, type: int, role: feature, doc: The length of `diff` in characters.}

  training_negatives:
    op: select
    over: negatives
    where:
      in no split: negatives.split != 'excluded'
    columns: [../schema/commit-columns.yaml, *unflagged, *masked]

phases:
  card:
    doc: Write the release's folder, with its card and datasheet.
    file: release.yaml
    with:
      facts: release_facts
      title: >-
        {{ params.title or 'Security fixes in ' ~ ((release_facts.projects | length) ~ ' projects'
        if release_facts.projects | length > 1 else release_facts.repo or 'a git history') }}
      description: >
        Commits that fix a security flaw, each with its message, diff and labels, and commits that were not flagged.
        {% if not release_facts.gold %}**No row is gold, so the default configuration holds the weak ones.**{% endif %}
      tags: [vulnerability-fixes]
      terms:
        - Messages and diffs are the work of the repository's authors, and keep its licence as of each commit.
        - Ids, weaknesses and scores that come from an advisory keep the terms of the database that published it.
      configs:
        default:
          doc: >
            {% if release_facts.gold %}Gold fixes{% else %}Weak fixes, since there is no gold one,{% endif %} and
            negatives, with only the key, features and labels. Advisories' ids and changelogs are removed, since they
            give the label away. The negatives match all flagged commits, so they may far outnumber these fixes. The
            fixes come first, so shuffle the rows.
          from: [training_fixes, training_negatives]
          roles: [key, feature, label]
        full:
          doc: >
            Every flagged commit, gold or weak, and every negative, with every public column and nothing removed. It
            is for audit: its ids, changelogs and audit columns give the label away.
          from: [security_commits, released_negatives]
      labellers:
        advisory: The advisories' label
        user: Corrected by the dataset's author
        sampled: "Unlabelled: drawn from the commits that were not flagged"
      cautions:
        - >
          **Train on gold.** A gold row is a change of source that an advisory cites, or was corrected by the author,
          or confirmed from its diff by a model. A weak row is a guess from its wording, or is cited but changes no
          source or looks like a release. Many are wrong. {% if not release_facts.gold %}This release has no gold row,
          so every fix in it is weak.{% endif %}
        - >-
          **An inferred link is not a citation.** {{ release_facts.inferred }} of the fixes were matched by a ranker to
          an advisory that cites no commit, and have its CVE, CWE and score. They are gold only if a model or the
          author confirmed the match.
        - >-
          **A CWE may be only its category's usual one.** Of the CWEs of all flagged commits,
          {{ release_facts.cwe_sources | select('eq', 'category') | list | length }} are that,
          {{ release_facts.cwe_sources | select('eq', 'advisory') | list | length }} come from an advisory,
          {{ release_facts.cwe_sources | select('eq', 'labeller') | list | length }} from a labeller and
          {{ release_facts.cwe_sources | select('eq', 'user') | list | length }} from the author, as `cwe_source` says.
        - "**Negatives are unlabelled.** Nobody confirmed that they fix no flaw, and some will."
        - >-
          **CVSS is as of the fix.** A score is the advisory's or a model's view of the flaw then, and not of any
          system today.
        - "**Agreement is not accuracy.** The passes over a message and its diff can agree and both be wrong."
        - >-
          **Balanced slots do not disprove bias.** A judge that picks its first and second choice equally often, or
          classes of equal size, can still favour one model or one style of commit.
        - "**A provider's terms may restrict training on its output.** Check those of each model that is named below."
        - "**Wording still tells.** Words such as \"vulnerability\" remain, and the fixes were found by such words."
      datasheet:
        motivation: To train and evaluate tools that recognise security fixes, on fixes that are already published.
        composition: >
          A row is one commit. Author and committer fields are left out, identity trailers are removed and addresses
          are masked. Names in prose remain, and a commit's id leads to its author.
        collection: >
          Every commit of the repository's branches and tags, or of `revs`, was read. A commit is flagged by its
          message, by an advisory that cites it, as the inferred fix of one that cites none, or as a twin of a flagged
          one. A commit that forks share is one row.
          Backports and equal diffs form groups, and {% if params.eval_projects or params.eval_share %}a project is in
          one split, with its forks{% else %}a group that starts before {{ params.split_date[:10] }} is in train,
          whole{% endif %}.
        labelling: >
          One pass judges each message and another each flagged diff. An advisory overrides both, and the author's
          corrections override all. No person checked any other label. `recipe/` has each prompt and rule.
        uses: >
          For defensive research on published fixes. It is no measure of a project's or a person's security, and it
          lacks the fixes whose message, paths and changelog say nothing.
        maintenance: >
          A refresh keeps the split's rule, so no row moves from eval to train with time, as long as new repositories
          are listed last. A wrong label is mended in the pipeline's corrections file.
