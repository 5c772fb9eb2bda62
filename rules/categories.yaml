# The categories of security fix. The schemas, the prompts and the embedded labeller all read
# this list, so an edit here is the whole change.
#   name   the value of the `category` column
#   cwe    its CWEs; a row gets the first, unless the labeller names one
#   about  what the prompts say it is
#   match  how the embedded labeller recognises it; of two equal matches the earlier wins

- name: command-injection
  cwe: [CWE-78, CWE-77, CWE-88]
  about: Untrusted text reaches a shell or becomes a program's option.
  match:
    - '(command|shell|argument|option)[ -]injection'
    - 'shell[ _.]?(escap|quot|meta|words)'
    - 'shell=True'
    - 'arbitrary commands?'

- name: sql-injection
  cwe: [CWE-89, CWE-943]
  about: Untrusted text changes the structure of a database query.
  match:
    - '(no)?sql[ -]?injection'
    - '\bsqli\b'
    - 'unsafe (raw )?(sql|quer)'
    - '(quot|escap|saniti[sz])\w*[ _](\w+ ){0,2}(sql|(table|column)[ _]names?)'

- name: ldap-injection
  cwe: [CWE-90]
  about: Untrusted text changes an LDAP filter or name.
  match: ['ldap (filter )?injection', 'escap\w+ (\w+ ){0,2}ldap']

- name: template-injection
  cwe: [CWE-1336, CWE-917]
  about: Untrusted text is evaluated as a template or an expression.
  match: ['(template|expression|\bel|ognl|spel)[ -]injection', '\bssti\b']

- name: header-injection
  cwe: [CWE-113, CWE-93, CWE-117]
  about: Line breaks or control characters forge headers, protocol commands or log lines.
  match:
    - '(header|crlf|log|newline|escape sequence)[ -]injection'
    - 'response splitting'
    - '\bcrlf\b'
    - '(newlines?|control (char|code|byte)\w*) in'

- name: deserialization
  cwe: [CWE-502]
  about: Untrusted data chooses the types that are built or the code that runs while decoding.
  match:
    - '(unsafe|insecure|untrusted|polymorphic) deseriali[sz]'
    - 'gadget[ -](type|class|chain)|seriali[sz]ation gadget'
    - '\bunpickl|\bpickle'
    - 'marshal\.load'
    - '(safe|unsafe)_load'
    - 'yaml\.load'
    - 'object injection'

- name: code-injection
  cwe: [CWE-94, CWE-95, CWE-1321]
  about: Untrusted text is run as code, or alters objects that the program trusts.
  match: ['code[ -](injection|execution)', '\brce\b', 'arbitrary code', 'prototype pollution', '__proto__']

- name: xss
  cwe: [CWE-79]
  about: Untrusted text reaches a page as markup or script.
  match:
    - '\bxss\b'
    - 'cross[ -]site[ -]scripting'
    - '(html|script)[ -]injection'
    - 'html[ _-]?(escap|safe|saniti)'
    - '(escap|saniti[sz])\w*[ _](\w+ ){0,2}html'
    - 'innerhtml'
    - 'javascript:'

- name: csrf
  cwe: [CWE-352]
  about: Another site can make a signed-in browser act.
  match: ['[cx]srf', 'cross[ -]site request forgery', 'forgery[ _]protection', 'samesite']

- name: ssrf
  cwe: [CWE-918]
  about: Untrusted input chooses where the server connects.
  match: ['\bssrf\b', 'server[ -]side request forgery', 'dns rebinding']

- name: xxe
  cwe: [CWE-611, CWE-776]
  about: An XML parser loads external entities or expands them without bound.
  match: ['\bxxe\b', 'external[ -_](general[ -])?entit', 'entity expansion', 'billion laughs', 'external[ -_]dtd']

- name: zip-slip
  cwe: [CWE-22, CWE-23]
  about: An archive's entry is extracted outside the target folder.
  match: ['(zip|tar)[ -]?slip', '(archive|zip|tar)\w* (\w+ ){0,4}(outside|traversal)']

- name: path-traversal
  cwe: [CWE-22, CWE-59, CWE-73]
  about: A path or a link reaches outside the folder that it should stay in.
  match:
    - '(path|directory|dir|file)[ -]?traversal'
    - 'safe_?join|secure_?join'
    - 'arbitrary files?'
    - 'symlink (attack|race|travers|escape)'
    - 'outside (of )?(the )?(\w+ )?(root|director|folder)'
    - 'file inclusion'
    - 'dot[ -]?dot'

- name: open-redirect
  cwe: [CWE-601]
  about: Untrusted input chooses where a user is sent.
  match: ['(open|unsafe|unvalidated)[ _-]redirect', 'redirect\w* to (an? )?(arbitrary|external|other host)']

- name: mass-assignment
  cwe: [CWE-915]
  about: A request sets fields that it should not be able to.
  match: ['mass[ _-]?assign', 'over-?posting', '(un)?permitted param']

- name: redos
  cwe: [CWE-1333]
  about: A regular expression takes far more than linear time on some input.
  match:
    - '\bre-?dos\b'
    - 'backtrack'
    - '(slow|inefficient|catastrophic|exponential|quadratic) (\w+ )?regexp?'
    - 'regexp? (dos|denial)'
    - 'regular expression denial'

