# `oraclebuild test` builds each case from the rows that are given here. rules.yaml labels them.
given:
  reviews:
    "*": {id: "{{ key }}", date: 2023-05-01, book: The Salt Orchard, stars: 3}

cases:
  the words give the sentiment and the topic:
    given:
      reviews:
        praise: {text: A wonderful story}
        complaint: {text: The parcel arrived late}
    expect:
      label:
        praise: {sentiment: positive, topic: content}
        complaint: {sentiment: negative, topic: delivery}

  a review of under three words is left out:
    given:
      reviews:
        short: {text: Loved it}
    expect:
      label:
        short: filtered

  a review that is posted again after the split date stays in train:
    given:
      reviews:
        first: {text: A great gift}
        again: {text: "A GREAT gift!", date: 2024-02-01}
        other: {text: A dull story, date: 2024-02-01}
    expect:
      split:
        first: {split: train}
        again: {split: train}
        other: {split: eval}
