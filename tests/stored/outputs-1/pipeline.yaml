# Built with --set least=1, and pinned. It has each op whose values a later release revised.
version: 1
params: {least: 0}
nodes:
  notes: {op: read, path: notes.csv, key: id}
  label: {op: model, over: notes, where: notes.n >= params.least, model: rules, schema: schema.yaml, rules: rules.yaml}
  groups: {op: group, over: notes, links: {text: notes.text}}
  split: {op: split, over: notes, group: groups.group, shares: {train: 0.5, eval: 0.5}}
  grouped: {op: export, over: groups, formats: [jsonl]}
  data: {op: export, over: label, formats: [jsonl], columns: {id: notes.id, split: split.split, record: label._record}}
