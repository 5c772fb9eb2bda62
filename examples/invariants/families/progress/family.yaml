family: progress
title: Progress and cycle guarantees
cwes: [CWE-674, CWE-834, CWE-835]
message: "(infinite|endless|unbounded|never.?ending|busy)[ -](loop|recursion|cycle)\
  |(loop|spin|hang)\\w* (for ?ever|indefinitely|endlessly)|unreachable exit\
  |(circular|cyclic(al)?) (ref|link|chain|alias)|(reference|redirect|symlink|alias) (cycle|loop)\
  |never (terminat|return)|\\bhangs? (on|when)\\b"
limit_is_failure: true
failure: "RecursionError|maximum recursion depth|Maximum call stack size|SystemStackError|stack level too deep\
  |StackOverflowException|Stack overflow|Timeout(Error|Exception|::Error)|timed out"
invariants:
  read-loop-stops-at-end:
    source: Input that ends early
    sink: A loop that reads until it has a delimiter or a count
    guard: A test for an empty read
    statement: A loop that reads input ends when the input does.
    applicability: library-author-analyzable
    delta: "^(added|replaced) (guard|bound): .*(\\beof|end_?of_?(stream|file|input)\
      |\\bnot (chunk|data|line|byte|char|buf|block|piece|c|ch|b)$|[=!]= b(\"\"|'')\
      |\\b(\\w*read|n|got|received) (===?|<=|<) (0|-1|1)$)"
  references-followed-once:
    source: References that can form a cycle
    sink: A loop that follows one reference to the next
    guard: A set of visited references, or a limit on hops
    statement: Following references ends even when they form a cycle.
    applicability: library-author-analyzable
    delta: "^(added|replaced) (guard|bound): .*(\\b_?(seen|visited)|cycl(e|ic)|circular)\
      |^(added|replaced) bound: .*(hops|redirects|max_?(links|jumps|iterations))\
      |^added call: \\S*(seen|visited)\\w*\\.(add|push|append)"
