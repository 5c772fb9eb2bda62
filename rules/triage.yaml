version: 1
doc: >
  Scores a commit by its message, its paths and what it adds to changelogs. Each signal is
  wording that maintainers of any project use; none is one project's own.

inputs:
  # A contributor's name is no evidence.
  subject: commits.subject[:500] | regex_replace('^(Merge pull request .\d+ from )[^/ ]+/', '$1')
  body: commits.body[:3000]
  # With a large merge, or with no code, the notes tell of other commits.
  notes: changes.notes if changes.source_files and not commits.is_large_merge
  paths: changes.paths[:10]
  trailers: commits.trailers
  cves: commits.cve | length
  files: changes.files
  source_files: changes.source_files
  test_files: changes.test_files
  doc_files: changes.doc_files
  is_large_merge: commits.is_large_merge

# Within a pattern, YAML reads a line break as one space, or as nothing after a `\` in double quotes.
signals:
  # What says outright that this is about security.
  advisory-id:
    match: ['\bCVE[-_ ]?\d{4}[-_]\d{4}', '\bGHSA(-\w{4}){3}', '\b(RUSTSEC|PYSEC|OSV|GO|ZDI)-\d{2,4}-\d+', '\bCWE-\d+']
    in: {subject: 6, body: 5.5, notes: 4}
  private-fork-merge:
    match: '^Merge (commit from fork|pull request from GHSA)'
    in: {subject: 7}
  security-report:
    match:
      - 'hackerone|bugcrowd|huntr\.|bug bounty'
      - 'security[/ -]advisor'
      - 'responsibl[ey] disclos'
      - 'security (researcher|audit|report|team)'
      - '/(advisor(y|ies)|adv_\w+|security)[/.]'
    in: {subject: 3.5, body: 3.5, notes: 2.5}
  vulnerability:
    match: ['vulnerab', '\bvulns?\b', '\bexploit', '\battack(s|ers?)?\b', 'malicious',
      'security[ -](fix|issue|hole|flaw|bug|problem|risk|patch|concern|reason|implication)', '\bevil\b', 'adversar']
    in: {subject: 4.5, body: 3.5, notes: 3}
  security:
    match: ['\bsecurity\b', '\binsecure', '\bharden', '\b(more|less) secure', '\bsecurely']
    in: {subject: 2, body: 1.2, notes: 1.5}

  # The names of flaws.
  named-attack:
    match:
      - '\b(xss|ssrf|xxe|rce|re-?dos|ssti|sqli|idor|toct+ou|mitm)\b'
      - 'cross[ -]site|denial[ -]of[ -]service|(?-i:\bDoS\b)|\bdos (attack|vector|vuln)'
      - "(sql|command|shell|code|header|crlf|log|ldap|template|html|script|argument|object|cookie|sequence)\
        [ -]injection"
      - '(path|directory|dir)[ -]?traversal|(zip|tar)[ -]?slip|open[ -]redirect|response splitting|smuggl'
      - 'timing[ -](attack|leak)|side[ -]channel|session[ -](fixation|hijack)|cache[ -]poison|prototype pollution'
      - '(code|command) execution|arbitrary (code|file|command|memory)|privilege escalation|(sandbox|container)
        (escape|breakout)'
      - 'info(rmation)? (leak|disclosure|exposure)|catastrophic|billion laughs|(zip|xml|\w*compression)
        bomb|\bgadgets?\b'
      - 'man[ -]in[ -]the[ -]middle|external entit|clickjack|dns rebinding|padding oracle'
    in: {subject: 4.5, body: 3.2, notes: 3}
  # These are also the names of features, so they count only with a verb.
  removes-weakness:
    match:
      - "\\b(fix|prevent|avoid|stop|mitigat)\\w* (an? |the |possible |potential )*\
        ([cx]srf|mass[ -]assignment|(auth\\w+|access|permission) bypass)\
        ( (in|on|of|for|via|when|by|issue|bug|hole)\\b|\\W*$)"
      - '\b(fix|remov|replac|avoid|drop)\w* (an? |the )?(hard[ -]?coded|weak|insecure)
        (\w+ )?(passw|secret|credential|key\b|token|random)'
    in: {subject: 3}
  memory-corruption:
    match:
      - '(buffer|heap|integer|\bint|size_t|bit)[ -]?(buffer )?(over|under)(flow|run)|over-?read|memory corruption'
      - 'out[ -]of[ -](bounds?|buffer|boundary)|\boob\b|use[ -]after[ -]free|\buaf\b|double[ -]?free|freed
        (memory|pointer|data)'
      - '(read|writ|access)\w* (\w+ ){0,3}(past|beyond|outside|before)
        (of )?(the |a )?(\w+ )?(end|buffer|bound|array|start)'
    in: {subject: 3.5, body: 2.5, notes: 2.5}
  crash:
    match:
      - 'overflow|underflow|overrun'
      - 'off[ -]by[ -]one'
      - 'null[ -](pointer|ptr|deref)'
      - 'uninitiali[sz]ed'
      - 'dangling'
      - 'seg(mentation )?fault'
      - '\bcrash'
      - '(zero|null|nul)[ -]terminat'
    in: {subject: 1.5, body: 0.8, notes: 0.6}
  exhaustion:
    match:
      - 'exhaust'
      - 'unbounded'
      - '(infinite|endless|eternal|busy|never-ending)[ -](loop|recursion)'
      - 'stack ?overflow(error|exception)?\b[^.]'
      - 'quadratic|exponential|backtrack|pathological|o\(n(\^|\*\*)?2\)'
      - 'deep(ly)?[ -]nest'
      - 'excessive'
    in: {subject: 2.2, body: 1.4, notes: 1.6}
  bypass:
    match:
      - 'bypass'
      - 'circumvent'
      - 'spoof'
      - '\bforge[dr]?\b'
      - 'tamper'
      - 'hijack'
      - '\btrick(ed)?\b|\bfool(ed)?\b'
      - '\babus(e|ing)'
      - 'unauthori[sz]ed|unauthenticated'
      - 'impersonat'
    in: {subject: 2, body: 1.2, notes: 1.2}
  secret-exposure:
    match:
      - '(leak|expos|reveal|disclos|redact|clear|strip|scrub|mask)\w*
        (\w+ ){0,3}(passw|credential|creds|secret|token|cookie|sensitive|private|auth)'
      - '(passw\w+|credential|secret|token|cookie|\bfd|descriptor|data)s? (\w+ ){0,2}(leak|expos|disclos)'
      - '\bsensitive (data|info|header|value|param)'
    in: {subject: 2.5, body: 1.5, notes: 1.5}
  weak-crypto:
    match:
      - 'constant[ _-]time'
      - '(secure|safe)[ _-]?(compar|random)'
      - 'predictable|guessable'
      - '\bweak (\w+ )?(cipher|hash|random|key|crypto)'
      - '(verif|validat|check)\w* (\w+ ){0,3}(cert|host ?name|signature|host ?key|peer)'
      - '(cert\w*|host ?name|signature|host ?key|peer) (\w+ )?(verif|validat|check)'
    in: {subject: 2.2, body: 1.2, notes: 1.2}

  # The wording of guards, and of what they guard against.
  hostile-input:
    match:
      - 'crafted'
      - 'untrusted'
      - 'user[ -](supplied|controlled|provided|input)'
      - 'malformed'
      - '\brogue\b|hostile'
      - '\bunsafe|dangerous'
      - '(nul|null|zero)[ -]?(byte|char)'
      - 'control (char|code|byte)|non-?printable'
      - '\bcrlf\b'
      - '(too|overly|very|extremely) (long|large|big|deep|many)'
      - 'oversized|overlong|\bhuge\b'
    in: {subject: 2, body: 1.2, notes: 1.2}
  escaping:
    match:
      - '\b(un)?escap(e|es|ed|ing)\b'
      - '\b(un)?saniti[sz](e|es|ed|ing|ation)\b'
      - '(white|black|allow|deny|block)[ -]?list'
      - '\bquot(e|ing)\b'
    in: {subject: 1.6, body: 0.7, notes: 0.8}
  refusal:
    match:
      - '\b(reject|refuse|disallow|forbid|deny|restrict|prohibit)(s|ed|ing)?\b|^(\S+: )?block\b'
      - '\b(do not|don.t|never|no longer|only) (allow|accept|trust|permit|follow|send|re-?use)'
      - '\bprotect(s|ion)? (\w+ )?(against|from)'
      - '\bmitigat'
      - '\bstricter\b|\btighten'
    in: {subject: 1.6, body: 0.6, notes: 0.8}
  limit:
    match:
      - '\b(limit|cap|bound|restrict|enforce)(s|ed|ing)?
        (on |to )?(the |a )?(\w+ ){0,2}(number|size|length|depth|amount|count|nesting|recursion|max)'
      - '(size|length|depth|nesting|recursion|upper) (limit|bound|cap)'
      - '\bmax(imum)?[ _](\w+[ _]){0,2}(size|length|depth|number|parts)'
      - '(bounds?|boundary|length|size|range|overflow)[ -]check'
      - 'check\w* (\w+ ){0,3}(bounds|boundary|length|size)'
    in: {subject: 1.8, body: 0.8, notes: 1}
  containment:
    match:
      - '(resolv|normali[sz]|canonicali[sz]|clean)\w* (\w+ ){0,2}(path|file ?name|symlink)'
      - '(outside|escape|out of) (of )?(the |its )?(\w+ )?(root|director|folder|sandbox|jail)'
      - 'absolute paths?\b|dot[ -]?dot'
    in: {subject: 1.5, body: 0.7, notes: 0.8}
  guard:
    match: ['\b(prevent|avoid|ensure|guard|verify|validate|check|make sure)(s|ed|ing)?\b', '\b(do not|don.t|never)\b']
    in: {subject: 0.7, body: 0.2}
  fix:
    match: '\bfix(es|ed)?\b'
    in: {subject: 0.3}
  trust-boundary:
    match:
      - '\b[cx]srf\b|forgery'
      - '\bauth(n|z|enticat\w+|ori[sz]\w+)?\b'
      - 'credential|\bcreds\b|passw(or)?d|\bsecrets?\b'
      - 'cookie'
      - 'redirect'
      - '\bcert(ificate)?s?\b'
      - 'symlink'
      - 'privilege|permission'
      - '\bsandbox'
      - 'multipart'
      - '\bregexp?\b'
    in: {subject: 0.9, body: 0.4, notes: 0.4}
  fuzzer:
    match: ['fuzz', '\b[am]san\b|(address|memory) ?sanitizer']
    in: {subject: 1, body: 1.2, notes: 1.2}
  outside-report:
    match: '^(reported|found|discovered)-by|^credit'
    in: {trailers: 0.6}
  guarding-code:
    match: '(secur|saniti[sz]|escap|[cx]srf|forgery|crypt|auth[^o]|validator|cookie|permission)[^/]*$'
    in: {paths: 0.7}
    when: source_files and files <= 10

  # What speaks against.
  no-source:
    when: source_files == 0
    weight: -1.5
  only-docs-or-tests:
    when: files is not none and files == doc_files + test_files
    weight: -9
  sweeping:
    when: files > 25
    weight: -1.5
  large-merge:
    when: is_large_merge
    weight: -1.5
  many-advisories:
    when: cves > 3
    weight: -2
  housekeeping:
    match:
      - '\btypos?\b|spelling|grammar|whitespace fix'
      - '\b(docs?|documentation|readme|changelog|comments?)\b'
      - '\b(refactor|rename|clean ?up|tidy|simplify|deprecat|reformat|lint)'
      - '\bwarnings?\b'
      - '\b(ci skip|skip ci)\b'
      - '^(add |fix |more )?(\w+ )?(tests?|specs?)\b'
      - '\b(compil\w+|build) (error|fail|fix)'
    in: {subject: -1.5}
  feature:
    match: ['^(\S+: )?(add|added|adds|implement|introduce|support|allow|new|feat)\b']
    unless: '\b(limit|check|guard|protect|validat|missing|fix)'
    in: {subject: -0.8}
  revert:
    match: '^revert\b'
    in: {subject: -2}

classify:
  table: "{{ params.categories }}"
  in: {subject: 3, body: 1, notes: 1}
  when: score >= coalesce(params.threshold, 3)

let:
  is_flagged: score >= coalesce(params.threshold, 3)

answer:
  is_security_fix: is_flagged
  signals: signals
  category: coalesce(class.name, 'other') if is_flagged
  cwe: (subject ~ ' ' ~ body) | upper | regex_findall('\bCWE-\d+') | first if is_flagged
  # A rank, not a calibrated probability: 0.5 at a score of 3, and always below 1.
  confidence: (([score, 0] | max) / (([score, 0] | max) + 3)) | round(3)
