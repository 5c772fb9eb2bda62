family: parser-budget
language: CSharp
negatives:
  - |
    class Subject
    {
        void Squares(List<int> values)
        {
            for (var i = 0; i < 10; i++) values.Add(i * i);
        }
    }
  - |
    class Subject
    {
        public override int Read(byte[] buffer) => base.Read(buffer);
    }
  - |
    class Subject
    {
        void Pack(Stream source, Stream target)
        {
            using var gzip = new GZipStream(target, CompressionMode.Compress);
            source.CopyTo(gzip);
        }
    }
rules:
  csharp-unbounded-items:
    invariant: item-count-bounded
    rule:
      all:
        - kind: invocation_expression
          has: {field: function, regex: '\.(Add|Enqueue)$'}
        - inside:
            stopBy: {matches: function}
            any:
              - any: [{kind: while_statement}, {kind: do_statement}]
                has: {stopBy: end, matches: read}
              - kind: foreach_statement
                has:
                  field: right
                  regex: "(?i)stream|reader|socket|request|body|multipart|parser|decoder|lexer|tokeni[sz]er|chunks\
                    |\\b(sock|conn|req|input|io)\\b"
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - has:
                  field: name
                  regex: '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume|receive'
              - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
      read:
        kind: invocation_expression
        has: {field: function, regex: '\.(Try)?(Read|Receive)\w*$'}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: invocation_expression
            has:
              field: function
              regex: &limit_check "(?i)(limit|budget|quota|bounded|exceed|too_?(many|large|big|long)\
                |(check|ensure|enforce|assert|validate|verify|guard)\\w*(size|count|length|max|parts|items\
                |bounds))\\w*[?!]?$"
          - kind: invocation_expression
            has:
              field: function
              regex: 'ThrowIfGreaterThan\w*$|Math\.(Min|Clamp)$'
    vulnerable: |
      using System.Collections.Generic;
      using System.IO;

      class Subject
      {
          List<string> ReadHeaders(TextReader reader)
          {
              var headers = new List<string>();
              string line;
              while ((line = reader.ReadLine()) != null)
              {
                  headers.Add(line);
              }
              return headers;
          }
      }
    repaired: |
      using System.Collections.Generic;
      using System.IO;

      class Subject
      {
          const int MaxHeaders = 100;

          List<string> ReadHeaders(TextReader reader)
          {
              var headers = new List<string>();
              string line;
              while ((line = reader.ReadLine()) != null)
              {
                  if (headers.Count >= MaxHeaders) throw new InvalidDataException("too many headers");
                  headers.Add(line);
              }
              return headers;
          }
      }
    negatives:
      - |
        class Subject
        {
            void ReadRows(Reader reader, List<Row> rows)
            {
                while (reader.Read())
                {
                    EnsureRowCount(rows);
                    rows.Add(reader.Current);
                }
            }
        }
  csharp-unbounded-recursion:
    invariant: recursion-depth-bounded
    rule:
      kind: invocation_expression
      all:
        - has:
            field: function
            any:
              - {kind: identifier, pattern: '$NAME'}
              - kind: member_access_expression
                regex: '^this\.\w+$'
                has: {field: name, pattern: '$NAME'}
        - inside:
            stopBy: {matches: function}
            any:
              - {matches: loop}
              - any:
                  - {kind: if_statement}
                  - {kind: switch_statement}
                  - {kind: switch_expression}
                  - {kind: conditional_expression}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - has:
                  field: name
                  pattern: '$NAME'
                  regex:
                    '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume|skip|flatten|walk|travers|expand'
              - {not: {has: {stopBy: end, matches: depth-guard}}}
        - {matches: same-arity}
    utils:
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
      loop:
        any:
          - {kind: for_statement}
          - {kind: foreach_statement}
          - {kind: while_statement}
          - {kind: do_statement}
      depth-guard:
        any:
          - kind: binary_expression
            regex: '(?i)depth|nest|level|recurs|max|limit|budget'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: invocation_expression
            has:
              field: function
              regex: "(?i)(depth|nesting|(check|guard|enter|ensure|limit)\\w*(recurs|stack|nest|level)|recursion\
                |limit)\\w*[?!]?$"
          - kind: invocation_expression
            has: {field: function, regex: '(SufficientExecutionStack|Depth\w*)$'}
      same-arity:
        any:
          - all:
              - {has: {field: arguments, regex: '^\(\s*\)$'}}
              - inside:
                  stopBy: {matches: function}
                  matches: function
                  has: {field: parameters, regex: '^\(\s*\)$'}
          - all:
              - has:
                  field: arguments
                  all: [{has: {nthChild: 1}}, {not: {has: {nthChild: 2}}}]
              - inside:
                  stopBy: {matches: function}
                  matches: function
                  has:
                    field: parameters
                    all: [{has: {nthChild: 1}}, {not: {has: {nthChild: 2}}}]
          - all:
              - has:
                  field: arguments
                  all: [{has: {nthChild: 2}}, {not: {has: {nthChild: 3}}}]
              - inside:
                  stopBy: {matches: function}
                  matches: function
                  has:
                    field: parameters
                    all: [{has: {nthChild: 2}}, {not: {has: {nthChild: 3}}}]
          - all:
              - has:
                  field: arguments
                  all: [{has: {nthChild: 3}}, {not: {has: {nthChild: 4}}}]
              - inside:
                  stopBy: {matches: function}
                  matches: function
                  has:
                    field: parameters
                    all: [{has: {nthChild: 3}}, {not: {has: {nthChild: 4}}}]
          - all:
              - {has: {field: arguments, has: {nthChild: 4}}}
              - inside:
                  stopBy: {matches: function}
                  matches: function
                  has: {field: parameters, has: {nthChild: 4}}
    vulnerable: |
      using System.IO;

      class Subject
      {
          object ParseValue(TextReader reader)
          {
              var next = reader.Read();
              if (next == '[')
                  return new[] { ParseValue(reader) };
              return next;
          }
      }
    repaired: |
      using System.IO;

      class Subject
      {
          object ParseValue(TextReader reader, int depth)
          {
              if (depth > 32) throw new InvalidDataException("nested too deeply");
              var next = reader.Read();
              if (next == '[')
                  return new[] { ParseValue(reader, depth + 1) };
              return next;
          }
      }
    negatives:
      - |
        class Subject
        {
            object Parse(string text)
            {
                if (text != null) return Parse(text, Options.Default);
                return null;
            }
        }
  csharp-declared-length:
    invariant: declared-size-bounded
    rule:
      any:
        - kind: array_creation_expression
          has:
            field: type
            has:
              field: rank
              has: {stopBy: end, matches: declared-length}
        - kind: invocation_expression
          all:
            - has: {field: function, regex: '\.(ReadBytes|ReadChars|Rent)$'}
            - has:
                field: arguments
                has: {stopBy: end, matches: declared-length}
        - kind: object_creation_expression
          all:
            - {has: {field: type, regex: '^(List|Dictionary|HashSet)<'}}
            - has:
                field: arguments
                has: {stopBy: end, matches: declared-length}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - not:
              has:
                stopBy: end
                any:
                  - {matches: bound}
                  - kind: binary_expression
                    all:
                      - {has: {field: operator, regex: '^[<>]=?$'}}
                      - {regex: '(?i)\.Length|remaining|available'}
                      - {not: {inside: {kind: for_statement}}}
    utils:
      declared-length:
        any:
          - {matches: length-read}
          - kind: identifier
            pattern: '$LENGTH'
            inside:
              stopBy: {matches: function}
              matches: function
              has:
                stopBy: end
                any:
                  - kind: variable_declarator
                    all:
                      - {has: {field: name, pattern: '$LENGTH'}}
                      - has:
                          all:
                            - {not: {nthChild: 1}}
                            - any:
                                - {matches: length-read}
                                - {has: {stopBy: end, matches: length-read}}
                  - kind: assignment_expression
                    all:
                      - {has: {field: left, pattern: '$LENGTH'}}
                      - has:
                          field: right
                          any:
                            - {matches: length-read}
                            - {has: {stopBy: end, matches: length-read}}
      length-read:
        kind: invocation_expression
        has:
          field: function
          regex: '(?i)\.(Read|To)\w*(Int(32|64)|Length|Varint|7BitEncodedInt|ArrayHeader)\w*$'
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: invocation_expression
            has:
              field: function
              regex: *limit_check
          - kind: invocation_expression
            has:
              field: function
              regex: 'ThrowIfGreaterThan\w*$|Math\.(Min|Clamp)$'
    vulnerable: |
      using System.IO;

      class Subject
      {
          byte[] ReadBlob(BinaryReader reader)
          {
              var length = reader.ReadInt32();
              var blob = new byte[length];
              reader.BaseStream.ReadExactly(blob);
              return blob;
          }
      }
    repaired: |
      using System.IO;

      class Subject
      {
          const int MaxBytes = 4096;

          byte[] ReadBlob(BinaryReader reader)
          {
              var length = reader.ReadInt32();
              if (length > MaxBytes) throw new InvalidDataException("the blob is too large");
              var blob = new byte[length];
              reader.BaseStream.ReadExactly(blob);
              return blob;
          }
      }
    negatives:
      - |
        class Subject
        {
            byte[] ReadName(BinaryReader reader)
            {
                var length = reader.ReadByte();
                return reader.ReadBytes(length);
            }
        }
  csharp-unbounded-decompression:
    invariant: decompressed-size-bounded
    rule:
      kind: object_creation_expression
      all:
        - has: {field: type, regex: '(GZip|Deflate|Brotli|ZLib)Stream$'}
        - {has: {field: arguments, regex: '\.Decompress\b'}}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - has:
              stopBy: end
              kind: invocation_expression
              has: {field: function, regex: '\.(CopyTo|ReadToEnd|Write)(Async)?$'}
          - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: invocation_expression
            has:
              field: function
              regex: *limit_check
          - kind: invocation_expression
            has:
              field: function
              regex: 'ThrowIfGreaterThan\w*$|Math\.(Min|Clamp)$'
    vulnerable: |
      using System.IO;
      using System.IO.Compression;

      class Subject
      {
          byte[] Expand(Stream source)
          {
              using var gzip = new GZipStream(source, CompressionMode.Decompress);
              using var output = new MemoryStream();
              var chunk = new byte[512];
              int count;
              while ((count = gzip.Read(chunk, 0, chunk.Length)) > 0)
              {
                  output.Write(chunk, 0, count);
              }
              return output.ToArray();
          }
      }
    repaired: |
      using System.IO;
      using System.IO.Compression;

      class Subject
      {
          const int MaxBytes = 4096;

          byte[] Expand(Stream source)
          {
              using var gzip = new GZipStream(source, CompressionMode.Decompress);
              using var output = new MemoryStream();
              var chunk = new byte[512];
              int count;
              while ((count = gzip.Read(chunk, 0, chunk.Length)) > 0)
              {
                  if (output.Length + count > MaxBytes) throw new InvalidDataException("too large");
                  output.Write(chunk, 0, count);
              }
              return output.ToArray();
          }
      }
    negatives:
      - |
        class Subject
        {
            int FirstByte(Stream source)
            {
                using var gzip = new GZipStream(source, CompressionMode.Decompress);
                return gzip.ReadByte();
            }
        }
