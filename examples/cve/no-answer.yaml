version: 1
doc: Patterns cannot analyse a fix. Under rules a row takes the advisory's own CWE.

answer: {}
