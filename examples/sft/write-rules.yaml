version: 1
doc: With no model, a placeholder asks about the section and answers with its text.

inputs:
  topic: chunks.headings | last or documents.path
  text: chunks.text | regex_replace('(?m)^#+ .*\n+', '')

answer:
  question: "'What should I know about this: ' ~ topic ~ '?'"
  answer: text
