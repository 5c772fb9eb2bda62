# Named regular expressions, which an expression uses as `patterns.NAME`. Every command checks the examples.

routine:
  doc: Subjects of commits that are seldom fixes. If one is flagged, the re-gate must confirm it.
  any:
    # Chores and CI
    - '(?i)^\W*(chore|ci|build|deps?|deps-dev|docs?|i18n|l10n|style|release|vendor)(\([^)]*\))?!?[:\]]'
    - '(?i)\b(github actions|travis)\b'
    # Version bumps
    - '(?i)^(\S+: )?bump'
    - '(?i)\b(bump|upgrad|updat)\w* .*\bto (\S+ )?v?\d+\.\d'
    - '(?i)^(upgrad|updat)\w* (dep|\S+ (to (fix|mitigate|address)|for|due to) (CVE|GHSA))'
    - '(?i)dependabot|renovate'
    # Translations
    - '(?i)\b(update|add|new|sync|import|pull)\w* (\S+ ){0,3}(translations?|locali[sz]ations?)\b'
    - '(?i)translations? update|weblate|crowdin|transifex'
    # Releases
    - '(?i)^(prepar\w+ (for )?|start |new )?(release|version)d?( notes| version| of| for)*\W*(v?\d|$)'
    - '(?i)^(prep\w* (for |to )?(the )?)?(\w+ )?v?\d+\.\d+\S*( release)?\W*$'
    # Branch syncs
    - '(?i)^merge (remote[ -](tracking )?)?(branch|tag) \W?(\w+/)?(main|master|dev|develop|trunk|stable)'
    - '(?i)^merge (remote[ -](tracking )?)?(branch|tag) \W?(\w+/)?(release|maint|v?\d)'
    - '(?i)^sync(ed)? with'
  matches:
    - "chore: tidy imports"
    - Bump rack to 3.1
    - Update German translations
    - Release 2.4.1
    - Merge branch 'main' into feature
  does_not_match:
    - Fix path traversal in the docs server
    - Release the lock before freeing the buffer

revert:
  doc: A revert gets no flag from the commit that it undoes.
  any: '(?i)^\W*revert'
  matches: ['Revert "Escape the title"']
  does_not_match: [Do not revert to plain HTTP]

private_fix:
  doc: The merge of an advisory's private fork, all of whose commits belong to the fix.
  any: 'from fork|GHSA-'
  matches: [Merge commit from fork, Merge pull request from GHSA-aaaa-bbbb-cccc]
  does_not_match: ["Merge pull request #12 from someone/fix"]

cwe_id:
  doc: A text that starts with a CWE's id. The first group is its number.
  any: '(?is)^\s*(?:CWE[-_: ]*)?0*(\d+)(?:[^\pL\pN].*)?$'
  matches: [CWE-79, "cwe 079: XSS", "79"]
  does_not_match: [NVD-CWE-Other]
