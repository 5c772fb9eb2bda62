# How `git_links` tells an advisory's fix from the other commits. docs/links.md explains it.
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
  revert:
    reason: it is a revert
    match: '^\W*revert'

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
  base: -8
  named_commit: 6
  names_id: 5
  merge_names_id: 4
  adds_id: 3
  in_changelog: 3
  is_pull: 5
  closes_issue: 4
  refers_to_issue: 3
  in_fixed_release: 3
  in_named_release: 2
  after_affected: 2
  near_untagged: 1.5
  near_release: 0.7
  near_date: 0.7
  small_window: 0.5
  on_fixed_branches: 2
  file_named: 2
  message_words: 2
  message_lead: 1.5
  path_words: 1
  diff_words: 1
  same_kind: 1
  no_source: -2
  security_words: 1
  private_fork: 2
  guards: 0.5
  release: -1
  years_off: -1
