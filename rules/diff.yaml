version: 1
doc: >
  Looks for guards among a diff's added lines. Patterns cannot follow data, so the verdict is yes
  where a guard is added, no where only comments, docs, tests or left-out files change, and null otherwise.
  Inputs, sinks and summaries stay null.

inputs:
  # Source files come first in the view.
  added: patches.view[:8000] | regex_findall('(?m)^\+([^+].*)') | join('\n')
  # Past that cut there may be code.
  changes_code: >-
    patches.view_chars > 8000 or patches.view is matching('(?m)^[+-][ \t]*([^\s#/*+-]|#(if|el|def|inc)|\*+[\w(])')
  deleted: patches.view[:8000] | regex_findall('(?m)^-([^-].*)') | join('\n')
  source_lines: patches.lines_added + patches.lines_deleted
  other_files: changes.files - changes.doc_files - changes.test_files

signals:
  adds-advisory-id:
    match: ['\bCVE-\d{4}-\d{4}', '\bGHSA(-\w{4}){3}']
    in: {added: 2}
  adds-warning-of-attack:
    match:
      - 'vulnerab'
      - '\battack'
      - 'malicious'
      - 'untrusted'
      - 'injection'
      - 'traversal'
      - '\b(xss|redos)\b'
      - 'denial of service'
    in: {added: 1.5}
  adds-escaping:
    match: '(escape|saniti[sz]e|quote|htmlspecialchars|encodeURI|scrub)\w*[(!]'
    in: {added: 1}
  adds-bound:
    match:
      - '[<>]=? *[\w.@:>-]*(max|limit|sizeof)'
      - '(max|limit)\w* *[<>]'
      - '\b(if|unless)\b.*(len|length|size|depth|count)\w*\)? *[<>]'
      - 'too[ _]?(long|large|big|many|deep)'
    in: {added: 1}
  adds-path-check:
    match: ['realpath|canonical|normpath|clean_?path|secure_?join|safe_?join|nofollow|is_?abs', '["'']\.\.[/\\"'']']
    in: {added: 1}
  adds-safe-primitive:
    match:
      - 'constant_?time|secure_?compare|compare_digest|timing_?safe'
      - 'secure_?random|urandom|crypto/rand'
      - 'safe_load'
    in: {added: 1.5}
  adds-refusal:
    match: ['\b(raise|throw|abort|forbid|deny|reject)', 'return .*(err|invalid|bad_|fail)']
    in: {added: 0.5}
  adds-condition:
    match: '\b(if|unless)\b'
    in: {added: 0.5}
  removes-risky-call:
    match:
      '\b(eval|exec|system|popen|strcpy|strcat|sprintf|unserialize)\(|pickle\.load|yaml\.load\(|innerhtml|shell=True'
    in: {deleted: 1}
  large-change:
    when: source_lines > 500
    weight: -1

classify:
  table: "{{ params.categories }}"
  in: {added: 1}
  when: score >= 1

let:
  verdict: false if other_files == 0 or not changes_code else true if score >= 1 and source_lines

answer:
  is_security_fix: verdict
  signals: signals
  category: class.name if verdict
  confidence: (score / (score + 1)) | round(3) if verdict else 0.1 if verdict is false
