version: 1
doc: >
  Denies a flagged commit with a routine subject, unless its own message names a flaw and it makes
  a small change to the project's own code.

inputs:
  subject: commits.subject[:500]
  body: commits.body[:3000]
  files: changes.files
  source_files: changes.source_files
  is_large_merge: commits.is_large_merge

signals:
  names-a-fix:
    # In double quotes a backslash is doubled, and one at the end of a line joins it to the next.
    match:
      "\\b(fix|prevent|avoid|stop|block|mitigat|address|resolv|patch|protect)\\w* .{0,60}\
      (CVE-\\d|GHSA-|vulnerab|security|xss|[cs]srf|xxe|injection|traversal|overflow|after[ -]free|smuggl|bypass\
      |denial of service|\\b(re-?)?dos\\b)"
    in: {subject: 1, body: 1}
  dependency:
    match:
      - '\b(bump|upgrad|updat)\w* .{0,80}\bto (\S+ )?v?\d'
      - '^(\S+: )?bump'
      - '\bdep(s|endenc\w+)\b'
      - '^(\S+ )?vendor'
    in: {subject: 0}

let:
  denial: >-
    'it changes none of the source files' if not source_files else 'it is a version or dependency update'
    if 'dependency' in signals else 'it carries other work too' if is_large_merge or files > 15
    else 'its message does not say that it fixes a flaw' if 'names-a-fix' not in signals

answer:
  is_security_fix: denial is none
  reason: "'rules: ' ~ coalesce(denial, 'its message says that it fixes a flaw, and it changes source files')"
