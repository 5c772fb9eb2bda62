# `oraclebuild test` builds each case from the rows that are given here, and reads nothing in in/.
given:
  notes:
    long: {text: A note of five words}
    short: {text: Too short}

cases:
  words are counted, and a short note is left out:
    expect:
      size:
        long: {words: 5}
        short: filtered

  a lower limit keeps the short note:
    params: {shortest: 5}
    expect:
      size:
        short: {words: 2}
