given:
  cves:
    CVE-2099-0001: {cve: CVE-2099-0001, commits: [{sha: abc}]}
  fixes:
    "*": {patch_sha256: abc}
  pro:
    "*": {_model: big, analyzable: true, cwe_primary: CWE-79}
  flash:
    "*": {_model: small, analyzable: true, cwe_primary: CWE-79}

cases:
  a correction overrules two models that agree, however it is typed:
    given:
      corrections_file:
        line: {cve: cve 2099_0001, label: "89.0", note: "'=A1"}
    expect:
      corrected: {CVE-2099-0001: {note: =A1}}
      labels: {CVE-2099-0001: {cwe: CWE-89, source: corrected}}

  a denial leaves the row with no label:
    given:
      corrections_file:
        line: {cve: CVE-2099-0001, label: wrong, note: null}
    expect:
      labels: {CVE-2099-0001: {cwe: null, source: corrected}}

  a line with no label changes nothing:
    given:
      corrections_file:
        line: {cve: CVE-2099-0001, label: " ", note: Look again}
    expect:
      labels: {CVE-2099-0001: {cwe: CWE-79, source: agreement}}
