# A subject made of these words, and at most one other, is generic and joins no commits.
[a, an, the, of, to, in, "on", for, and, with, from, into, some, more, minor, small, another, few, up,
 merge, merged, merges, commit, fork, branch, remote, tracking, origin, upstream, main, master,
 develop, stable, pull, request, fix, fixed, fixes, fixing, fixup, typo, typos, update, updated,
 updates, add, added, adds, remove, removed, bump, version, release, notes, changelog, readme, doc,
 docs, documentation, test, tests, spec, specs, build, ci, lint, style, format, formatting,
 whitespace, spelling, comment, comments, clean, cleanup, refactor, refactoring, code, bug, bugs,
 issue, issues, security, vulnerability, warning, warnings, error, errors, wip, oops, initial,
 review, feedback, address, apply, suggestions, change, changes, dependencies, deps, chore, failing,
 broken, unused, potential, possible, memory, leak, crash]
