# The target `attribution`: who introduced each flaw, and where training would help. All of it is
# private. docs/attribution.md explains the method.
version: 1

params:
  fixes: {type: path, doc: "A file with a `sha` column, whose commits are attributed in place of the flagged ones."}
  ignore_revs: {type: list, default: [], doc: "Commits to see through, besides those in .git-blame-ignore-revs."}
  teams: {type: path, doc: "A file with the columns `email` and `team`."}
  area_depth: {default: 2, doc: How many leading folders of a path name its area.}
  min_people: {default: 3, doc: The skill gap leaves out a team or an area with fewer authors.}
  min_flaws: {default: 3, doc: It also leaves out a row with fewer flaws.}

nodes:
  blame_files:
    op: git_files
    repo: "{{ params.repo }}"
    files: {mailmap: .mailmap, ignored: .git-blame-ignore-revs}
    private: true

  fixes_file:
    op: read
    path: "{{ params.fixes }}"
    key: sha
    types: {sha: string, repo: string, cwe: string}
    optional: [repo, cwe]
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
    # A row whose history is incomplete is still published, and `szz_status` says why.
    max_failed: 1

  introducers:
    op: mailmap
    over: szz
    map: blame_files.mailmap
    name: szz.author_name
    email: szz.author_email

  attribution:
    doc: >
      The commit that likely introduced each flaw, by a heuristic that is often wrong, as
      docs/measurements.md shows. It names people: keep it private, and judge nobody by it.
    op: export
    over: "{{ 'listed_fixes' if params.fixes else 'candidates' }}"
    file: private/attribution
    # The skill gap reads the whole history, which a list of fixes alone does not call for.
    checks: "{{ ['ignore_revs_named'] + ([] if params.fixes and not params.teams else ['skill_gap']) }}"
    columns:
      sha: {value: szz._key, role: key, doc: The fix.}
      szz_introducers: szz.introducers
      szz_primary_intro_sha: szz.primary
      szz_primary_introducer: {value: introducers.name, doc: "Its author's name, by the mailmap."}
      szz_primary_email: {value: introducers.email, doc: "Its author's address, by the mailmap."}
      szz_primary_path: szz.path
      szz_n_introducers: szz.n_introducers
      szz_confidence: szz.confidence
      szz_status:
        value: szz.status or szz._reason | split(':') | first
        type: string
        doc: >
          ok; partial if a limit or a missing file left some lines out; no-lines if the fix touches no
          earlier code; or shallow-boundary, missing-object, unreadable-object or too-large.
      szz_days_lived: szz.days_lived

  # The skill gap

  teams_file:
    op: read
    path: "{{ params.teams }}"
    key: email
    types: {email: string, team: string}
    repeats: true
    private: true

  churn:
    op: git_churn
    over: commits
    where:
      a merge or a backport: not (commits.is_merge or commits.copied_from)
    repo: "{{ params.repo }}"
    max_failed: 1

  authors:
    op: mailmap
    over: churn
    where:
      changes no source: churn.lines
    map: blame_files.mailmap
    name: commits.author_name
    email: commits.author_email

  team_members:
    op: mailmap
    over: teams_file
    where:
      in no team: teams_file.team | trim
    map: blame_files.mailmap
    name: "''"
    email: teams_file.email | regex_replace('^.*<|^mailto:|>.*$', '') | trim

  # Several rows of the file may be one person, or spell one team differently.
  team_names:
    op: collect
    over: team_members
    by: teams_file.team | lower | split | join(' ')
    columns:
      name: {mode: teams_file.team | split | join(' ')}
      emails: {set: team_members.email | lower}

  author_teams:
    op: lookup
    over: authors
    from: team_names
    "on": "[authors.email, commits.author_email] | map('lower') | list"
    match: team_names.emails
    columns:
      groups: {set: "'team:' ~ team_names.name"}

  churn_folders: {op: explode, over: churn, where: {changes no source: churn.lines}, items: churn.folders}

  group_lines:
    op: collect
    over: churn_folders
    by: >-
      author_teams.groups + ['area:' ~ ((churn_folders.item.folder | split('/'))[:params.area_depth] | join('/') or '.')]
    columns:
      lines: {sum: churn_folders.item.lines}
      people: {set: authors.email | lower}

  all_lines:
    op: collect
    over: churn
    columns:
      lines: {sum: churn.lines}
      has_team: {any: author_teams.found}

  teams_matched:
    doc: No address in the `teams` file is an author's. Give one address in each row.
    op: check
    over: all_lines
    where: params.teams
    assert:
      some author is in a team: all_lines.has_team
    max_failed: 1

  fix_labels:
    op: lookup
    over: szz
    from: labels
    columns: {category: labels.category}

  fix_cwes:
    op: lookup
    over: szz
    from: listed_fixes
    columns: {cwe: "'CWE-' ~ listed_fixes.cwe"}

  fix_categories:
    op: select
    over: szz
    where:
      not traced to source: szz.primary
    columns:
      category: >-
        (params.categories | selectattr('cwe', 'containing', fix_cwes.cwe) | map(attribute='name') | list | last)
        or fix_labels.category or 'other'

  # A fix, its backports and its merge lead to one commit, and are one flaw.
  flaws:
    op: collect
    over: fix_categories
    by: szz.primary ~ ' ' ~ fix_categories.category
    columns:
      commit: szz.primary
      category: fix_categories.category
      area: {min: "'area:' ~ (((szz.path | split('/'))[:-1])[:params.area_depth] | join('/') or '.')"}
      emails: {first: "[introducers.email, szz.author_email] | map('lower') | list"}

  flaw_teams:
    op: lookup
    over: flaws
    from: team_names
    "on": flaws.emails
    match: team_names.emails
    columns:
      groups: {set: "'team:' ~ team_names.name"}

  flaw_groups: {op: explode, over: flaws, items: "flaw_teams.groups + [flaws.area]"}

  category_flaws:
    op: collect
    over: flaws
    by: "[flaws.category, 'all']"
    columns: {flaws: count}

  group_flaws:
    op: collect
    over: flaw_groups
    by: "[flaw_groups.item ~ ':' ~ flaws.category, flaw_groups.item ~ ':all']"
    columns:
      group: flaw_groups.item
      flaws: count

  group_size:
    op: lookup
    over: group_flaws
    from: group_lines
    "on": group_flaws.group
    columns:
      share: group_lines.lines / all_lines.lines
      lines: group_lines.lines
      people: group_lines.people | length

  group_total:
    op: lookup
    over: group_flaws
    from: category_flaws
    "on": group_flaws._key | split(':') | last
    columns:
      category: category_flaws._key
      flaws: category_flaws.flaws

  skill_gap:
    doc: >
      Flaws by category for each area of the code and each team, against that group's share of the
      changed lines. It shows where training may help, and ranks nobody. Small groups are left out.
    op: export
    over: group_flaws
    where:
      too few people: group_size.people >= params.min_people and group_size.lines
      too few flaws: group_flaws.flaws >= params.min_flaws
    file: private/skill-gap
    checks: [teams_matched]
    formats: [parquet, jsonl]
    columns:
      kind: {value: "group_flaws.group[:4]", type: string, doc: area or team.}
      group: {value: "group_flaws.group[5:]", type: string, doc: "The area's leading folders, as they were named at the time, or the team."}
      category: {value: group_total.category, doc: "The kind of flaw, or all."}
      flaws: {value: group_flaws.flaws, doc: How many such flaws were introduced in the area or by the team.}
      flaws_in_project: {value: group_total.flaws, doc: How many the whole project has.}
      lines: {value: group_size.lines, type: int, doc: The lines of source that were added or deleted in the area or by the team.}
      share_of_lines: {value: group_size.share, type: float, doc: Their share of all changed lines.}
      lift:
        value: (group_flaws.flaws / group_total.flaws / group_size.share) | round(3)
        type: float
        doc: The group's share of the flaws over its share of the lines. 1 is what its lines would predict.
      lift_low:
        value: (wilson(group_flaws.flaws, group_total.flaws)[0] / group_size.share) | round(3)
        type: float
        doc: The low end of the lift's 95% interval, which covers chance and not wrong labels or attributions.
      lift_high:
        value: (wilson(group_flaws.flaws, group_total.flaws)[1] / group_size.share) | round(3)
        type: float
        doc: Its high end.
