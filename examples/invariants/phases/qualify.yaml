# The two kinds of evidence for a fix: a rule that passes the gates, and a witness that tells its sides apart.
version: 1

include: [gates.yaml, witnesses.yaml]
