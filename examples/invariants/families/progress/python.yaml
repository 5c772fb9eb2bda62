family: progress
language: Python
negatives:
  - |
    def copy(source: BinaryIO, target: BinaryIO) -> None:
        while chunk := source.read(512):
            target.write(chunk)
  - |
    def countdown(number: int) -> None:
        while number > 0:
            number = step(number)
rules:
  python-read-loop-without-end:
    invariant: read-loop-stops-at-end
    rule:
      all:
        - kind: call
          has: {field: function, regex: '\.(read|read1|readline|recv)$'}
        - {not: {regex: '\.(read|recv)\(\)$'}}
        - any:
            - all:
                - inside:
                    kind: assignment
                    has: {field: left, kind: identifier, pattern: '$DATA'}
                - inside:
                    stopBy: {any: [{matches: loop}, {matches: function}]}
                    kind: while_statement
                    all:
                      - not:
                          has:
                            field: condition
                            regex: '\.(isspace|isdigit|isalnum|isalpha|startswith)\(| == '
                            not: {regex: '\bnot\b'}
                      - not:
                          any:
                            - {matches: end-test}
                            - {has: {stopBy: end, matches: end-test}}
            - all:
                - {inside: {kind: augmented_assignment}}
                - inside:
                    stopBy: {any: [{matches: loop}, {matches: function}]}
                    kind: while_statement
                    not:
                      has:
                        stopBy: end
                        any:
                          - {kind: break_statement}
                          - {kind: raise_statement}
                          - {kind: return_statement}
    utils:
      loop: {any: [{kind: for_statement}, {kind: while_statement}]}
      function: {kind: function_definition}
      end-test:
        any:
          - kind: identifier
            pattern: '$DATA'
            inside:
              any:
                - {kind: not_operator}
                - {kind: boolean_operator}
                - {kind: if_statement}
                - {kind: elif_clause}
                - {kind: while_statement}
          - {kind: not_operator, has: {pattern: 'len($DATA)'}}
          - kind: comparison_operator
            regex: '(==|!=|in) [(\[]?b?(""|'''')|, b?(""|'''')'
            has: {stopBy: end, pattern: '$DATA'}
          - {kind: comparison_operator, has: {pattern: 'len($DATA)'}}
          - kind: comparison_operator
            regex: ' is None$| (==|>|<=) 0$'
            has: {pattern: '$DATA'}
          - {kind: except_clause, regex: EOF}
          - {kind: identifier, regex: '(?i)eof|end_of|deadline|timeout|max_'}
    vulnerable: |
      from typing import BinaryIO


      def read_name(stream: BinaryIO) -> bytes:
          name = b""
          while True:
              byte = stream.read(1)
              if byte == b";":
                  return name
              name += byte
    repaired: |
      from typing import BinaryIO


      def read_name(stream: BinaryIO) -> bytes:
          name = b""
          while True:
              byte = stream.read(1)
              if not byte:
                  raise ValueError("the input ended early")
              if byte == b";":
                  return name
              name += byte
    negatives:
      - |
        def skip_comment(stream: BinaryIO) -> None:
            while True:
                byte = stream.read(1)
                if byte in (b"", b";"):
                    break
    witness:
      run: [python3, witness.py]
      script: |
        import io
        import sys

        import subject


        class Counted(io.BytesIO):
            reads = 0

            def read(self, size: int = -1) -> bytes:
                self.reads += 1
                if self.reads > 100:
                    print("CANARY the loop kept reading after the end")
                    sys.exit(1)
                return super().read(size)


        assert subject.read_name(Counted(b"ab;")) == b"ab"
        try:
            subject.read_name(Counted(b"ab"))
        except ValueError:
            pass
  python-reference-chain:
    invariant: references-followed-once
    rule:
      kind: assignment
      all:
        - {has: {field: left, kind: identifier, pattern: '$LINK'}}
        - has:
            field: right
            any:
              - kind: subscript
                has: {field: subscript, pattern: '$LINK'}
              - kind: subscript
                all:
                  - {has: {field: value, pattern: '$LINK'}}
                  - has:
                      field: subscript
                      regex: '(?i)parent|prev|next|ref'
                      kind: string
              - all:
                  - kind: call
                    has:
                      field: function
                      regex: '(?i)(\.get|readlink|resolve\w*|lookup\w*|deref\w*|follow\w*)$'
                  - has:
                      field: arguments
                      has:
                        nthChild: 1
                        any: [{pattern: '$LINK'}, {has: {stopBy: end, pattern: '$LINK'}}]
        - inside:
            stopBy: {any: [{matches: loop}, {matches: function}]}
            kind: while_statement
            all:
              - has:
                  field: condition
                  any:
                    - {regex: '^(True|1)$'}
                    - {has: {stopBy: end, pattern: '$LINK'}}
                    - {pattern: '$LINK'}
              - not:
                  has:
                    stopBy: end
                    any: [{matches: cycle-guard}, {matches: membership}]
    utils:
      loop: {any: [{kind: for_statement}, {kind: while_statement}]}
      function: {kind: function_definition}
      cycle-guard:
        kind: identifier
        regex: "(?i)seen|visit|cycl|circular|hops?($|_|c)|depth|max|limit|budget|remaining|attempt|tries|processed\
          |known|ancestors"
      membership:
        kind: if_statement
        all:
          - has:
              field: condition
              kind: comparison_operator
              has: {regex: '^in$'}
          - has:
              field: consequence
              has:
                any:
                  - {kind: raise_statement}
                  - {kind: break_statement}
                  - {kind: return_statement}
    vulnerable: |
      def resolve(aliases: dict[str, str], name: str) -> str:
          while name in aliases:
              name = aliases[name]
          return name
    repaired: |
      def resolve(aliases: dict[str, str], name: str) -> str:
          seen = set()
          while name in aliases:
              if name in seen:
                  raise ValueError("the aliases form a cycle")
              seen.add(name)
              name = aliases[name]
          return name
    negatives:
      - |
        def resolve(aliases: dict[str, str], name: str) -> str:
            hops = 0
            while name in aliases and hops < 20:
                name = aliases[name]
                hops += 1
            return name
    witness:
      run: [python3, witness.py]
      script: |
        import sys

        import subject


        class Counted(dict):
            lookups = 0

            def __getitem__(self, key: str) -> str:
                self.lookups += 1
                if self.lookups > 100:
                    print("CANARY the loop kept following a cycle")
                    sys.exit(1)
                return super().__getitem__(key)


        assert subject.resolve(Counted(a="b", b="c"), "a") == "c"
        try:
            subject.resolve(Counted(a="b", b="a"), "a")
        except ValueError:
            pass
