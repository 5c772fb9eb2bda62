family: parser-budget
language: Python
negatives:
  - |
    def squares() -> list[int]:
        values = []
        for number in range(10):
            values.append(number * number)
        return values
  - |
    class Child(Parent):
        def parse(self, text: str) -> str:
            return super().parse(text)
  - |
    def pack(data: bytes) -> bytes:
        return zlib.compress(data)
rules:
  python-unbounded-items:
    invariant: item-count-bounded
    rule:
      all:
        - kind: call
          has: {field: function, regex: '\.(append|add|add_header)$'}
        - not:
            has:
              field: arguments
              regex: '(?i)^\((chunk|block|buf|data|piece)\w*\)$'
        - inside:
            stopBy: {matches: function}
            all: [{matches: loop}, {matches: input-loop}]
        - inside:
            stopBy: {matches: function}
            matches: function
            has:
              field: name
              regex: "(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume|receive|collect|form|parts\
                |fields|headers"
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      function: {kind: function_definition}
      loop: {any: [{kind: for_statement}, {kind: while_statement}]}
      input-loop:
        any:
          - kind: for_statement
            has:
              field: right
              regex: &input_stream "(?i)stream|reader|socket|request|body|multipart|parser|decoder|lexer|tokeni[sz]er\
                |chunks|\\b(sock|conn|req|input|io)\\b|\\.iter_(content|lines|bytes)\\("
          - kind: while_statement
            has: {stopBy: end, matches: read}
      read:
        kind: call
        has:
          field: function
          regex: '\.(read|read1|readline|recv|recv_bytes|receive|readany|read_chunk)$'
      bound:
        any:
          - kind: comparison_operator
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: function
              regex: &limit_check "(?i)(limit|budget|quota|bounded|exceed|too_?(many|large|big|long)\
                |(check|ensure|enforce|assert|validate|verify|guard)\\w*(size|count|length|max|parts|items\
                |bounds))\\w*[?!]?$"
          - {kind: call, has: {field: function, regex: 'islice$'}}
          - kind: call
            all:
              - {has: {field: function, regex: '^(min|range)$'}}
              - {has: {field: arguments, regex: '(?i)max|limit'}}
    vulnerable: |
      from collections.abc import Iterable


      def read_parts(stream: Iterable[bytes]) -> list[bytes]:
          parts = []
          for part in stream:
              parts.append(part)
          return parts
    repaired: |
      from collections.abc import Iterable

      MAX_PARTS = 100


      def read_parts(stream: Iterable[bytes]) -> list[bytes]:
          parts = []
          for part in stream:
              if len(parts) >= MAX_PARTS:
                  raise ValueError("too many parts")
              parts.append(part)
          return parts
    negatives:
      - |
        def read_parts(self, stream: Iterable[bytes]) -> None:
            for part in stream:
                self.check_part_count()
                self.parts.append(part)
    witness:
      run: [python3, witness.py]
      script: |
        import sys

        import subject

        assert subject.read_parts([b"a", b"b"]) == [b"a", b"b"]
        try:
            subject.read_parts(b"a" for _ in range(1000))
        except ValueError:
            sys.exit(0)
        print("CANARY 1000 parts were accepted")
        sys.exit(1)
  python-unbounded-decoder-events:
    invariant: item-count-bounded
    rule:
      kind: function_definition
      all:
        - has:
            field: name
            regex: '(?i)next|event|feed|pars|decod|receiv|process'
        - has:
            stopBy: end
            any:
              - kind: delete_statement
                regex: '(?i)^del self\.\w*(buf|data|pending)\w*\[\s*0?:'
              - kind: assignment
                regex: '(?i)^self\.\w*(buf|data|pending)\w* = self\.\w*(buf|data|pending)\w*\[.*:\s*\]$'
        - has:
            stopBy: end
            kind: assignment
            has: {field: left, regex: '(?i)^self\.\w*(state|phase|stage)$'}
        - has:
            stopBy: end
            any: [{kind: return_statement}, {kind: yield}]
            regex: '^\w+ \S'
        - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      bound:
        any:
          - kind: comparison_operator
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: function
              regex: *limit_check
          - {kind: call, has: {field: function, regex: 'islice$'}}
          - kind: call
            all:
              - {has: {field: function, regex: '^(min|range)$'}}
              - {has: {field: arguments, regex: '(?i)max|limit'}}
    vulnerable: |
      class Decoder:
          def __init__(self, data: bytes) -> None:
              self.buffer = bytearray(data)
              self.state = "start"

          def next_record(self) -> bytes | None:
              end = self.buffer.find(b";")
              if end < 0:
                  return None
              record = bytes(self.buffer[:end])
              del self.buffer[: end + 1]
              self.state = "record"
              return record
    repaired: |
      class Decoder:
          def __init__(self, data: bytes) -> None:
              self.buffer = bytearray(data)
              self.state = "start"
              self.count = 0
              self.max_records = 100

          def next_record(self) -> bytes | None:
              end = self.buffer.find(b";")
              if end < 0:
                  return None
              self.count += 1
              if self.count > self.max_records:
                  raise ValueError("too many records")
              record = bytes(self.buffer[:end])
              del self.buffer[: end + 1]
              self.state = "record"
              return record
    negatives:
      - |
        class Reader:
            def next_bytes(self, size: int) -> bytes:
                data = self.buffer[:size]
                del self.buffer[:size]
                return data
    witness:
      run: [python3, witness.py]
      script: |
        import sys

        import subject

        assert subject.Decoder(b"a;").next_record() == b"a"
        decoder = subject.Decoder(b"a;" * 1000)
        try:
            for _ in range(1000):
                assert decoder.next_record() == b"a"
        except ValueError:
            sys.exit(0)
        print("CANARY 1000 records were emitted")
        sys.exit(1)
  python-recursive-walk:
    invariant: recursion-depth-bounded
    rule:
      all:
        - {matches: self-call}
        - inside:
            stopBy: {matches: function}
            any:
              - {matches: loop}
              - any:
                  - {kind: list_comprehension}
                  - {kind: dictionary_comprehension}
                  - {kind: generator_expression}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - has:
                  field: name
                  regex: "(?i)flatten|walk|visit|travers|merge|expand|resolve|normali|convert|group|process|clean\
                    |saniti|eval|render|serial"
              - {not: {has: {stopBy: end, matches: depth-guard}}}
    utils:
      self-call:
        kind: call
        all:
          - has:
              field: function
              any:
                - {kind: identifier, pattern: '$NAME'}
                - kind: attribute
                  all:
                    - {has: {field: attribute, pattern: '$NAME'}}
                    - has:
                        field: object
                        any:
                          - {regex: '^(self|cls)$'}
                          - kind: identifier
                            pattern: '$CHILD'
                            inside:
                              stopBy: {matches: function}
                              kind: for_statement
                              has: {field: left, pattern: '$CHILD'}
          - inside:
              stopBy: {matches: function}
              matches: function
              has: {field: name, pattern: '$NAME'}
          - not:
              all:
                - {has: {field: function, kind: identifier}}
                - inside:
                    stopBy: {matches: function}
                    matches: function
                    has: {field: parameters, regex: '^\(\s*(self|cls)\b'}
      function: {kind: function_definition}
      loop: {any: [{kind: for_statement}, {kind: while_statement}]}
      depth-guard:
        any:
          - kind: comparison_operator
            regex: '(?i)depth|nest|level|recurs|max|limit|budget'
            has: {regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: function
              regex: &depth_check "(?i)(depth|nesting|(check|guard|enter|ensure|limit)\\w*(recurs|stack|nest|level)\
                |recursion|limit)\\w*[?!]?$"
          - kind: except_clause
            regex: '^except[^:]*(RecursionError|RuntimeError)'
    vulnerable: |
      from collections.abc import Iterator


      def flatten(nodes: list) -> Iterator[int]:
          for node in nodes:
              if isinstance(node, list):
                  yield from flatten(node)
              else:
                  yield node
    repaired: |
      from collections.abc import Iterator


      def flatten(nodes: list) -> Iterator[int]:
          for node in nodes:
              if isinstance(node, list):
                  try:
                      yield from flatten(node)
                  except RecursionError as error:
                      raise ValueError("nested too deeply") from error
              else:
                  yield node
    negatives:
      - |
        def walk(node: Node, depth: int) -> None:
            if depth > 50:
                raise ValueError("nested too deeply")
            for child in node.children:
                walk(child, depth + 1)
    witness:
      run: [python3, witness.py]
      script: |
        import sys

        import subject

        assert list(subject.flatten([1, [2]])) == [1, 2]
        nested: list = [1]
        for _ in range(300):
            nested = [nested]
        sys.setrecursionlimit(100)
        try:
            list(subject.flatten(nested))
        except ValueError:
            sys.exit(0)
        except RecursionError:
            print("CANARY the depth of the input exhausted the stack allowance")
            sys.exit(1)
  python-recursive-descent:
    invariant: recursion-depth-bounded
    rule:
      matches: self-call
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - has:
              field: name
              regex: '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume'
          - {not: {has: {stopBy: end, matches: depth-guard}}}
    utils:
      self-call:
        kind: call
        all:
          - has:
              field: function
              any:
                - {kind: identifier, pattern: '$NAME'}
                - kind: attribute
                  all:
                    - {has: {field: attribute, pattern: '$NAME'}}
                    - has:
                        field: object
                        any:
                          - {regex: '^(self|cls)$'}
                          - kind: identifier
                            pattern: '$CHILD'
                            inside:
                              stopBy: {matches: function}
                              kind: for_statement
                              has: {field: left, pattern: '$CHILD'}
          - inside:
              stopBy: {matches: function}
              matches: function
              has: {field: name, pattern: '$NAME'}
          - not:
              all:
                - {has: {field: function, kind: identifier}}
                - inside:
                    stopBy: {matches: function}
                    matches: function
                    has: {field: parameters, regex: '^\(\s*(self|cls)\b'}
      function: {kind: function_definition}
      depth-guard:
        any:
          - kind: comparison_operator
            regex: '(?i)depth|nest|level|recurs|max|limit|budget'
            has: {regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: function
              regex: *depth_check
          - kind: except_clause
            regex: '^except[^:]*(RecursionError|RuntimeError)'
    vulnerable: |
      def parse_value(text: str) -> object:
          if text.startswith("["):
              return [parse_value(text[1:-1])]
          return text
    repaired: |
      def parse_value(text: str, depth: int = 0) -> object:
          if depth > 32:
              raise ValueError("nested too deeply")
          if text.startswith("["):
              return [parse_value(text[1:-1], depth + 1)]
          return text
    negatives:
      - |
        class Wrapper:
            def read(self, size: int) -> bytes:
                return self.raw.read(size)
    witness:
      run: [python3, witness.py]
      script: |
        import sys

        import subject

        assert subject.parse_value("[a]") == ["a"]
        try:
            subject.parse_value("[" * 200 + "a" + "]" * 200)
        except ValueError:
            sys.exit(0)
        print("CANARY 200 levels were accepted")
        sys.exit(1)
  python-unbounded-buffer:
    invariant: accumulated-size-bounded
    rule:
      all:
        - any:
            - kind: augmented_assignment
              all:
                - {has: {field: operator, regex: '^\+=$'}}
                - {has: {field: right, matches: chunk}}
            - kind: call
              all:
                - {has: {field: function, regex: '\.(extend|append)$'}}
                - {has: {field: arguments, has: {matches: chunk}}}
        - any:
            - inside:
                stopBy: {matches: function}
                all: [{matches: loop}, {matches: input-loop}]
            - inside:
                stopBy: {matches: function}
                matches: function
                has:
                  field: name
                  regex: '^(feed|feed_data|data_?[rR]eceived|receive_data|on_data)$'
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      chunk:
        any:
          - {matches: read}
          - {kind: await, has: {matches: read}}
          - {kind: identifier, regex: '(?i)(^|_)(chunk|block|buf|data|piece)'}
      read:
        kind: call
        has:
          field: function
          regex: '\.(read|read1|readline|recv|recv_bytes|receive|readany|read_chunk)$'
      function: {kind: function_definition}
      loop: {any: [{kind: for_statement}, {kind: while_statement}]}
      input-loop:
        any:
          - kind: for_statement
            has:
              field: right
              regex: *input_stream
          - kind: while_statement
            has: {stopBy: end, matches: read}
      bound:
        any:
          - kind: comparison_operator
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: function
              regex: *limit_check
          - {kind: call, has: {field: function, regex: 'islice$'}}
          - kind: call
            all:
              - {has: {field: function, regex: '^(min|range)$'}}
              - {has: {field: arguments, regex: '(?i)max|limit'}}
    vulnerable: |
      from typing import BinaryIO


      def read_body(stream: BinaryIO) -> bytes:
          body = b""
          while chunk := stream.read(512):
              body += chunk
          return body
    repaired: |
      from typing import BinaryIO

      MAX_BYTES = 4096


      def read_body(stream: BinaryIO) -> bytes:
          body = b""
          while chunk := stream.read(512):
              if len(body) + len(chunk) > MAX_BYTES:
                  raise ValueError("the body is too large")
              body += chunk
          return body
    negatives:
      - |
        def measure(stream: BinaryIO) -> int:
            total = 0
            while chunk := stream.read(512):
                total += len(chunk)
            return total
    witness:
      run: [python3, witness.py]
      script: |
        import io
        import sys

        import subject

        assert subject.read_body(io.BytesIO(b"plain")) == b"plain"
        try:
            subject.read_body(io.BytesIO(bytes(65536)))
        except ValueError:
            sys.exit(0)
        print("CANARY 64 KiB were buffered")
        sys.exit(1)
  python-unbounded-decompression:
    invariant: decompressed-size-bounded
    rule:
      any:
        - kind: call
          has:
            field: function
            regex: '^(zlib|gzip|bz2|lzma|brotli|zstd)\.decompress$'
        - kind: call
          all:
            - {has: {field: function, regex: '\.decompress$'}}
            - {not: {has: {field: arguments, has: {nthChild: 2}}}}
        - kind: call
          all:
            - has:
                field: function
                regex: '^(gzip\.(GzipFile|open)|bz2\.(BZ2File|open)|lzma\.(LZMAFile|open)|GzipFile)\(.*\)\.read$'
            - {has: {field: arguments, regex: '^\(\)$'}}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      function: {kind: function_definition}
      bound:
        any:
          - kind: comparison_operator
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: function
              regex: *limit_check
          - {kind: call, has: {field: function, regex: 'islice$'}}
          - kind: call
            all:
              - {has: {field: function, regex: '^(min|range)$'}}
              - {has: {field: arguments, regex: '(?i)max|limit'}}
    vulnerable: |
      import zlib


      def expand(data: bytes) -> bytes:
          inflater = zlib.decompressobj()
          output = inflater.decompress(data)
          return output
    repaired: |
      import zlib

      MAX_BYTES = 4096


      def expand(data: bytes) -> bytes:
          inflater = zlib.decompressobj()
          output = inflater.decompress(data, MAX_BYTES + 1)
          if len(output) > MAX_BYTES:
              raise ValueError("the output is too large")
          return output
    negatives:
      - |
        def step(inflater: Inflater, data: bytes) -> bytes:
            return inflater.decompress(data, max_length=4096)
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import zlib

        import subject

        assert subject.expand(zlib.compress(b"plain")) == b"plain"
        try:
            subject.expand(zlib.compress(bytes(65536)))
        except ValueError:
            sys.exit(0)
        print("CANARY the input expanded to 64 KiB")
        sys.exit(1)
