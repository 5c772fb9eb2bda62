# How `git_links` tells an advisory's fix from the other commits. docs/how-to/links.md explains it.
# Patterns ignore case. `^` is the start of the message.

# What a commit's message says, whatever the advisory. Each is a feature, with a weight below.
messages:
  security_words:
    reason: its message is about security
    match: ['secur', 'vulnerab', 'exploit', 'attack', 'malicious', 'advisory', 'untrusted', 'disclos', '\bcve\b']
  private_fork:
    reason: it was made in an advisory's private fork
    match: ['^merge (commit from fork|pull request from ghsa)', 'advisory-fix']
  credits_reporter:
    reason: its message credits a report
    match: ['reported[- ]by', 'credit', 'thanks (to )?.{1,60}report', 'huntr\.', 'hackerone', 'fuzz', 'found[- ]by']
  guards:
    reason: its subject is about a check or a limit
    match:
      - '^.*\b(prevent|reject|limit|restrict|validat|saniti[sz]|escap|disallow|enforce|forbid|block|protect|harden)'
      - '^.*\b(check|verif|ensure|avoid|require|bound|deny|guard|only allow|do ?n.t|mitigat|safe)'
  fixes:
    match: '^.*\b(fix|bug)'
  feature:
    match: '^\W*(feat|add|implement|support|introduc|refactor|perf|rename|clean|move)'
  release:
    reason: it looks like a release's commit
    match:
      - '^.*\b(release|changelog|change ?notes|whatsnew|bump (the )?version|version bump|next development)'
      - '^\W*(\w+ ){0,2}v?\d+\.\d+\S*\s*(\n|$)'
  chore:
    reason: it looks like a chore
    match: '^\W*(chore|ci|build|docs?|tests?|style|i18n|typo)\b'
  dependency:
    match: ['^.*\b(bump|upgrad|updat)\w* .*\bv?\d+\.\d', 'dependabot|renovate']

# Words for each kind of flaw. A commit gains if it and the advisory have words of the same kind.
kinds:
  xss: ['xss', 'cross.site.script', 'html.?(inject|escap|saniti)', '(escap|saniti[sz])\w*.?html', 'dompurify']
  csrf: ['csrf', 'xsrf', 'cross.site.request', 'samesite']
  ssrf: ['ssrf', 'server.side.request', '(private|internal|local).?(network|ip\b|address)']
  traversal: ['traversal', 'zip.?slip', 'symlink', 'symbolic link', 'arbitrary file', 'outside (of )?the \w* ?dir']
  redirect: ['redirect']
  sql: ['sql.?inject', '\bsqli\b']
  command: ['(command|shell|argument|option).?inject', 'shell.?(escap|quot)', '\brce\b', 'code execution']
  header: ['crlf', 'header.?inject', 'smuggl', 'response.splitting', 'transfer.encoding', 'content.length']
  xml: ['\bxxe\b', 'external.entit', 'entity.expansion']
  deserialisation: ['deseriali[sz]', 'gadget', 'pickle']
  prototype: ['prototype.pollution', '__proto__']
  regex: ['redos', 'backtrack', 'regular expression', 'quadratic', 'catastrophic']
  exhaustion: ['\bdos\b', 'denial.of.service', 'exhaust', 'unbounded', '\boom\b', 'out.of.memory', 'rate.?limit']
  loop: ['(infinite|endless).(loop|recursion)', 'stack.overflow', 'recursion', '\bhangs?\b', 'deadlock']
  bounds: ['out.of.bound', '\boob\b', '(buffer|heap).{0,12}(over|under)', 'over.?read', 'bounds?.check', 'off.by.one']
  integer: ['(integer|int|arithmetic|signed).?(over|under)flow', 'wrap.?around', 'divi\w+.by.zero']
  lifetime: ['use.after.free', '\buaf\b', 'double.free', 'dangling']
  crash: ['(null|nil).?(pointer|ptr|deref)', 'segfault', 'segmentation', 'panic', 'crash', 'assertion']
  leak: ['memory.leak', 'memleak']
  uninitialised: ['uninitiali[sz]ed']
  race: ['\brace\b', 'toctou']
  timing: ['timing', 'constant.?time', 'side.channel']
  access: ['permission', 'authori[sz]', 'privilege', 'access.control', '\brbac\b', '\bacl', '\bidor\b']
  authentication: ['authenticat', 'password', '\bsession', '\b[2m]fa\b']
  disclosure: ['redact', 'sensitive', 'credential', 'secrets?\b', 'information.(leak|disclos|expos)']
  certificate: ['certificate', 'signature', '\btls\b']

# `benches/links.py fit` writes the rest of this file.
weights:
  adds_checks: 0.23
  adds_id: 1.42
  adds_other_id: -1.65
  after_affected: 0.99
  base: -5.14
  chore: -1.02
  closes_issue: 2.92
  copies: -0.4
  credits_reporter: 0.31
  days_after: -1.27
  days_before: -0.07
  dependency: -0.45
  diff_lead: 1.65
  diff_words: 0.48
  feature: -0.41
  file_named: 1.61
  files: 0.2
  fixes: 0.01
  from_release: 1.73
  function_named: 0.88
  guards: 0.47
  has_window: -0.51
  in_changelog: 2.19
  in_fixed_release: 1.47
  in_named_release: 0.49
  in_repackaged_release: 0.82
  is_pull: 4.08
  lines: -0.39
  merge_names_id: 1.13
  message_lead: 1.8
  message_words: 1.1
  mostly_adds: 0.07
  named_commit: 3.01
  names_id: 2.83
  names_other_id: 0.0
  near_date: 0.26
  near_release: 0.19
  near_untagged: 0.79
  no_source: -2.01
  note_words: 2.2
  on_fixed_branches: 0.69
  path_words: 2.43
  private_fork: 3.18
  refers_to_issue: 2.0
  release: -1.9
  same_kind: 0.38
  security_words: 0.0
  small_window: 0.54
  subject_covered: 3.14
  test_lead: 0.51
  test_words: 0.0
  title_covered: 1.85
  window_size: 0.05
  years_off: -1.98
