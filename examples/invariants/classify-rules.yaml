version: 1
doc: >
  The family is the one with the most signs, and the applicability is its invariant's. A fix that
  changes no source file is told by its paths. The rules write no invariant of their own.

inputs:
  family: guess.family
  is_another_kind: guess.is_another_kind
  usual: pack.invariants[guess.family.invariants | first or ''].applicability
  paths: changes.paths | join('\n')
  source_files: changes.source_files

let:
  is_dependency: "not source_files and paths is matching('(?im)(^|/)(.*\\.lock|.*-lock\\.(json|yaml)|package\\.json\
    |requirements.*\\.txt|pyproject\\.toml|Gemfile|.*\\.gemspec|go\\.(mod|sum)|Cargo\\.toml|pom\\.xml|.*\\.gradle\
    |.*\\.csproj|composer\\.json)$')"
  is_configuration: "not source_files and paths is matching('(?im)^([^.].*\\.(ya?ml|toml|ini|conf|config|properties\
    |service|socket|rules|policy|plist|tf)|.*Dockerfile|.*\\.htaccess)$')"

answer:
  applicability: "'dependency-only' if is_dependency else 'configuration' if is_configuration else usual or 'unknown'"
  family: family.name or ('none' if is_another_kind else 'unknown')
  invariant: family.invariants | first
