# The fixes, and what each changed. No model has a say in the delta.
version: 1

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
      for another repository: not plans.repo or plans.repo | lower | regex_replace('^.*/([^/])|(\.git)?/*$', '$1') == project.name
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
      bound: {list: "{'id': advisory_flaws._key, 'sha256': [advisory_flaws.summary, advisory_flaws.details, advisory_flaws.cwes] | sha256}"}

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
        | select | map('lower') | map('regex_replace', '^.*[/:]', '') | unique | sort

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
          {'path': fix_functions.path, 'name': fix_functions.name, 'change': fix_functions.change,
          'before_blob': fix_functions.before_blob, 'before_start_line': fix_functions.before_start_line,
          'before_end_line': fix_functions.before_end_line, 'after_blob': fix_functions.after_blob,
          'after_start_line': fix_functions.after_start_line, 'after_end_line': fix_functions.after_end_line}
      has_syntax_error: {any: fix_functions.has_syntax_error}

  doubts:
    op: select
    over: fixes
    columns:
      text: (fix_lines.lines or []) | unique | join('\n')
      mixed: >-
        ['over 3 source files' if changes.source_files > 3,
         'over 8 functions' if changed.functions | length > 8,
         'several CVEs' if fixes.cves | length > 1,
         'a large merge' if commits.is_large_merge,
         'the subject names other work' if commits.subject is matching('(?i)\b(refactor\w*|rewrit\w+|clean.?ups?|reformat\w*|(various|several|misc\w*) \w+)\b')]
        | select | list
      ambiguous: >-
        [('no function changed' if fix_patches.patch_sha256 else 'its functions could not be read') if not changed.functions,
         'no guard, bound or call changed' if changed.functions and not fix_lines.lines,
         'it only removes' if fix_lines.lines and not fix_lines.lines | reject('startingwith', 'removed') | list,
         'it only adds functions' if changed.functions and not changed.functions | rejectattr('change', 'eq', 'added') | list,
         'a function has a syntax error' if changed.has_syntax_error]
        | select | list

  delta:
    op: select
    over: doubts
    columns:
      status: "'mixed' if doubts.mixed else 'ambiguous' if doubts.ambiguous else 'clear'"
      flags: doubts.mixed + doubts.ambiguous
      lines: (fix_lines.lines or []) | unique | list
