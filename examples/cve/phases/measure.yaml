# Three small tables about the labellers.
version: 1

defaults:
  export:
    formats: [parquet, jsonl]

nodes:
  totals:
    op: collect
    over: labels
    columns:
      compared: {count: comparison.relation}
      judged: {count: verdicts.cwe}

  by_relation:
    op: collect
    over: comparison
    by: comparison.relation
    columns: {rows: count}

  by_slot:
    op: collect
    over: verdicts
    by: verdicts.chose
    columns: {rows: count, pro_first: {count: verdicts.is_pro_first}}

  by_winner:
    op: collect
    over: verdicts
    by: verdicts.winner
    columns: {rows: count, pro_first: {count: verdicts.is_pro_first}}

  agreement:
    doc: How the two passes' CWEs relate, where both are usable. Agreement is not accuracy.
    op: export
    over: by_relation
    columns:
      relation: {value: by_relation._key, doc: What pro's CWE is to flash's.}
      rows: {value: by_relation.rows, doc: How many rows have it.}
      share: {value: by_relation.rows / totals.compared, type: float, doc: Their share of the rows compared.}

  slot_preference:
    doc: Which slot the valid verdicts chose. Balanced slots do not disprove bias.
    op: export
    over: by_slot
    file: slot-preference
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
    columns:
      chose: {value: by_winner._key, doc: "pro, flash or neither."}
      rows: {value: by_winner.rows, doc: How many verdicts chose it.}
      share: {value: by_winner.rows / totals.judged, type: float, doc: Their share of the valid verdicts.}
      pro_first: {value: by_winner.pro_first, doc: In how many of them pro's analysis was the first.}