- name: cache-poisoning
  cwe: [CWE-349, CWE-524]
  about: One party's request changes or reveals what a cache gives another.
  match: ['cache[ -](poison|deception)', 'poison\w* (\w+ ){0,2}cache']

- name: http-parsing
  cwe: [CWE-444, CWE-436]
  about: Two parties read the same message, URL or cookie differently.
  match: ['smuggl', 'transfer[ _-]encoding', 'chunked', 'host header', '\bdesync', '(url|header|cookie) pars']

- name: hardcoded-secret
  cwe: [CWE-798, CWE-321]
  about: A key or a password is in the code, or the same for everyone.
  match: ['(hard[ -]?coded|default|committed) (\w+ )?(secret|password|credential|api key|token)']

- name: weak-randomness
  cwe: [CWE-330, CWE-338]
  about: A value that must be unguessable can be predicted.
  match:
    - '(weak|insecure|secure|strong|bad|better|cryptographic\w*)[ _]?random'
    - 'predictable'
    - 'guessable'
    - 'entropy'
    - '\b(cs)?prng\b'
    - 'urandom'

- name: memory-safety
  cwe: [CWE-119, CWE-787, CWE-125, CWE-416, CWE-415, CWE-190, CWE-476]
  about: Memory is read, written or freed out of bounds or out of turn.
  match:
    - '(buffer|heap|integer|int)[ -]?(over|under)(flow|run)'
    - 'over-?read'
    - 'out[ -]of[ -]bounds?'
    - '\boob\b'
    - 'after[ -]free'
    - '\buaf\b'
    - 'double[ -]free'
    - 'memory corruption'
    - 'null[ -](pointer|ptr|deref)'
    - 'uninitiali[sz]ed'
    - 'dangling'
    - 'off[ -]by[ -]one'
    - 'segfault'
    - 'overflow'

- name: resource-exhaustion
  cwe: [CWE-400, CWE-770, CWE-674, CWE-835]
  about: Input makes the program use unbounded time, memory, stack or handles, or crash.
  match:
    - 'denial[ -]of[ -]service'
    - '\bd?dos\b'
    - 'exhaust'
    - 'unbounded'
    - '(infinite|endless|busy|eternal)[ -](loop|recursion)'
    - 'stack ?overflow'
    - 'quadratic'
    - '\bbomb\b'
    - 'deeply nested'
    - '\boom\b'
    - 'memory leak'
    - 'limit (the )?(max\w* )?(number|size|depth|length|amount)'

- name: race-condition
  cwe: [CWE-362, CWE-367]
  about: The timing of two actions defeats a check or corrupts state.
  match: ['\brace\b', '\bracy\b', 'toct+ou', 'time[ -]of[ -]check']

- name: crypto-tls
  cwe: [CWE-327, CWE-295, CWE-347, CWE-208]
  about: Weak or misused cryptography, an unchecked certificate or signature, or a timing leak.
  match:
    - 'timing[ -](attack|leak|safe)'
    - 'constant[ _-]time'
    - 'secure_compare'
    - '\bcert(ificate)?s?\b'
    - '\bm?(tls|ssl)\b'
    - 'cipher'
    - 'signature (verif|valid|check)'
    - 'man[ -]in[ -]the[ -]middle|\bmitm\b'
    - 'padding oracle'
    - '\b(hmac|md5|ocsp)\b'
    - 'encrypt'

- name: authentication-session
  cwe: [CWE-287, CWE-384, CWE-613]
  about: Someone can pass for another user, or keep or take over a session.
  match:
    - 'authenticat'
    - 'session[ _-](fixation|hijack|id\b)'
    - 'impersonat'
    - 'brute[ -]?forc'
    - '\b(log-?in|oauth2?|jwt|2fa|mfa|auth)\b'
    - 'password reset'
    - 'spoof'

- name: authorization
  cwe: [CWE-285, CWE-862, CWE-863, CWE-269]
  about: Someone can do or reach what their rights or their sandbox should deny.
  match:
    - 'authori[sz]'
    - 'privilege'
    - 'access[ -]control'
    - 'permission'
    - '\b(idor|acls?|rbac)\b'
    - '(sandbox|container|jail) (escape|breakout)'
    - 'capabilities'

- name: information-exposure
  cwe: [CWE-200, CWE-532, CWE-209, CWE-522]
  about: Secrets or private data reach someone who should not see them.
  match:
    - '(info\w*|data|memory) (disclos|exposure)'
    - '(info\w*|data) leak'
    - 'sensitive'
    - 'redact'
    - '(leak|expos|reveal|disclos|send|sent)\w* (\w+ ){0,3}(password|credential|secret|token|cookie)'
    - '(password|credential|secret|token)s? leak'

- name: insecure-configuration
  cwe: [CWE-1188, CWE-276, CWE-693]
  about: A default, a file mode or a missing protection leaves users exposed.
  match:
    - '(insecure|unsafe|secure|safer?) (by )?defaults?'
    - 'world[ -](read|writ)able'
    - 'content[ _-]security[ _-]policy'
    - '\b(cors|csp|hsts|httponly|umask)\b'
    - 'clickjack'
    - 'x-frame-options'

- name: other
  cwe: []
  about: A security fix that fits none of the above.
