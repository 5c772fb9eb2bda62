# A generic subject joins no commits. It is one that has at most one word besides `filler`, or no
# word at all besides `filler` and `flaws`.
filler:
  [a, an, the, of, to, in, "on", for, and, with, from, into, some, more, minor, small, another, few, up,
   merge, merged, merges, commit, fork, branch, remote, tracking, origin, upstream, main, master,
   develop, stable, pull, request, fix, fixup, typo, typos, update, updated,
   updates, add, added, adds, remove, removed, bump, version, release, notes, changelog, readme, doc,
   docs, documentation, test, tests, spec, specs, build, ci, lint, style, format, formatting,
   whitespace, spelling, comment, comments, clean, cleanup, refactor, refactoring, code, bug, bugs,
   issue, issues, security, vulnerability, warning, warnings, error, errors, wip, oops, initial,
   review, feedback, address, apply, suggestions, change, changes, dependencies, deps, chore, failing,
   broken, unused, potential, possible]
flaws:
  [avoid, prevent, buffer, heap, stack, integer, overflow, "off", by, one, out, bounds, read, write, use,
   after, free, double, "null", pointer, dereference, memory, leak, leaks, crash, race, condition,
   infinite, loop, sql, command, injection, xss, csrf, dos, redos, path, directory, traversal, open,
   redirect, compiler, compile, compilation, windows, linux, macos, syntax, regression]
