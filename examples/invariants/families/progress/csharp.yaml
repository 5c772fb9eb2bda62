family: progress
language: CSharp
negatives:
  - |
    class Subject
    {
        void Copy(Stream source, Stream target, byte[] chunk)
        {
            int count;
            while ((count = source.Read(chunk, 0, chunk.Length)) > 0) target.Write(chunk, 0, count);
        }
    }
  - |
    class Subject
    {
        void Countdown(int number)
        {
            while (number > 0) number = Step(number);
        }
    }
rules:
  csharp-read-loop-without-end:
    invariant: read-loop-stops-at-end
    rule:
      kind: invocation_expression
      all:
        - has:
            field: function
            regex: '\.(Read|ReadAsync|Receive|ReceiveAsync)$'
        - {has: {field: arguments, regex: '^\([^)]'}}
      any:
        - all:
            - inside:
                stopBy: {kind: block}
                kind: assignment_expression
                has: {field: operator, regex: '^[-+]=$'}
            - inside:
                stopBy: {any: [{matches: loop}, {matches: function}]}
                all:
                  - {matches: loop}
                  - not:
                      has:
                        stopBy: end
                        any:
                          - {kind: break_statement}
                          - {kind: throw_statement}
                          - {kind: return_statement}
        - all:
            - inside:
                stopBy: {kind: block}
                any:
                  - kind: variable_declarator
                    has: {field: name, pattern: '$COUNT'}
                  - kind: assignment_expression
                    has: {field: left, pattern: '$COUNT'}
            - inside:
                stopBy: {any: [{matches: loop}, {matches: function}]}
                all:
                  - {matches: loop}
                  - has:
                      stopBy: end
                      kind: assignment_expression
                      all:
                        - {has: {field: operator, regex: '^[-+]=$'}}
                        - {has: {field: right, pattern: '$COUNT'}}
                  - not:
                      has:
                        stopBy: end
                        any:
                          - any: [{kind: binary_expression}, {kind: is_pattern_expression}]
                            regex: '([=!<>]=?|\bis)\s'
                            has:
                              any:
                                - {pattern: '$COUNT'}
                                - kind: parenthesized_expression
                                  has: {stopBy: end, pattern: '$COUNT'}
                          - {kind: identifier, regex: '(?i)eof|EndOf'}
    utils:
      loop:
        any:
          - {kind: for_statement}
          - {kind: foreach_statement}
          - {kind: while_statement}
          - {kind: do_statement}
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
    vulnerable: |
      using System.IO;

      class Subject
      {
          void Fill(Stream stream, byte[] buffer)
          {
              var filled = 0;
              while (filled < buffer.Length)
              {
                  var count = stream.Read(buffer, filled, buffer.Length - filled);
                  filled += count;
              }
          }
      }
    repaired: |
      using System.IO;

      class Subject
      {
          void Fill(Stream stream, byte[] buffer)
          {
              var filled = 0;
              while (filled < buffer.Length)
              {
                  var count = stream.Read(buffer, filled, buffer.Length - filled);
                  if (count == 0) throw new EndOfStreamException();
                  filled += count;
              }
          }
      }
    negatives:
      - |
        class Subject
        {
            long Measure(Stream stream, byte[] chunk)
            {
                long total = 0;
                int count;
                while ((count = stream.Read(chunk, 0, chunk.Length)) > 0) total += count;
                return total;
            }
        }
