# What the history pipeline gives to links.yaml. See docs/how-to/links.md.
version: 1

params:
  packages: {type: list, doc: "The project's names in advisories, if its manifests and their links do not tell."}

nodes:
  citations:
    doc: A clone that has a cited commit is the repository of that link, whatever its folder is called.
    op: collect
    over: advisory_flaws
    where:
      cites no commit: advisory_flaws.commits
    columns:
      links: {list: "advisory_flaws.commits[0].links[0]"}

  link_search:
    op: git_links
    over: advisory_flaws
    where:
      withdrawn: not advisory_flaws.is_withdrawn
    repo: "{{ params.repo }}"
    revs: "{{ params.revs }}"
    name: "{{ params.repo_name }}"
    packages: "{{ params.packages }}"
    cited: citations.links
    rules: ../rules/links.yaml
    view_chars: "{{ 0 if params.model == 'rules' else 3000 }}"

  link_counts:
    op: collect
    over: advisory_flaws
    columns:
      all: count
      own: {count: "link_search._reason not in ['another project', 'withdrawn']"}

  advisories_given:
    doc: There is nothing to link. Type `oraclebuild set advisories=PATH`, with OSV's zip files or records.
    op: check
    over: link_counts
    assert:
      the param advisories must be set: link_counts.all

  advisories_matched:
    doc: >
      No advisory points to this repository or names one of its packages, so no fix is inferred. If one should, type
      `oraclebuild set repo_name=OWNER/NAME` or `oraclebuild set packages=NAME`.
    op: check
    over: advisories_given
    assert:
      some advisory should be this project's: link_counts.own
    max_failed: 1

  denied_commits:
    op: select
    over: corrected
    where:
      not corrected to no fix: corrected.is_fix is false
    columns: {sha: commits.sha}

  link_denied:
    op: lookup
    over: link_candidates
    # The empty file saves reading the commits when there are no corrections.
    from: "{{ 'denied_commits' if params.corrections else 'corrections_file' }}"
    "on": link_candidates.item.sha

phases:
  accept:
    doc: Accept the candidates that are sure enough, or that a model or you confirmed.
    file: links.yaml
    with:
      flaws: advisory_flaws
      judge: "{{ params.model }}"
      is_no_fix: link_denied.found
      checks: [advisories_matched]
