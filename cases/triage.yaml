# `oraclebuild test` runs these. A row is written as its key and its columns, and "*" gives columns to every row.
given:
  commits:
    "*": {sha: "{{ key }}", repo: shop, project: shop, date: 2023-05-01, body: ""}
  changes:
    "*": {files: 1, source_files: 1, test_files: 0, doc_files: 0, paths: [src/app.py], language: Python}

cases:
  the rules flag a subject that names an attack, and no other:
    given:
      commits:
        fix: {subject: Fix XSS in the search page}
        feature: {subject: Add a dark theme}
    expect:
      candidates: {fix: ok, feature: filtered}

  a commit that changes no source needs the ranker as well as the rules:
    given:
      commits:
        update: {subject: Exclude a vulnerable dependency}
        template: {subject: Fix XSS in the page}
      changes:
        update: {source_files: 0, paths: [pom.xml]}
        template: {source_files: 0, paths: [page.twig]}
    expect:
      candidates: {update: filtered, template: ok}

  a routine subject is re-gated, and any other is not:
    given:
      commits:
        bump: {subject: Bump lodash to 4.17.21 for CVE-2021-23337}
        fix: {subject: Fix CVE-2099-0001 in the parser}
    expect:
      regate:
        bump: {is_security_fix: false}
        fix: filtered
      candidates: {bump: filtered, fix: ok}

  a re-gate that fails lets no routine subject through:
    given:
      commits:
        chore: {subject: "chore: prevent XSS in titles"}
      regate: {chore: failed}
    expect:
      candidates: {chore: filtered}

  a backport of a flagged commit is a candidate:
    given:
      commits:
        original: {subject: Check the length of the header}
        backport: {subject: "[2.1] Check the length of the header (#88)"}
      triage:
        original: {is_security_fix: true, confidence: 0.9}
        backport: {is_security_fix: false, confidence: 0.1}
    expect:
      candidates:
        original: {by_twin: false}
        backport: {by_twin: true}
