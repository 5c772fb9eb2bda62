version: 1
doc: Under rules no candidate is picked, and a link is accepted by its confidence.

answer: {}
