# What an author declares of a release. Both dataset pipelines include it. See docs/release.md.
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
