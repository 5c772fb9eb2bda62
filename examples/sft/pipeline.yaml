# yaml-language-server: $schema=../../schema/pipeline.schema.json
# From a folder of documents to question and answer pairs for fine-tuning. See docs/how-to/sft.md.
version: 1

params:
  documents: {type: path, default: documents, doc: A folder of Markdown or text files. The default ones are made up.}
  model: {default: rules, doc: "Who writes and judges the pairs: PROVIDER:MODEL, or `rules` for placeholders."}
  samples: {default: 1, doc: How many pairs to draw from each chunk.}
  license: {type: string, doc: "The release's licence, such as CC-BY-4.0."}

defaults:
  model: {model: "{{ params.model }}"}

nodes:
  documents: {op: read, path: "{{ params.documents }}", format: text}
  chunks:
    op: chunk
    over: documents
    where: {not prose: documents.path is matching('(?i)\.(md|mdx|markdown|rst|txt)$')}
    text: documents.text
  pairs:
    op: model
    over: chunks
    where: {too short: chunks.text | length >= 150}
    prompt: write.j2
    schema: write.json
    rules: write-rules.yaml
    samples: "{{ params.samples }}"
  judged: {op: model, over: pairs, prompt: judge.j2, schema: judge.json, rules: judge-rules.yaml}
  distinct:
    op: near_duplicates
    over: judged
    where: {judged to be poor: judged.is_good}
    text: pairs.question ~ ' ' ~ pairs.answer
  split: {op: split, over: distinct, group: documents.path, shares: {train: 0.9, test: 0.1}}
  chats:
    op: export
    over: split
    columns:
      id: {value: pairs._key, role: key}
      messages:
        value: "[{'role': 'user', 'content': pairs.question}, {'role': 'assistant', 'content': pairs.answer}]"
        type: "list<struct<role: string, content: string>>"
      document: documents.path
      writer: pairs._model
      split: {value: split.split, role: split}
  release:
    op: release
    over: chats
    title: Questions and answers from documents
    description: "`{{ params.model }}` wrote and judged each pair from one passage. No person checked them."
    license: "{{ params.license }}"
    configs: {default: {from: chats, splits: [train, test]}}
