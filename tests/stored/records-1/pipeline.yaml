version: 1
params: {url: "http://127.0.0.1:1"}
models:
  anthropic:made-up: {base_url: "{{ params.url }}", temperature: 0.5, price: {input: 1, output: 2}}
nodes:
  notes: {op: read, path: notes.csv, key: id}
  label: {op: model, over: notes, model: "anthropic:made-up", system: system.md, prompt: prompt.j2, schema: schema.yaml, max_failed: 1}
  second: {op: model, over: notes, model: "anthropic:made-up", prompt: prompt.j2, schema: schema.yaml, pass: second, batch: 2}
  data: {op: export, over: label, formats: [jsonl], columns: {id: notes.id, is_red: label.is_red, question: label._prompt, record: label._record}}
