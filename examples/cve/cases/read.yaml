given:
  cves:
    "*": {cve: "{{ key }}"}

cases:
  a CVE that is withdrawn or links no commit is left out, with the reason:
    given:
      cves:
        CVE-2099-0001: {is_withdrawn: true}
        CVE-2099-0002: {}
        GHSA-aaaa-bbbb-cccc: {cve: null}
    expect:
      left_out:
        CVE-2099-0001: {reason: withdrawn}
        CVE-2099-0002: {reason: no commit}
        GHSA-aaaa-bbbb-cccc: {reason: no CVE}
