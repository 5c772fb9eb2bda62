# yaml-language-server: $schema=../../schema/pipeline.schema.json
# From OSV advisories to cross-checked CWE labels. docs/cve.md explains each phase.
version: 1

params:
  advisories:
    type: path
    default: advisories
    doc: OSV's zip files, a folder of them or of records, or its bulk URL. The default is made up.
  ecosystems: {type: list, doc: "The ecosystems to read. Unset: all."}
  model_pro: {default: rules, doc: "The first analyst: `rules`, or PROVIDER:MODEL."}
  model_flash: {default: rules, doc: The second analyst.}
  model_judge: {default: "", doc: "Who decides where they differ. Unset: `model_pro`."}
  fallback_model: {default: "", doc: "Who labels the rows that a model refuses: PROVIDER:MODEL, or `rules`."}
  hosts: {type: list, default: [], doc: "Hosts to fetch from besides the known ones, each a name or *.DOMAIN."}
  clones: {type: path, doc: "A folder of clones, as HOST/OWNER/NAME, which are read in place of their servers."}
  max_commits: {default: 3, doc: "The most commits that a fix may have, once backports are folded."}
  max_unreachable: {type: float, default: 0.9, doc: The share of fixes whose servers may be unreachable.}
  same_change: {type: list, default: [], doc: "CVEs to put in one group, each set written CVE+CVE."}
  max_leaking: {type: float, default: 1, doc: The share of rows that may resemble a row across the split.}
  audit_size: {default: 25, doc: How many rows of each label source the audit sample has.}
  cwe_catalogue: {type: path, default: ../../schema/cwe.json, doc: "MITRE's XML, zipped or not, or schema/cwe.json."}

# A price lets `plan` estimate the cost, and `--budget` cap it. docs/models.md lists the settings.
# models:
#   PROVIDER:MODEL:
#     price: {input: USD, output: USD}    # for a million tokens

include: [corrections.yaml, release.yaml, ../../phases/function-split.yaml]

# The other targets are `release`, and `functions`, which holds source code.
default: [cve_fixes, left_out, audit_sample, agreement, slot_preference, model_preference]

