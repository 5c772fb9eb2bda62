# The fixes, and what each changed. No model has a say in the delta.
version: 1

patterns:
  other_work:
    doc: A subject that names work besides the fix.
    any: '(?i)\b(refactor\w*|rewrit\w+|clean.?ups?|reformat\w*|(various|several|misc\w*) \w+)\b'
    matches: [Refactor the parser and bound its depth, Various fixes]
    does_not_match: [Bound the depth of the parser]
  scope:
    doc: What stands before a package's own name.
    any: '^.*[/:]'
    matches: ["@shop/cart", "org.shop:cart"]
    does_not_match: [shop-cart]

define:
  planned_repo: plans.repo | lower | regex_replace('^.*/([^/])|(\.git)?/*$', '$1')
  advisory_digest: >-
    {'id': advisory_flaws._key,
     'sha256': [advisory_flaws.summary, advisory_flaws.details, advisory_flaws.cwes] | sha256}

  function_before: >-
    {'before_blob': fix_functions.before_blob, 'before_start_line': fix_functions.before_start_line,
     'before_end_line': fix_functions.before_end_line}
  # A rewrite can change more lines than one expression may read.
  delta_lines: (fix_lines.lines or [])[:5000] | unique | list
  is_delta_cut: (fix_lines.lines or []) | length > 5000

  # A mixed commit does more than fix one flaw.
  why_large: >-
    ['over 3 source files' if changes.source_files > 3, 'over 8 functions' if changed.functions | length > 8,
     'over 5,000 changes' if is_delta_cut] | select | list
  why_mixed: >-
    why_large + ['several CVEs' if fixes.cves | length > 1, 'a large merge' if commits.is_large_merge,
     'the subject names other work' if commits.subject is matching(patterns.other_work)] | select | list

  # An ambiguous delta does not show what the fix is.
  why_empty: >-
    ('no guard, bound or call changed' if not fix_lines.lines) if changed.functions
    else 'no function changed' if fix_patches.patch_sha256 else 'its functions could not be read'
  only_removes: delta_lines and not is_delta_cut and not delta_lines | reject('startingwith', 'removed') | list
  only_adds_functions: changed.functions and not changed.functions | rejectattr('change', 'eq', 'added') | list
  why_ambiguous: >-
    [why_empty, 'it only removes' if only_removes, 'it only adds functions' if only_adds_functions,
     'a function has a syntax error' if changed.has_syntax_error] | select | list

nodes:
  project:
    op: collect
    over: commits
    columns:
      name: {first: commits.repo | split('/') | last | lower}

  plans:
    op: witness_plans
    path: "{{ params.witnesses }}"

  own_plans:
    op: select
    over: plans
    where:
      for another repository: not plans.repo or planned_repo == project.name
    columns:
      is_for_one_fix: plans.commit is not none

  planned_commits:
    doc: Each entry under `fixes` in the file of witnesses must name a commit of the repository.
    op: git_resolve
    over: own_plans
    where:
      for all other fixes: own_plans.is_for_one_fix
    from: commits
    commit: plans.commit
    max_failed: 0

  declared:
    op: lookup
    over: commits
    from: planned_commits
    match: planned_commits.sha
    columns:
      plan: plans.plan
      family: plans.family

  fixes:
    op: select
    over: commits
    where:
      not flagged, cited or declared: candidates._status == 'ok' or declared.found
      large merge: not commits.is_large_merge or cited.found or declared.found or corrected.is_fix
    columns:
      cves: (commits.cve + (cited.cves or [])) | unique | sort

  fix_advisories:
    op: lookup
    over: fixes
    from: advisory_flaws
    "on": cited.flaws
    columns:
      titles: {list: advisory_flaws.summary}
      packages: {list: advisory_flaws.packages}
      bound: {list: advisory_digest}

  cited_packages:
    op: collect
    over: fix_advisories
    columns:
      lists: {set: fix_advisories.packages}

  known_as:
    doc: The names that the project goes by, without a scope or group.
    op: select
    over: project
    columns:
      names: >-
        ([project.name] + (params.packages or []) + cited_packages.lists | string | regex_findall('"([^"]+)"'))
        | select | map('lower') | map('regex_replace', patterns.scope, '') | unique | sort

  fix_patches:
    op: git_patch
    over: fixes
    repo: "{{ params.repo }}"
    max_failed: 1

  fix_groups:
    doc: Backports, merges and fixes of one flaw are one fix.
    op: group
    over: fixes
    links:
      history: groups.group
      diff: fix_patches.normalised_hash
      flaw: fixes.cves + (cited.flaws or [])
    prefer:
      - not commits.is_merge

  fix_functions:
    op: git_functions
    over: fixes
    repo: "{{ params.repo }}"
    max_failed: 1

  function_deltas:
    op: function_delta
    over: fix_functions
    where:
      a test or an example: not (fix_functions.is_test or fix_functions.is_example)
      no code changed: not (fix_functions.is_whitespace_only or fix_functions.is_comment_only)
    path: fix_functions.path
    before: fix_functions.before
    after: fix_functions.after
    max_failed: 1

  function_lines:
    op: explode
    over: function_deltas
    items: function_deltas.lines

  fix_lines:
    op: collect
    over: function_lines
    into: fixes
    columns:
      lines: {list: function_lines.item}

  changed:
    op: collect
    over: function_deltas
    into: fixes
    columns:
      language: {mode: fix_functions.language if fix_functions.change == 'modified'}
      functions:
        list: >-
          dict(function_before, path=fix_functions.path, name=fix_functions.name, change=fix_functions.change,
          after_blob=fix_functions.after_blob, after_start_line=fix_functions.after_start_line,
          after_end_line=fix_functions.after_end_line)
      has_syntax_error: {any: fix_functions.has_syntax_error}

  delta:
    op: select
    over: fixes
    columns:
      status: "'mixed' if why_mixed else 'ambiguous' if why_ambiguous else 'clear'"
      flags: why_mixed + why_ambiguous
      lines: delta_lines
      text: delta_lines | join('\n')
