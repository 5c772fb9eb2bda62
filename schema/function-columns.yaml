# What every export of function pairs has, from a git_functions node named `pairs`.

id: {value: pairs._key, role: key, doc: "The fix's key, the path and the function's name."}
commit: {value: pairs.commit, role: provenance}
path: {value: pairs.path, role: metadata}
name: {value: pairs.name, role: metadata}
language: {value: pairs.language, role: feature}
change: {value: pairs.change, role: metadata}
before: {value: pairs.before, role: feature}
after: {value: pairs.after, role: feature}
before_path: {value: pairs.before_path, role: provenance}
before_name: {value: pairs.before_name, role: metadata}
before_blob: {value: pairs.before_blob, role: provenance}
before_start_line: {value: pairs.before_start_line, role: provenance}
before_end_line: {value: pairs.before_end_line, role: provenance}
before_hash: {value: pairs.before_hash, role: metadata}
after_blob: {value: pairs.after_blob, role: provenance}
after_start_line: {value: pairs.after_start_line, role: provenance}
after_end_line: {value: pairs.after_end_line, role: provenance}
after_hash: {value: pairs.after_hash, role: metadata}
is_utf8: {value: pairs.is_utf8, role: metadata}
has_syntax_error: {value: pairs.has_syntax_error, role: metadata}
is_test: {value: pairs.is_test, role: metadata}
is_example: {value: pairs.is_example, role: metadata}
is_whitespace_only: {value: pairs.is_whitespace_only, role: metadata}
is_comment_only: {value: pairs.is_comment_only, role: metadata}
is_only_function: {value: pairs.is_only_function, role: audit}
is_named_by_advisory:
  value: "'advisory' in pairs.named_by"
  type: bool
  role: audit
  doc: Whether the advisory's title or description names the function.
is_named_by_analysis:
  value: "'analysis' in pairs.named_by"
  type: bool
  role: audit
  doc: Whether a model's analysis of the fix names it. Rules name none.
evidence:
  value: >-
    [] if not pairs.before or pairs.is_test or pairs.is_example or pairs.is_whitespace_only or pairs.is_comment_only
    else (['only-function'] if pairs.is_only_function else [])
    + pairs.named_by | map('regex_replace', '^', 'named-by-') | list
  type: list<string>
  role: label
  doc: >
    Why `before` is likely the vulnerable function: only-function, named-by-advisory, named-by-analysis.
    Without any, it is so about half the time, by published audits of such datasets.
split:
  value: split.split
  role: split
  doc: "The fix's split. An eval function whose body is also in train is left out."
