version: 1
doc: With no model, only an answer that is a note to its authors is poor.

inputs:
  answer: pairs.answer

answer:
  is_good: answer is not matching('\bTODO\b')
  reason: >-
    'It is a note to the authors.' if answer is matching('\bTODO\b') else 'No model has judged it.'
