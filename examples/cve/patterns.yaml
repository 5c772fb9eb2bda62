# Named regular expressions, which an expression uses as `patterns.NAME`. Every command checks the examples.

cwe_id:
  doc: A text that starts with a CWE's id. The first group is its number.
  any: '(?is)^\s*(?:CWE[-_: ]*)?0*(\d+)(?:[^\pL\pN].*)?$'
  matches: [CWE-79, "cwe 079: XSS", "79"]
  does_not_match: [NVD-CWE-Other]

cwe_in_prose:
  doc: A link to a CWE, or its id with the title that often follows it. The models are not shown these.
  any:
    - '(?i)(https?://)?cwe\.mitre\.org\S*'
    - '(?i)\bCWEs?[\W_]{0,3}(ID\W{0,3})?\d+([ \t]*(\([^\n)]{0,140}\)|[:-][^\n.,;\]]{0,140}))?'
  matches: ["CWE-74: Injection", CWE ID 74 (Injection), cwe_74, "https://cwe.mitre.org/data/definitions/74.html"]
  does_not_match: [No CWE fits, CVE-2099-0001]

cwe_in_code:
  doc: A CWE's id alone, since what follows it in a diff may be code.
  any: '(?i)(\bCWEs?[\W_]{0,3}(ID\W{0,3})?|cwe\.mitre\.org/data/definitions/)\d+'
  matches: ["# Guards against CWE-22", cwe.mitre.org/data/definitions/22.html]
  does_not_match: ["cwe = lookup(22)"]

typed_cwe:
  doc: A correction that is one CWE, as a person or a spreadsheet writes it. The first group is its number.
  any: '(?i)^\s*(?:cwe)?[\W_]*0*([1-9]\d*)(?:\.0)?\s*$'
  matches: [CWE-79, cwe 079, "79.0"]
  does_not_match: [CWE-79 or CWE-80, "0"]

typed_denial:
  doc: A correction that leaves a CVE with no label.
  any: '(?i)^\s*(false|no|n|0|wrong|none)\s*$'
  matches: ["FALSE", " wrong", "0"]
  does_not_match: [not sure]

guarded_formula:
  doc: The report puts a ' before a cell that a spreadsheet would run as a formula. The first group is what follows.
  any: "^'('*(?:\\s*[=+@-]|[\\t\\r]))"
  matches: ["'=A1", "''-1"]
  does_not_match: ["'Tis fixed"]
