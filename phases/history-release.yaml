# The rows and the words that the history pipeline gives to release.yaml. See docs/how-to/release.md.
version: 1

include: [training-rows.yaml]

nodes:
  release_facts:
    op: collect
    over: security_commits
    columns:
      gold: {count: security_commits.quality_tier == 'gold' and security_commits.split != 'excluded'}
      cwe_sources: {list: security_commits.cwe_source}
      guessed: {count: is_category_guessed}
      inferred: {count: is_inferred}
      repo: {first: security_commits.repo}
      projects: {set: commits.project}

  repositories:
    op: git_repositories
    repo: "{{ params.repo }}"
    revs: "{{ params.revs }}"
    name: "{{ params.repo_name }}"

  credits:
    op: collect
    over: repositories
    columns:
      lines:
        list: >-
          '`' ~ repositories.repo | replace('`', "'") ~ '` at ' ~ (repositories.tip or 'no commit') ~ ', with '
          ~ ('a licence that could not be read' if repositories.licences is none
          else 'its licence in ' ~ repositories.licences | join(', ') if repositories.licences else 'no licence file')

  anchors:
    doc: A negative follows its fix into validation, so that both labels get there.
    op: group
    over: split
    links: {group: groups.group}
    columns:
      anchor: {min: kin.group if is_candidate else drawn.inherited}

  released_fixes:
    op: select
    over: security_commits
    columns: [../schema/commit-columns.yaml, ../schema/label-columns.yaml, ../schema/release-columns.yaml]

  released_negatives:
    op: select
    over: negatives
    columns:
      - ../schema/commit-columns.yaml
      - ../schema/negative-columns.yaml
      - ../schema/unflagged-columns.yaml
      - ../schema/release-columns.yaml

phases:
  function_rows:
    doc: Take the vulnerable functions, their fixed twins and untouched ones from the default configuration's fixes.
    file: function-rows.yaml
    with:
      fixes: training_fixes
      repo: "{{ params.repo }}"
      advisory_texts: cited_texts.texts
      analysis_texts: "[judged.vuln_summary, judged.fix_summary, judged.sink]"
      project: commits.repo
      fix_date: commits.date
      fix_cwe: labels.cwe
      fix_labeller: labels.labeller
      ratio: "{{ params.negatives_per_fix }}"

  card:
    doc: Write the release's folder, with its card and datasheet.
    file: release.yaml
    with:
      rows: anchors
      group: anchors.anchor or groups.group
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
      sources: ["{{ credits.lines }}"]
      configs:
        default:
          doc: >
            {% if release_facts.gold %}Gold fixes{% else %}Weak fixes, since there is no gold one,{% endif %} and
            negatives that match them in project, time, language and size, with one row for each change. Advisories'
            ids and changelogs are removed, since they give the label away. Split it your own way by `repo`, `date` or
            `group`. The fixes come first, so shuffle the rows.
          from: [training_fixes, training_negatives]
          roles: [key, feature, label, metadata]
          splits: &splits [train, validation, eval]
        functions:
          doc: >
            The functions of those fixes that are likely the vulnerable ones, since the fix changed no other or its
            advisory or analysis names them. Each is followed by its fixed twin. Untouched functions of like size, from
            the files of the project's fixes, are the other benign rows. No body occurs twice.
          from: function_rows
          splits: *splits
        full:
          doc: >
            The flagged commits, gold or weak, and their negatives, with every public column and nothing removed. It
            is for audit: its ids, changelogs and audit columns give the label away.
          from: [released_fixes, released_negatives]
          splits: *splits
      labellers:
        rules: "Rules' label: patterns and a linear ranker, with no language model"
        advisory: The advisories' label
        user: Corrected by the dataset's author
        sampled: "Unlabelled: a commit that was not flagged, or a function that a fix left alone"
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
        - >-
          **A category may be a guess.** For {{ release_facts.guessed }} of all flagged commits nothing named the kind
          of flaw, and a linear model guessed it. `is_category_guessed` marks them, and many are wrong.
        - >-
          **Shortcuts.** {% if shortcut_audit.auc is none %}There are too few rows to tell whether size, project and
          date give the label away.{% else %}From size, project and date alone, a linear model guesses the labels of
          `default` with an AUC of {{ '%.2f' | format(shortcut_audit.auc) }}, over {{ shortcut_audit.rows }} rows in
          five folds. Chance is 0.5. Above 0.55, a model may learn those in place of the flaw.{% endif %}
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
          message or a ranker's score, by an advisory that cites it, as the inferred fix of one that cites none, or as a
          twin of a flagged one. A commit that forks share is one row.
          Backports and equal diffs form groups, and {% if params.eval_projects or params.eval_share %}a project is in
          one split, with its forks{% else %}a group that starts before {{ params.split_date[:10] }} is in train,
          whole{% endif %}.
        labelling: >
          One pass judges each message and another each flagged diff. An advisory overrides both, and the author's
          corrections override all. No person checked any other label. `recipe/` has each prompt and rule.
        uses: >
          For defensive research on published fixes. It is no measure of a project's or a person's security, and it
          lacks most fixes whose message, paths and changelog say nothing.
        maintenance: >
          A refresh keeps the split's rule, so no row moves from eval to train with time, as long as new repositories
          are listed last. A wrong label is mended in the pipeline's corrections file.
