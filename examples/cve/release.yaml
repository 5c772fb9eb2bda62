# The target `release` of the CVE corpus. See docs/release.md.
version: 1

include: [../../phases/publication.yaml]

nodes:
  released:
    op: select
    over: cve_fixes
    columns:
      - schema/columns.yaml
      - &dated
        published: {value: cves.published, role: metadata}

  training:
    op: select
    over: cve_fixes
    where:
      no label: cve_fixes.cwe_final
      one model's word alone: cve_fixes.label_source != 'single_model_unverified' or not release_facts.checked
    columns: [schema/columns.yaml, *dated]

  release_facts:
    op: collect
    over: cve_fixes
    columns:
      checked: {count: cve_fixes.cwe_final and cve_fixes.label_source != 'single_model_unverified'}

  release:
    op: release
    over: release_facts
    title: "{{ params.title or 'CVEs, their fixes and their weaknesses' }}"
    description: >
      One row for each CVE whose fix OSV links: where the fix is, the hash of its patch, and its weakness. It holds
      no source code; `oraclebuild verify FILE --out DIR` fetches each patch and checks it.
      {% if not release_facts.checked %}**No row is gold, so the default configuration holds the weak ones.**{% endif %}
    license: "{{ params.license }}"
    license_file: "{{ params.license_file }}"
    creator: "{{ params.creator }}"
    url: "{{ params.release_url }}"
    version: "{{ params.release_version }}"
    date: "{{ params.release_date }}"
    tags: [code, security, cve, cwe]
    terms:
      - "{{ params.inherited_terms }}"
      - Each advisory's words, weaknesses and score keep the terms of the database that published it; `osv_id` names it.
      - A patch that is fetched keeps the licence of its repository.
      - CWE is a trademark of The MITRE Corporation, whose notice is in the recipe's catalogue.
    configs:
      default:
        doc: >
          {% if release_facts.checked %}The gold rows{% else %}The weak rows, since there is no gold one{% endif %},
          without the advisory's title, the models' analyses or any other column that gives the label away.
        from: training
        roles: [key, feature, label, metadata, provenance]
      full:
        doc: Every row, labelled or not, with every column. It is for audit.
        from: released
    labellers:
      advisory: The advisories' label
      user: Corrected by the dataset's author
    cautions:
      - >
        **Train on gold.** Here that is a label on which two models agreed or a judge decided, or one from an advisory or
        a correction. A weak one is a single model's, and `label_source` tells them apart.
      - "**CVSS is as of the fix.** A score is the advisory's view of the flaw then, and not of any system today."
      - "**Agreement is not accuracy.** Two models can share a mistake, and the advisory's words may name the weakness to both."
      - "**Balanced slots do not disprove bias.** A judge that picks the first and the second analysis equally often can still favour one model."
      - "**A provider's terms may restrict training on its output.** Check those of each model that is named below."
      - "**A CVE's id leads to its label.** Use the patch as the feature, and no id."
    datasheet:
      motivation: To train and evaluate tools that tell which weakness a published fix mends.
      composition: >
        A row is one CVE. It points at commits and holds no author or committer field. Names in an advisory's
        title or a model's analysis remain.
      collection: >
        OSV's records were merged by CVE, and the commits that they link were fetched. CVEs that are withdrawn, link no
        commit or have too many are left out. CVEs that share a fix are on one side of the split.
      labelling: >
        Two passes analyse each fix without seeing the advisory's CWE, and a blind judge decides where they differ. With no
        model, the label is the advisory's. The author's corrections override both, and no person checked any other label.
      uses: >
        For defensive research on published fixes. It covers the open source projects that OSV does, and an advisory's link
        is sometimes to a commit that is not the fix.
      maintenance: >
        The split is by a hash, so a refresh moves a row only when it joins another's group. A wrong label is mended in the
        pipeline's corrections file.
