# Each case gives the models' answers, so none is asked.
given:
  commits:
    "*": {sha: "{{ key }}", repo: shop, project: shop, date: 2023-05-01, body: ""}
    fix: {subject: Escape the title}
  changes:
    "*": {files: 1, source_files: 1, language: Python}
  patches:
    "*": {view: "+escape(title)"}
  triage:
    "*": {_model: a-model, is_security_fix: true, confidence: 0.7}

cases:
  a diff that a model confirms with confidence is gold:
    given:
      diff_judge:
        fix: {_model: a-model, is_security_fix: true, confidence: 0.9, category: xss}
    expect:
      labels:
        fix: {quality_tier: gold, provenance: diff-verified, category: xss, cwe: CWE-79}

  a diff that a model denies is weak:
    given:
      diff_judge:
        fix: {_model: a-model, is_security_fix: false, confidence: 0.2}
    expect:
      labels:
        fix: {quality_tier: weak, provenance: message-only}

  a CWE that a model invents gives way to the category's:
    given:
      diff_judge:
        fix: {_model: a-model, is_security_fix: true, confidence: 0.9, category: xss, cwe: CWE-99999}
    expect:
      labels:
        fix: {cwe: CWE-79}

  an advisory's CWE overrules a model's:
    given:
      cited:
        fix: {found: true, is_linked: true, cwes: [CWE-22]}
      diff_judge:
        fix: {_model: a-model, is_security_fix: true, confidence: 0.9, category: xss, cwe: CWE-79}
    expect:
      labels:
        fix: {labeller: advisory, cwe: CWE-22, category: path-traversal}
