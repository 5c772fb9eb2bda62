family: path-containment
language: CSharp
negatives:
  - |
    class Subject
    {
        string Settings(string root) => File.ReadAllText(Path.Combine(root, "settings.json"));
    }
  - |
    class Subject
    {
        bool IsOption(string word, string prefix) => word.StartsWith(prefix);
    }
rules:
  csharp-joined-path:
    invariant: joined-path-contained
    rule:
      kind: invocation_expression
      all:
        - has: {field: function, regex: '(^|\.)Path\.(Combine|Join)$'}
        - has:
            field: arguments
            has:
              not: {nthChild: 1}
              has: {stopBy: end, matches: supplied}
      any:
        - {inside: {stopBy: {kind: block}, matches: file-operation}}
        - inside:
            stopBy: {kind: block}
            any:
              - kind: variable_declarator
                has: {field: name, pattern: '$PATH'}
              - kind: assignment_expression
                has: {field: left, pattern: '$PATH'}
            inside:
              stopBy: {matches: function}
              matches: function
              has:
                stopBy: end
                matches: file-operation
                has:
                  field: arguments
                  has: {stopBy: end, kind: identifier, pattern: '$PATH'}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      supplied:
        any:
          - kind: member_access_expression
            regex: &untrusted_name "(?i)(entry|member|info|header|upload|part|file|item|attachment)\\w*[?!]?\\.(name\
              |file_?name|full_?name|path|entry_?name|key|original_?(file)?name)\\b\
              |\\b(req|request|params|query|form)\\b"
          - {matches: parameter}
          - kind: identifier
            pattern: '$LOCAL'
            inside:
              stopBy: {matches: function}
              matches: function
              has:
                stopBy: end
                any:
                  - kind: variable_declarator
                    all:
                      - {has: {field: name, pattern: '$LOCAL'}}
                      - has:
                          all:
                            - {not: {nthChild: 1}}
                            - any:
                                - regex: *untrusted_name
                                - any:
                                    - {matches: parameter}
                                    - {has: {stopBy: end, matches: parameter}}
                  - kind: assignment_expression
                    all:
                      - {has: {field: left, pattern: '$LOCAL'}}
                      - has:
                          field: right
                          any:
                            - regex: *untrusted_name
                            - any:
                                - {matches: parameter}
                                - {has: {stopBy: end, matches: parameter}}
      parameter:
        kind: identifier
        pattern: '$PARAM'
        inside:
          stopBy: {matches: function}
          matches: function
          has:
            field: parameters
            has: {has: {field: name, pattern: '$PARAM'}}
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
      file-operation:
        any:
          - kind: invocation_expression
            has:
              field: function
              regex: "(^|\\.)(File\\.(Open|Create|Read|Write|Append|Delete|Copy|Move)\\w*\
                |Directory\\.(CreateDirectory|Delete|Move)|ExtractToFile\\w*|WriteToFile\\w*|PhysicalFile|SaveAs\\w*\
                |SendFileAsync)$"
          - kind: object_creation_expression
            has: {field: type, regex: '(FileStream|StreamWriter|StreamReader)$'}
      containment:
        any:
          - kind: invocation_expression
            has:
              field: function
              regex: '(GetRelativePath|GetFileName|GetFileNameWithoutExtension|GetInvalidFileNameChars|IsBaseOf)$'
          - kind: invocation_expression
            has:
              field: function
              regex: "(?i)(saniti[sz]|secure|safe_?(join|path|name|file|dir|extract|resolve|member|link|$)|is_?\\w*safe\
                |valid|verif|within|inside|contained|confine|travers|escapes|outside|sub_?(path|dir)\
                |is_?(child|under|parent|allowed)|(check|ensure|assert|guard|clean|reject)\\w*(path|name|dir|file\
                |member|entry|link|target|root|dest))\\w*[?!]?$"
          - kind: invocation_expression
            all:
              - {has: {field: function, regex: '\.StartsWith$'}}
              - has:
                  field: arguments
                  has: {nthChild: 1, not: {regex: '^@?["'']'}}
          - any: [{kind: string_literal}, {kind: verbatim_string_literal}]
            regex: '^@?"[/\\]*\.\.[/\\]*"$'
    vulnerable: |
      using System;
      using System.IO;
      using System.IO.Compression;

      class Subject
      {
          void Unpack(ZipArchive archive, string root)
          {
              foreach (var entry in archive.Entries)
              {
                  var path = Path.GetFullPath(Path.Combine(root, entry.FullName));
                  entry.ExtractToFile(path);
              }
          }
      }
    repaired: |
      using System;
      using System.IO;
      using System.IO.Compression;

      class Subject
      {
          void Unpack(ZipArchive archive, string root)
          {
              foreach (var entry in archive.Entries)
              {
                  var path = Path.GetFullPath(Path.Combine(root, entry.FullName));
                  if (!path.StartsWith(root + Path.DirectorySeparatorChar, StringComparison.Ordinal))
                      throw new IOException("outside the root");
                  entry.ExtractToFile(path);
              }
          }
      }
    negatives:
      - |
        class Subject
        {
            byte[] Attachment(string root, string name)
            {
                return File.ReadAllBytes(Path.Combine(root, Path.GetFileName(name)));
            }
        }
  csharp-prefix-without-separator:
    invariant: prefix-ends-at-separator
    rule:
      all:
        - kind: invocation_expression
          has: {field: function, regex: '\.StartsWith$'}
        - has:
            field: arguments
            has:
              nthChild: 1
              not:
                regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
              has:
                any:
                  - {kind: identifier}
                  - {kind: member_access_expression}
                  - {kind: invocation_expression}
                pattern: '$ROOT'
        - has:
            field: function
            has:
              field: expression
              any:
                - any:
                    - {matches: resolution}
                    - {has: {stopBy: end, matches: resolution}}
                - kind: identifier
                  pattern: '$PATH'
                  inside:
                    stopBy: {matches: function}
                    matches: function
                    has:
                      stopBy: end
                      any:
                        - kind: variable_declarator
                          all:
                            - {has: {field: name, pattern: '$PATH'}}
                            - has:
                                all:
                                  - {not: {nthChild: 1}}
                                  - any:
                                      - {matches: resolution}
                                      - {has: {stopBy: end, matches: resolution}}
                        - kind: assignment_expression
                          all:
                            - {has: {field: left, pattern: '$PATH'}}
                            - has:
                                field: right
                                any:
                                  - {matches: resolution}
                                  - {has: {stopBy: end, matches: resolution}}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    any:
                      - any:
                          - kind: variable_declarator
                            all:
                              - {has: {field: name, pattern: '$ROOT'}}
                              - has:
                                  not: {nthChild: 1}
                                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
                          - kind: assignment_expression
                            all:
                              - {has: {field: left, pattern: '$ROOT'}}
                              - has:
                                  field: right
                                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
                      - kind: invocation_expression
                        has: {field: function, regex: 'GetRelativePath$'}
    utils:
      resolution:
        kind: invocation_expression
        has: {field: function, regex: 'GetFullPath$'}
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
    vulnerable: |
      using System;
      using System.IO;

      class Subject
      {
          bool IsServed(string root, string name)
          {
              var path = Path.GetFullPath(Path.Combine(root, name));
              return path.StartsWith(root, StringComparison.Ordinal);
          }
      }
    repaired: |
      using System;
      using System.IO;

      class Subject
      {
          bool IsServed(string root, string name)
          {
              var path = Path.GetFullPath(Path.Combine(root, name));
              return path.StartsWith(root + Path.DirectorySeparatorChar, StringComparison.Ordinal);
          }
      }
    negatives:
      - |
        class Subject
        {
            bool IsServed(string root, string name)
            {
                if (!Path.EndsInDirectorySeparator(root)) root += Path.DirectorySeparatorChar;
                return Path.GetFullPath(name).StartsWith(root);
            }
        }
