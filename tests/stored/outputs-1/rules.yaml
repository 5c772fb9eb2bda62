inputs: {text: notes.text}
signals: {red: {match: red, in: {text: 1}}}
answer: {is_red: score > 0}
