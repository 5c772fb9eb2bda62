# `oraclebuild test` builds each case from the rows that are given here.
cases:
  a document that is no prose gives no chunk:
    given:
      documents:
        style: {path: style.css, text: "p { color: red }"}
    expect:
      chunks: {style/: filtered}
