# The skill gap: each team's and each area's share of the flaws, against its share of the changed lines.
version: 1

params:
  teams: {type: path, doc: "A file with the columns `email` and `team`."}
  area_depth: {default: 2, doc: How many leading folders of a path name its area.}
  min_people: {default: 3, doc: The skill gap leaves out a team or an area with fewer authors.}
  min_flaws: {default: 3, doc: It also leaves out a row with fewer flaws.}

define:
  area_of_churn: >-
    (commits.repo ~ ':' if blame_files.by_repo else '')
    ~ ((churn_folders.item.folder | split('/'))[:params.area_depth] | join('/') or '.')
  area_of_flaw: >-
    (fix_repos.repo ~ ':' if blame_files.by_repo else '')
    ~ (((szz.path | split('/'))[:-1])[:params.area_depth] | join('/') or '.')

nodes:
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
    map: (blame_files.by_repo[commits.repo] or {}).mailmap if blame_files.by_repo else blame_files.mailmap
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
    by: author_teams.groups + ['area:' ~ area_of_churn]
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
      not traced to source: szz.is_in_source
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
      area: {min: "'area:' ~ area_of_flaw"}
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
      group:
        value: "group_flaws.group[5:]"
        type: string
        doc: "The area's leading folders, as they were named at the time, or the team."
      category: {value: group_total.category, doc: "The kind of flaw, or all."}
      flaws: {value: group_flaws.flaws, doc: How many such flaws were introduced in the area or by the team.}
      flaws_in_project: {value: group_total.flaws, doc: How many the whole project has.}
      lines:
        value: group_size.lines
        type: int
        doc: The lines of source that were added or deleted in the area or by the team.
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
