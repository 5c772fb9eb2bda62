family: parser-budget
title: Parser resource budgets
cwes: [CWE-400, CWE-409, CWE-674, CWE-770, CWE-776, CWE-789, CWE-1284]
message: "(resource|memory|stack|heap) (exhaust|consum)|out[ -]of[ -]memory|\\bOOM\\b|stack ?overflow\
  |recursion ?(error|limit|depth)|(uncontrolled|unbounded|excessive|unlimited) (recursion|memory|allocation|nesting\
  |number|pars|growth|resource)|deeply nested|(zip|gzip|compression) bomb\
  |(limit|bound|cap|restrict)\\w*( \\w+){0,3} (number|size|depth|length|nesting)\\b\
  |\\b(array|depth|size|part|param(eter)?|header|field|nesting)s?[ _-]?limit|(array|list)_?length|without limits"
limit_is_failure: true
failure: "RecursionError|maximum recursion depth|Maximum call stack size|SystemStackError|stack level too deep\
  |StackOverflowException|Stack overflow|MemoryError|OutOfMemoryException|heap out of memory\
  |Invalid (array|string) length|failed to allocate memory"
invariants:
  item-count-bounded:
    source: Input that holds any number of items
    sink: A collection or event stream that gains an element for each item
    guard: A comparison of the count with a limit
    statement: A parser accepts no more than a set number of items from one input.
    applicability: library-author-analyzable
    delta: "^(added|replaced) bound: .*((max|limit)\\w*(part|item|field|param|header|entr|element|count|file|key|token\
      |array|range)|(part|item|field|param|header|entr|element|count|file|key|token|array|range)\\w*(max|limit)\
      |(count|parts|items|fields|params|headers|entries|elements|tokens)\\b.*[<>].*(max|limit|\\d\\d))\
      |^(added|replaced) (guard|bound|call): .*(check|enforce|limit)\\w*(count|parts|items|fields|params)"
  recursion-depth-bounded:
    source: Input that nests to any depth
    sink: A function that calls itself for each level
    guard: A depth limit, or a handler for stack exhaustion
    statement: Recursion over input ends at a set depth or in an error that the parser documents.
    applicability: library-author-analyzable
    delta: "^(added|replaced) (guard|bound): .*(RecursionError|SystemStackError|InsufficientExecutionStack\
      |catch.*RangeError|instanceof RangeError)|^(added|replaced) bound: .*(depth|nest|recurs|level\\b.*(max|limit))\
      |^(added|replaced) (guard|bound|call): .*(EnsureSufficientExecutionStack\
      |(check|enforce|ensure|guard)\\w*(depth|nesting|recursion))"
  accumulated-size-bounded:
    source: A stream of any length
    sink: A buffer that grows with each chunk
    guard: A comparison of the total size with a limit
    statement: A buffer that collects input never grows past a set size.
    applicability: library-author-analyzable
    delta: "^(added|replaced) bound: .*((max|limit)\\w*(size|bytes|length|len\\b|memory|buffer|body|payload)\
      |(size|bytes|length|memory|buffer|body|payload)\\w*(max|limit)|(size|bytes|total|received|buf)\\w*\\b.*[<>].*(max\
      |limit))|^(added|replaced) (guard|bound|call): .*(check|enforce|limit)\\w*(size|bytes)"
  declared-size-bounded:
    source: A length field in the input
    sink: An allocation of that length
    guard: A comparison of the length with a limit or with the input that is left
    statement: A length that the input declares is checked before memory is allocated for it.
    applicability: library-author-analyzable
    delta: '^(added|replaced) bound: .*[ (](len|length|size|count)\s*>=?.*(max|limit|remaining|available)'
  decompressed-size-bounded:
    source: Compressed input
    sink: A call that expands it into memory
    guard: A limit on the size of the output
    statement: Decompression stops when its output reaches a set size.
    applicability: consumer-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*((decompress|inflate|gunzip|unzip)\\w*\\(.*(max|limit)\
      |maxOutputLength|unconsumed_tail)|^(added|replaced) bound: .*(decompress|uncompress|inflated|expanded\
      |compression_?ratio)"
