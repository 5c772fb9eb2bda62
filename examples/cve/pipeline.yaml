# yaml-language-server: $schema=../../schema/pipeline.schema.json
# From OSV advisories to cross-checked CWE labels. See docs/how-to/cve.md.
version: 1

# The params that most users set. Each phase's file declares its own.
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
  clones: {type: path, doc: "A folder of clones, as HOST/OWNER/NAME, read in place of servers and searched for fixes."}

# A price lets `plan` estimate the cost, and `--budget` cap it. docs/reference/models.md lists the settings.
# models:
#   PROVIDER:MODEL:
#     price: {input: USD, output: USD}    # for a million tokens

defaults:
  model:
    fallback: "{{ params.fallback_model }}"
    rules: no-answer.yaml
    # A row without an answer is still published, and `analysis_status` or `label_source` says so.
    max_failed: 1
  git_fix: &servers
    hosts: "{{ params.hosts + ['made-up.invalid'] }}"
    mirrors:
      https://made-up.invalid/pinboard/pinboard: ../sample-history/made-up-history.bundle
      https://: "{{ params.clones }}"
    partial: "{{ params.clones | bool }}"
  git_functions: *servers

patterns: patterns.yaml

phases:
  read:
    doc: Merge OSV's records by CVE, and fetch each fix that they link or that a clone shows.
    file: phases/read.yaml
  split:
    doc: Group the CVEs that share a fix, and split the groups by a hash.
    file: phases/split.yaml
  analyse:
    doc: Have two models analyse each fix, without the advisory's CWE.
    file: phases/analyse.yaml
  adjudicate:
    doc: Compare their CWEs, and have a blind judge decide where they differ.
    file: phases/adjudicate.yaml
  correct:
    doc: Read your corrections.
    file: phases/corrections.yaml
  label:
    doc: Give each CVE a CWE and a severity.
    file: phases/label.yaml
  publish:
    doc: Write the corpus, the CVEs that are left out, and a sample to audit.
    file: phases/publish.yaml
  measure:
    doc: Count how often the models agreed, and what the judge chose.
    file: phases/measure.yaml

  # These run only when they are named, as in `oraclebuild run functions`.
  functions:
    doc: Extract each function that a fix changed, before and after. The file holds source code.
    file: phases/cve-functions.yaml
  release:
    doc: Write a dataset to publish, with its card.
    file: phases/cve-release.yaml

default: [cve_fixes, left_out, audit_sample, agreement, slot_preference, model_preference]

# What `run` counts at its end, and how `why` sums up a CVE.
funnel:
  advisories merged: cves
  candidates: candidates
  CVEs published: cve_fixes
  left out: left_out
why: phases/why.j2
