version: 1
doc: Patterns cannot tell who may attack or what they gain, so the rules give no metric.

answer: {}
