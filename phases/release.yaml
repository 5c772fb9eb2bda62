# The target `release`, which the history and CVE pipelines share. See docs/how-to/release.md.
version: 1

params:
  license: {type: string, doc: "The release's licence: an SPDX id such as CC-BY-4.0, a URL or a name."}
  license_file: {type: path, doc: A file with the licence's whole text.}
  inherited_terms: {type: string, doc: "What the sources require, such as the repository's own licence."}
  title: {type: string, doc: The release's name.}
  creator: {type: string, doc: Who publishes it.}
  release_url: {type: string, doc: Where it is published.}
  release_version: {type: string, doc: Such as 1.0.0.}
  release_date: {type: date, doc: "The day of publication. Unset: that of the newest row."}
  validation_share: {type: share, default: 0.1, doc: "The share of train's groups that becomes `validation`."}

args:
  rows: {doc: "A node with the keys of the pipeline's node `split`, and every row that is released."}
  group: {doc: The value whose hash decides whether a row of train is in validation.}
  sources: {default: [], doc: What the rows were made from.}
  facts: {doc: "A node of one row, which the texts may read."}
  title: {doc: The release's name. It should give way to the param `title`.}
  description: {doc: The card's first paragraph.}
  tags: {doc: Keywords besides `code` and `security`.}
  terms: {doc: What the pipeline's sources require.}
  configs: {doc: "The rows and columns of each configuration, the default first."}
  labellers: {doc: What the card calls each giver of labels that is neither `rules` nor a model.}
  cautions: {doc: What a user must know first.}
  datasheet: {doc: The answers to the datasheet's questions.}

define:
  release_split: held_back.split or split.split

nodes:
  held_back:
    op: split
    over: rows
    where:
      not in train: split.split == 'train'
    group: group
    shares: {train: "{{ 1 - params.validation_share }}", validation: "{{ params.validation_share }}"}
    seed: validation

  release:
    op: release
    over: "{{ args.facts }}"
    title: "{{ args.title }}"
    description: "{{ args.description }}"
    license: "{{ params.license }}"
    license_file: "{{ params.license_file }}"
    creator: "{{ params.creator }}"
    url: "{{ params.release_url }}"
    version: "{{ params.release_version }}"
    date: "{{ params.release_date }}"
    tags: [code, security, "{{ args.tags }}"]
    terms:
      - "{{ params.inherited_terms }}"
      - "{{ args.terms }}"
      - CWE is a trademark of The MITRE Corporation, whose notice is in the recipe's catalogue.
    sources: "{{ args.sources }}"
    configs: "{{ args.configs }}"
    labellers: "{{ args.labellers }}"
    cautions: "{{ args.cautions }}"
    datasheet: "{{ args.datasheet }}"