nodes:
  # Candidates

  records:
    op: osv
    path: "{{ params.advisories }}"
    ecosystems: "{{ params.ecosystems }}"
    # A bad record is counted and warned of, unless next to nothing can be read.
    max_failed: 0.99

  cves:
    op: osv_merge
    over: records

  candidates:
    op: select
    over: cves
    where:
      withdrawn: not cves.is_withdrawn
      no CVE: cves.cve
      no commit: cves.commits

  fixes:
    doc: A server could not be reached. The next run tries it again.
    op: git_fix
    over: candidates
    commits: cves.commits
    max_commits: "{{ params.max_commits }}"
    view_bytes: 32000
    hosts: &hosts "{{ params.hosts + ['made-up.invalid'] }}"
    mirrors: &mirrors
      https://made-up.invalid/pinboard/pinboard: ../sample-history/made-up-history.bundle
      https://: "{{ params.clones }}"
    max_failed: "{{ params.max_unreachable }}"

  fetched:
    op: collect
    over: candidates
    columns: {tried: count, had: {count: fixes._status == 'ok'}}

  reach:
    doc: >
      So many dead links and no live one point at the network or git's settings. `show fixes --status
      filtered` gives the reasons; mend the cause, then run again.
    op: check
    over: fetched
    assert:
      some fix can be fetched: fetched.had > 0 or fetched.tried < 20

  # Groups and the split come first, so that a leak stops the run before anything is paid for

  groups:
    op: group
    over: fixes
    links:
      # The first link decides a group's side, and a backport has the same diff.
      diff: fixes.normalised_hashes
      change: fixes.change_id
      commit: fixes.shas
      near copy: {value: fixes.added_line_hashes, min_overlap: 0.8, min_shared: 3}
      declared: params.same_change | select('matching', '(?i)(^|[+ ])' ~ cves.cve ~ '($|[+ ])') | list

  split:
    op: split
    over: groups
    group: groups.group
    shares: {train: 0.91, eval: 0.09}

  shared:
    doc: No commit or patch of the published rows may be on both sides of the split.
    op: check
    over: split
    apart:
      side: split.split
      features: (fixes.patch_commits | map(attribute='sha') | list) + [fixes.change_id]
      min_overlap: 0.01

  leakage:
    doc: >
      These rows share half of their added lines with a row across the split, which is too little for
      grouping. If two are one change, join them with `oraclebuild set same_change=CVE+CVE`. To fail
      the run above a share of such rows, set max_leaking.
    op: check
    over: split
    apart:
      side: split.split
      features: fixes.added_line_hashes
      min_overlap: 0.5
      min_shared: 3
    max_failed: "{{ params.max_leaking }}"

  # Two passes

  brief:
    op: select
    over: fixes
    columns:
      # A CWE in the texts is withheld, with the title that often follows it.
      text: |-
        # Advisory

        {{ cves.cve }} in {{ fixes.patch_commits[0].repo }}
        {{ ((cves.summary or '')[:500] ~ '\n\n' ~ (cves.details or '')[:4000] ~ '\n\n# Commit messages\n\n'
            ~ fixes.messages | map('regex_replace', '(?s)^(.{1000}).+', '$1') | join('\n\n'))
           | regex_replace('(?i)(https?://)?cwe\.mitre\.org\S*|\bCWEs?[\W_]{0,3}(ID\W{0,3})?\d+([ \t]*(\([^\n)]{0,140}\)|[:-][^\n.,;\]]{0,140}))?', '(withheld)') }}

        # Diff{{ ', cut short' if fixes.view_truncated }}

        {{ fixes.view | regex_replace('(?i)(\bCWEs?[\W_]{0,3}(ID\W{0,3})?|cwe\.mitre\.org/data/definitions/)\d+', 'CWE') }}
      fingerprint:
        value: "[cves.cve, cves.summary, cves.details, fixes.patch_sha256] | map('default', '') | join('\\u0000') | sha256"
        type: string
        doc: The sha256 of the CVE's id, the advisory's title and description, and `patch_sha256`, joined by NUL bytes.

  pro:
    op: model
    over: fixes
    model: "{{ params.model_pro }}"
    fallback: "{{ params.fallback_model }}"
    pass: pro
    system: prompts/analysis.md
    prompt: prompts/analysis.j2
    schema: schema/analysis.json
    rules: no-answer.yaml
    # A row without an analysis is still published, and `analysis_status` says so.
    max_failed: 1

  flash:
    op: model
    over: fixes
    model: "{{ params.model_flash }}"
    fallback: "{{ params.fallback_model }}"
    pass: flash
    system: prompts/analysis.md
    prompt: prompts/analysis.j2
    schema: schema/analysis.json
    rules: no-answer.yaml
    max_failed: 1

  # Agreement

  pro_cwe: {op: cwe, over: pro, ids: pro.cwe_primary if pro.analyzable, catalogue: "{{ params.cwe_catalogue }}"}
  flash_cwe: {op: cwe, over: flash, ids: flash.cwe_primary if flash.analyzable, catalogue: "{{ params.cwe_catalogue }}"}
  advisory_cwe: {op: cwe, over: fixes, ids: cves.cwes, catalogue: "{{ params.cwe_catalogue }}"}

  usable:
    op: select
    over: fixes
    columns:
      pro: pro_cwe.weaknesses | first
      flash: flash_cwe.weaknesses | first
      is_by_rules: pro._model == 'rules' and flash._model == 'rules'
      status:
        value: >-
          'crosschecked' if pro_cwe.weaknesses and flash_cwe.weaknesses
          else 'pro_only' if pro_cwe.weaknesses else 'flash_only' if flash_cwe.weaknesses else 'no_usable_analysis'
        type: string
        doc: crosschecked, pro_only, flash_only or no_usable_analysis.

  comparison:
    op: cwe
    over: usable
    where:
      not both usable: usable.pro and usable.flash
    ids: usable.pro
    relative_to: usable.flash
    catalogue: "{{ params.cwe_catalogue }}"

  against_advisory:
    op: cwe
    over: usable
    ids: coalesce(usable.pro, usable.flash)
    relative_to: cves.cwes
    catalogue: "{{ params.cwe_catalogue }}"

  # Blind adjudication

  pair:
    op: select
    over: usable
    where:
      not two analyses: pro.analyzable is not none and flash.analyzable is not none
    columns:
      sha256:
        value: "[cves.cve, fixes.patch_sha256, pro._record, flash._record] | join('\\u0000') | sha256"
        type: string
        doc: The sha256 of the CVE's id, `patch_sha256` and the two passes' records, joined by NUL bytes.

  disputes:
    op: select
    over: comparison
    where:
      the passes agree: comparison.relation in ['sibling', 'conflict']
    columns:
      is_pro_first: pair.sha256[:1] < '8'
      # Without the confidences, which could tell one model from the other.
      pro: >-
        {'cwe_primary': usable.pro, 'vulnerability_class': pro.vulnerability_class, 'root_cause': pro.root_cause,
        'taint_source': pro.taint_source, 'taint_sink': pro.taint_sink, 'patch_mechanism': pro.patch_mechanism}
      flash: >-
        {'cwe_primary': usable.flash, 'vulnerability_class': flash.vulnerability_class, 'root_cause': flash.root_cause,
        'taint_source': flash.taint_source, 'taint_sink': flash.taint_sink, 'patch_mechanism': flash.patch_mechanism}

  slots:
    op: select
    over: disputes
    columns:
      first: disputes.pro if disputes.is_pro_first else disputes.flash
      second: disputes.flash if disputes.is_pro_first else disputes.pro

  adjudication:
    op: model
    over: slots
    model: "{{ params.model_judge or params.model_pro }}"
    fallback: "{{ params.fallback_model }}"
    system: prompts/adjudication.md
    prompt: prompts/adjudication.j2
    schema: schema/adjudication.json
    rules: no-answer.yaml
    max_failed: 1

  judge_cwe: {op: cwe, over: adjudication, ids: adjudication.cwe_final, catalogue: "{{ params.cwe_catalogue }}"}

  verdicts:
    op: select
    over: judge_cwe
    where:
      names no weakness: judge_cwe.weaknesses
      its CWE contradicts its choice: >-
        adjudication.chose == ('analysis_1' if judge_cwe.weaknesses[0] == slots.first.cwe_primary
        else 'analysis_2' if judge_cwe.weaknesses[0] == slots.second.cwe_primary else 'neither')
    columns:
      cwe: {value: "judge_cwe.weaknesses[0]", type: string, doc: "The judge's CWE. This and the other `adj_` columns are null without a valid verdict."}
      chose: adjudication.chose
      rationale: adjudication.rationale
      both_defensible: adjudication.both_defensible
      confidence: adjudication.adjudication_confidence
      winner: >-
        'pro' if judge_cwe.weaknesses[0] == usable.pro else 'flash' if judge_cwe.weaknesses[0] == usable.flash else 'neither'

  labels:
    op: select
    over: usable
    columns:
      cwe: >-
        corrected.cwe if corrected.found
        else (advisory_cwe.weaknesses | first) if usable.is_by_rules
        else verdicts.cwe if disputes._status == 'ok'
        else usable.flash if comparison.relation == 'more_general'
        else coalesce(usable.pro, usable.flash)
      source:
        value: >-
          'corrected' if corrected.found
          else ('advisory' if advisory_cwe.weaknesses) if usable.is_by_rules
          else ('adjudicated' if verdicts.cwe else 'adjudication_missing') if disputes._status == 'ok'
          else 'agreement' if comparison.relation == 'exact'
          else 'agreement_specific' if comparison.relation
          else 'single_model_unverified' if usable.pro or usable.flash
        type: string
        doc: >
          agreement; agreement_specific, where one CWE descends from the other and wins; adjudicated;
          adjudication_missing, with no label; single_model_unverified; advisory, under rules; corrected, by the
          user's file; or null.

  severity: {op: cvss, over: fixes, vector: cves.cvss}

  # Outputs

  cve_fixes:
    doc: >
      One row for each CVE with a fix that could be fetched. Rows hold pointers and hashes, and no
      source code. `label_source` says who gave each label; agreement between models is not accuracy.
    op: export
    over: labels
    file: cve-fixes
    formats: [parquet, jsonl.gz]
    checks: [reach, shared, leakage]
    columns: schema/columns.yaml
    review: &review {right: cwe_final, wrong: "false", earlier: corrections_file, labels: known_labels}

  left_out:
    doc: The CVEs, and the records with no CVE, that are not in the corpus.
    op: export
    over: cves
    where:
      in the corpus: fixes._status != 'ok'
    file: left-out
    formats: [parquet, jsonl]
    columns:
      id: {value: cves._key, doc: "The CVE, or else the record."}
      reason: {value: "coalesce(candidates._reason, fixes._reason | split(':') | first)", type: string, doc: Why it is left out.}
      detail: {value: "fixes._reason | regex_findall(': (.*)') | first", type: string, doc: "Which commit, repository or host is the cause."}
      repositories: {value: "cves.links | map(attribute='repo') | unique | list", type: list<string>, doc: Where its links point.}

  drawn_for_audit:
    op: sample
    over: labels
    per: labels.source or 'none'
    size: "{{ params.audit_size }}"
    seed: audit

  audit_sample:
    doc: Rows to check by hand, as many of each label source. New rows displace few earlier ones.
    op: export
    over: drawn_for_audit
    file: audit-sample
    formats: [parquet, jsonl]
    checks: [reach, shared, leakage]
    columns: schema/columns.yaml
    review: *review

  totals:
    op: collect
    over: labels
    columns:
      compared: {count: comparison.relation}
      judged: {count: verdicts.cwe}

  by_relation: {op: collect, over: comparison, by: comparison.relation, columns: {rows: count}}
  by_slot: {op: collect, over: verdicts, by: verdicts.chose, columns: {rows: count, pro_first: {count: disputes.is_pro_first}}}
  by_winner: {op: collect, over: verdicts, by: verdicts.winner, columns: {rows: count, pro_first: {count: disputes.is_pro_first}}}

  agreement:
    doc: How the two passes' CWEs relate, where both are usable. Agreement is not accuracy.
    op: export
    over: by_relation
    formats: [parquet, jsonl]
    columns:
      relation: {value: by_relation._key, doc: What pro's CWE is to flash's.}
      rows: {value: by_relation.rows, doc: How many rows have it.}
      share: {value: by_relation.rows / totals.compared, type: float, doc: Their share of the rows compared.}

  slot_preference:
    doc: Which slot the valid verdicts chose. Balanced slots do not disprove bias.
    op: export
    over: by_slot
    file: slot-preference
    formats: [parquet, jsonl]
    columns:
      chose: {value: by_slot._key, doc: "analysis_1, analysis_2 or neither."}
      rows: {value: by_slot.rows, doc: How many verdicts chose it.}
      share: {value: by_slot.rows / totals.judged, type: float, doc: Their share of the valid verdicts.}
      pro_first: {value: by_slot.pro_first, doc: In how many of them pro's analysis was the first.}

  model_preference:
    doc: Whose analysis the valid verdicts chose.
    op: export
    over: by_winner
    file: model-preference
    formats: [parquet, jsonl]
    columns:
      chose: {value: by_winner._key, doc: "pro, flash or neither."}
      rows: {value: by_winner.rows, doc: How many verdicts chose it.}
      share: {value: by_winner.rows / totals.judged, type: float, doc: Their share of the valid verdicts.}
      pro_first: {value: by_winner.pro_first, doc: In how many of them pro's analysis was the first.}

  # Function pairs

  pairs:
    op: git_functions
    over: fixes
    commits: fixes.patch_commits
    hosts: *hosts
    mirrors: *mirrors
    named_in:
      advisory: "[cves.summary, cves.details]"
      analysis: ((pro.affected_functions if usable.pro) or []) + ((flash.affected_functions if usable.flash) or [])
    # A fix or a file that cannot be read is warned of.
    max_failed: 1

  functions:
    doc: >
      Each function that a CVE's fix changed, before and after. This file holds source code. The licence
      of the repository in each row's `repo_url` applies to it, as of that commit, and a vendored file
      keeps its own. Some repositories grant none. Check them before you share it.
    op: export
    over: pairs
    where:
      its body is also in train: not in_train.found
    checks: [reach, shared, leakage]
    columns:
      - cve: {value: cves.cve, role: metadata, doc: "The CVE, which is a row of cve-fixes."}
        repo_url:
          value: (fixes.patch_commits | selectattr('sha', 'eq', pairs.commit) | first).repo_url
          type: string
          role: provenance
          doc: The repository whose code this is.
      - ../../schema/function-columns.yaml
      - cwe_final: {value: labels.cwe, type: string, role: label, doc: The CVE's weakness.}
        label_source: {value: labels.source, role: provenance}
        dup_group: {value: groups.group, role: metadata, doc: The smallest id among the CVEs that share this fix.}
