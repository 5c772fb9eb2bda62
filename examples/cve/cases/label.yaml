# Each case gives the models' answers, so none is asked.
given:
  cves:
    CVE-2099-0001: {cve: CVE-2099-0001, commits: [{sha: abc}], cwes: [CWE-264, CWE-22]}
  fixes:
    "*": {patch_sha256: abc}
  # With these records, the pair's hash puts pro's analysis first.
  pro:
    "*": {_model: big, _record: one, analyzable: true, cwe_primary: CWE-79}
  flash:
    "*": {_model: small, _record: two, analyzable: true, cwe_primary: CWE-79}

cases:
  two passes that name one CWE agree, however they spell it:
    given:
      flash: {"*": {cwe_primary: "cwe 079: XSS"}}
    expect:
      labels: {CVE-2099-0001: {cwe: CWE-79, source: agreement}}
      adjudication: {CVE-2099-0001: filtered}

  a CWE wins over its ancestor, with no judge:
    given:
      pro: {"*": {cwe_primary: CWE-74}}
    expect:
      labels: {CVE-2099-0001: {cwe: CWE-79, source: agreement_specific}}

  the judge decides between siblings:
    given:
      flash: {"*": {cwe_primary: CWE-89}}
      adjudication: {"*": {chose: analysis_2, cwe_final: CWE-89}}
    expect:
      verdicts: {CVE-2099-0001: {winner: flash}}
      labels: {CVE-2099-0001: {cwe: CWE-89, source: adjudicated}}

  the judge may name a third weakness:
    given:
      flash: {"*": {cwe_primary: CWE-362}}
      adjudication: {"*": {chose: neither, cwe_final: CWE-22}}
    expect:
      labels: {CVE-2099-0001: {cwe: CWE-22, source: adjudicated}}

  a verdict that contradicts its own choice leaves no label:
    given:
      flash: {"*": {cwe_primary: CWE-362}}
      adjudication: {"*": {chose: neither, cwe_final: CWE-79}}
    expect:
      labels: {CVE-2099-0001: {cwe: null, source: adjudication_missing}}

  a pass that invents a CWE is not usable:
    given:
      pro: {"*": {cwe_primary: CWE-99999}}
    expect:
      labels: {CVE-2099-0001: {cwe: CWE-79, source: single_model_unverified}}

  the advisory does not stand in for models that gave nothing:
    given:
      pro: {"*": {analyzable: false}}
      flash: {CVE-2099-0001: failed}
    expect:
      labels: {CVE-2099-0001: {cwe: null, source: null}}

  under rules the label is the advisory's first weakness, and never a category:
    given:
      pro: {"*": {_model: rules, analyzable: null, cwe_primary: null}}
      flash: {"*": {_model: rules, analyzable: null, cwe_primary: null}}
    expect:
      labels: {CVE-2099-0001: {cwe: CWE-22, source: advisory}}
