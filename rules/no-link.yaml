version: 1
doc: Under rules no candidate is picked, and a link is accepted by its confidence.

# With no answer at all, `plan` would take every commit to be linked.
answer: {candidate: none}
