# yaml-language-server: $schema=../../schema/pipeline.schema.json
# Labels book reviews by sentiment and topic, checks the labels against the stars, and releases
# them. The reviews and the books are made up.
version: 1

params:
  reviews: {type: path, default: reviews.csv, doc: "A file with the columns `id`, `date`, `book`, `stars` and `text`."}
  model: {default: rules, doc: "The labeller: `rules`, or PROVIDER:MODEL."}
  split_date: {type: date, default: 2024-01-01, doc: Reviews from this day on are eval.}

define:
  sentiment_by_stars: "'positive' if reviews.stars > 3 else 'negative' if reviews.stars < 3 else 'neutral'"

nodes:
  reviews:
    op: read
    path: "{{ params.reviews }}"
    key: id
    types: {id: string, date: timestamp, book: string, stars: int, text: string}

  label:
    op: model
    over: reviews
    where:
      under three words: reviews.text | split | length >= 3
    model: "{{ params.model }}"
    system: prompts/label.md
    prompt: prompts/label.j2
    schema: schema/label.json
    rules: rules.yaml
    batch: 20

  copies:
    doc: A review that was posted twice stays on one side of the split.
    op: group
    over: label
    links:
      words: reviews.text | lower | regex_replace('\W+', '')

  split:
    op: split
    over: copies
    date: reviews.date
    at: "{{ params.split_date }}"
    group: copies.group

  labelled:
    doc: One row for each review of three words or more. The labeller saw the text alone.
    op: export
    over: split
    formats: [parquet, jsonl]
    columns:
      id: {value: reviews.id, role: key, doc: The review's id.}
      date: {value: reviews.date, role: metadata, doc: When it was written.}
      text: {value: reviews.text, role: feature, doc: The review.}
      book: {value: reviews.book, role: metadata, doc: The book's title.}
      sentiment: {value: label.sentiment, role: label, labelled_by: labeller}
      topic: {value: label.topic, role: label, labelled_by: labeller}
      stars: {value: reviews.stars, role: audit, doc: "The reviewer's own rating, from 1 to 5."}
      labeller: {value: label._model, role: provenance}
      split: {value: split.split, role: split}

  by_sentiment:
    op: collect
    over: label
    by: label.sentiment
    columns:
      rows: count
      matching: {count: label.sentiment == sentiment_by_stars}

  agreement:
    doc: How often each sentiment matches the reviewer's stars.
    op: export
    over: by_sentiment
    columns:
      sentiment: {value: by_sentiment._key, doc: The label.}
      rows: {value: by_sentiment.rows, doc: How many reviews have it.}
      share: {value: by_sentiment.matching / by_sentiment.rows, type: float, doc: The share whose stars say the same.}

  release:
    op: release
    over: labelled
    title: Made-up book reviews
    description: Short reviews, each with its sentiment and its topic.
    license: CC0-1.0
    cautions: ["No person checked the labels, and `stars` gives the sentiment away."]
