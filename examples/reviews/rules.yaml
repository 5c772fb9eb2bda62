version: 1
doc: Counts words of praise and of complaint, so that the example runs with no model.

inputs:
  text: reviews.text

signals:
  praise:
    match: '\b(wonderful|loved?|excellent|great|good|gripping|beautiful|perfect|brilliant|clear)\b'
    unless: '\bnot (good|great|clear)\b'
    in: {text: 1}
  complaint:
    match: '\b(slow|disappoint\w*|late|torn|dull|waste|poor|boring|confusing|clumsy|damaged|overpriced)\b'
    in: {text: -1}
  delivery: {match: '\b(parcel|deliver\w*|courier|packaging|arrived)\b', in: {text: 0}}
  price: {match: '\b(price|overpriced|money|cheap)\b', in: {text: 0}}
  printing: {match: '\b(binding|print|pages|cover)\b', in: {text: 0}}

answer:
  sentiment: "'positive' if score > 0 else 'negative' if score < 0 else 'neutral'"
  topic: "(['delivery', 'price', 'printing'] | select('in', signals) | first) or 'content'"
