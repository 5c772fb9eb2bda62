# yaml-language-server: $schema=../../schema/pipeline.schema.json
version: 1

params:
  shortest: {default: 10, doc: Shorter notes are left out.}

nodes:
  notes:
    op: read
    path: in/*.csv
    key: id

  size:
    op: select
    over: notes
    where:
      too short: notes.text | length >= params.shortest
    columns:
      words: notes.text | split | length

  sized:
    op: export
    over: size
    formats: [parquet, jsonl]
    columns:
      id: {value: notes.id, role: key, doc: The note's number.}
      text: {value: notes.text, role: feature, doc: The note.}
      words: {value: size.words, role: feature, doc: How many words it has.}
