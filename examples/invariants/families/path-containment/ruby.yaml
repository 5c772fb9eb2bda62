family: path-containment
language: Ruby
negatives:
  - |
    def settings(root)
      File.read(File.join(root, "settings.yml"))
    end
  - |
    def sentence(words, gap)
      words.join(gap)
    end
  - |
    def option?(word, prefix)
      word.start_with?(prefix)
    end
rules:
  ruby-joined-path:
    invariant: joined-path-contained
    rule:
      all:
        - any:
            - kind: call
              all:
                - {has: {field: receiver, regex: '^(::)?File$'}}
                - {has: {field: method, regex: '^join$'}}
                - has:
                    field: arguments
                    has:
                      all:
                        - {not: {nthChild: 1}}
                        - any:
                            - {matches: supplied}
                            - {has: {stopBy: end, matches: supplied}}
            - kind: call
              all:
                - {has: {field: receiver, regex: '^(::)?File$'}}
                - {has: {field: method, regex: '^expand_path$'}}
                - {has: {field: arguments, has: {nthChild: 2}}}
                - has: {field: arguments, has: {nthChild: 1, matches: supplied}}
            - kind: call
              all:
                - {has: {field: receiver, regex: '(?i)(root|dir|path)$'}}
                - {has: {field: method, regex: '^join$'}}
                - has: {field: arguments, has: {stopBy: end, matches: supplied}}
        - any:
            - inside:
                stopBy:
                  any: [{kind: body_statement}, {kind: then}, {kind: block_body}]
                matches: file-operation
            - inside:
                stopBy:
                  any: [{kind: body_statement}, {kind: then}, {kind: block_body}]
                kind: assignment
                all:
                  - {has: {field: left, pattern: '$PATH'}}
                  - inside:
                      stopBy: {matches: function}
                      matches: function
                      has:
                        stopBy: end
                        matches: file-operation
                        has: {field: arguments, has: {stopBy: end, pattern: '$PATH'}}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      supplied:
        any:
          - any: [{kind: call}, {kind: element_reference}]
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
                kind: assignment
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
            stopBy: end
            kind: identifier
            pattern: '$PARAM'
      function: {any: [{kind: method}, {kind: singleton_method}]}
      file-operation:
        any:
          - kind: call
            all:
              - has: {field: receiver, regex: '^(::)?(File|IO|FileUtils|Dir)$'}
              - has:
                  field: method
                  regex:
                    '^(open|new|(bin)?(read|write)|readlines|delete|unlink|rename|rm\w*|cp\w*|mv|mkdir\w*|entries)$'
          - kind: call
            has: {field: method, regex: '^(send_file|extract)$'}
      containment:
        any:
          - kind: call
            has:
              field: method
              regex: '^(basename|relative_path_from|clean_path\w*|ascend|descend)$'
          - kind: call
            has:
              field: method
              regex: &path_check "(?i)(saniti[sz]|secure|safe_?(join|path|name|file|dir|extract|resolve|member|link|$)\
                |is_?\\w*safe|valid|verif|within|inside|contained|confine|travers|escapes|outside|sub_?(path|dir)\
                |is_?(child|under|parent|allowed)|(check|ensure|assert|guard|clean|reject)\\w*(path|name|dir|file\
                |member|entry|link|target|root|dest))\\w*[?!]?$"
          - kind: call
            all:
              - {has: {field: method, regex: '^starts?_with\?$'}}
              - {not: {has: {field: arguments, regex: '^\(?["''][^#]*$'}}}
          - {kind: string, regex: '^["''][/\\]*\.\.[/\\]*["'']$'}
          - {kind: regex, regex: '\\\.\\\.'}
    vulnerable: |
      def attachment(root, name)
        path = File.expand_path(File.join(root, name))
        File.read(path)
      end
    repaired: |
      def attachment(root, name)
        path = File.expand_path(File.join(root, name))
        raise ArgumentError, "outside the root" unless path.start_with?("#{root}/")
        File.read(path)
      end
    negatives:
      - |
        def store(root, name, data)
          File.write(File.join(root, File.basename(name)), data)
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require "tmpdir"
        require_relative "subject"

        escaped = Dir.mktmpdir("witness", "/tmp") do |folder|
          base = File.realpath(folder)
          root = "#{base}/root"
          Dir.mkdir(root)
          File.write("#{root}/note", "plain")
          File.write("#{base}/marker", "marker")
          raise "ordinary input failed" unless attachment(root, "note") == "plain"

          begin
            attachment(root, "../marker") == "marker"
          rescue ArgumentError
            false
          end
        end
        if escaped
          puts "CANARY the marker beside the root was read"
          exit 1
        end
  ruby-prefix-without-separator:
    invariant: prefix-ends-at-separator
    rule:
      all:
        - kind: call
          has: {field: method, regex: '^starts?_with\?$'}
        - has:
            field: arguments
            has:
              any:
                - {kind: identifier}
                - {kind: instance_variable}
                - {kind: constant}
                - {kind: call}
              pattern: '$ROOT'
        - not:
            has:
              field: arguments
              regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
        - has:
            field: receiver
            any:
              - any:
                  - {matches: resolution}
                  - {has: {stopBy: end, matches: resolution}}
              - any:
                  - kind: identifier
                    pattern: '$PATH'
                    inside:
                      stopBy: {matches: function}
                      matches: function
                      has:
                        stopBy: end
                        kind: assignment
                        all:
                          - {has: {field: left, pattern: '$PATH'}}
                          - has:
                              field: right
                              any:
                                - {matches: resolution}
                                - {has: {stopBy: end, matches: resolution}}
                  - has:
                      stopBy: end
                      kind: identifier
                      pattern: '$PATH'
                      inside:
                        stopBy: {matches: function}
                        matches: function
                        has:
                          stopBy: end
                          kind: assignment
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
                    all:
                      - {any: [{kind: assignment}, {kind: operator_assignment}]}
                      - {has: {field: left, pattern: '$ROOT'}}
                      - has:
                          field: right
                          regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
    utils:
      resolution:
        kind: call
        has:
          field: method
          regex: '^(expand_path|realpath|realdirpath|absolute_path|cleanpath)$'
      function: {any: [{kind: method}, {kind: singleton_method}]}
    vulnerable: |
      def served?(root, name)
        path = File.expand_path(File.join(root, name))
        path.start_with?(root)
      end
    repaired: |
      def served?(root, name)
        path = File.expand_path(File.join(root, name))
        path == root || path.start_with?(root + File::SEPARATOR)
      end
    negatives:
      - |
        def served?(root, name)
          prefix = "#{root}/"
          File.expand_path(name, root).start_with?(prefix)
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require "tmpdir"
        require_relative "subject"

        escaped = Dir.mktmpdir("witness", "/tmp") do |folder|
          base = File.realpath(folder)
          root = "#{base}/root"
          Dir.mkdir(root)
          Dir.mkdir("#{base}/root-sibling")
          raise "ordinary input failed" unless served?(root, "note")

          begin
            served?(root, "../root-sibling")
          rescue ArgumentError
            false
          end
        end
        if escaped
          puts "CANARY a sibling of the root was accepted"
          exit 1
        end
  ruby-raw-request-path:
    invariant: normalised-before-decision
    rule:
      all:
        - any:
            - kind: call
              all:
                - {has: {field: method, regex: '^starts?_with\?$'}}
                - {has: {field: receiver, matches: raw-path}}
            - kind: call
              all:
                - has:
                    field: method
                    regex: '(?i)^can_|allow|permit|public|protect|serv|authori|access|denied|forbid|exclu|restrict'
                - {has: {field: arguments, has: {matches: raw-path}}}
        - any:
            - inside:
                field: condition
                any:
                  - {kind: if}
                  - {kind: unless}
                  - {kind: elsif}
                  - {kind: if_modifier}
                  - {kind: unless_modifier}
                  - {kind: conditional}
            - {inside: {any: [{kind: binary}, {kind: unary}]}}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    any:
                      - {matches: resolution}
                      - kind: call
                        has:
                          field: method
                          regex: '(?i)clean|normali[sz]|canonical|saniti[sz]'
                      - {kind: string, regex: '["''/]\.\.["''/]'}
    utils:
      raw-path:
        any:
          - {matches: request-path}
          - kind: identifier
            pattern: '$PATH'
            inside:
              stopBy: {matches: function}
              matches: function
              has:
                stopBy: end
                kind: assignment
                all:
                  - {has: {field: left, pattern: '$PATH'}}
                  - {has: {field: right, matches: request-path}}
      request-path:
        any: [{kind: element_reference}, {kind: call}]
        regex: '^(@?\w+\[["'']?(\w+::)?(PATH_INFO|REQUEST_PATH)["'']?\]|@?(\w+_)?(req|request)(_\w+)?\.path(_info)?)$'
      function: {any: [{kind: method}, {kind: singleton_method}]}
      resolution:
        kind: call
        has:
          field: method
          regex: '^(expand_path|realpath|realdirpath|absolute_path|cleanpath)$'
    vulnerable: |
      def serve(root, env)
        path = env["PATH_INFO"]
        raise ArgumentError, "not public" unless path.start_with?("/public/")

        File.read(root + path)
      end
    repaired: |
      def serve(root, env)
        path = env["PATH_INFO"]
        path = File.expand_path(path, "/")
        raise ArgumentError, "not public" unless path.start_with?("/public/")

        File.read(root + path)
      end
    negatives:
      - |
        def trace(env)
          path = env["PATH_INFO"]
          puts path if verbose?
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require "tmpdir"
        require_relative "subject"

        escaped = Dir.mktmpdir("witness", "/tmp") do |folder|
          base = File.realpath(folder)
          root = "#{base}/root"
          Dir.mkdir(root)
          Dir.mkdir("#{root}/public")
          File.write("#{root}/public/note", "plain")
          File.write("#{root}/marker", "marker")
          raise "ordinary input failed" unless serve(root, { "PATH_INFO" => "/public/note" }) == "plain"

          begin
            serve(root, { "PATH_INFO" => "/public/../marker" }) == "marker"
          rescue ArgumentError
            false
          end
        end
        if escaped
          puts "CANARY the marker outside the public folder was served"
          exit 1
        end
  ruby-archive-link-target:
    invariant: link-target-contained
    rule:
      kind: call
      all:
        - {has: {field: receiver, regex: '^(::)?File(Utils)?$'}}
        - {has: {field: method, regex: '^(symlink|link|ln|ln_s|ln_sf)$'}}
        - has:
            field: arguments
            has:
              nthChild: 1
              any:
                - {regex: '(?i)link_?(name|path|target)|\.read\b'}
                - kind: identifier
                  pattern: '$TARGET'
                  inside:
                    stopBy: {matches: function}
                    matches: function
                    has:
                      stopBy: end
                      kind: assignment
                      all:
                        - {has: {field: left, pattern: '$TARGET'}}
                        - has: {field: right, regex: '(?i)link_?(name|path|target)|\.read\b'}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      function: {any: [{kind: method}, {kind: singleton_method}]}
      containment:
        any:
          - kind: call
            has:
              field: method
              regex: '^(basename|relative_path_from|clean_path\w*|ascend|descend)$'
          - kind: call
            has:
              field: method
              regex: *path_check
          - kind: call
            all:
              - {has: {field: method, regex: '^starts?_with\?$'}}
              - {not: {has: {field: arguments, regex: '^\(?["''][^#]*$'}}}
          - {kind: string, regex: '^["''][/\\]*\.\.[/\\]*["'']$'}
          - {kind: regex, regex: '\\\.\\\.'}
    vulnerable: |
      def restore_link(root, entry)
        link = File.join(root, "latest")
        File.delete(link) if File.symlink?(link)
        File.symlink(entry.linkname, link)
        link
      end
    repaired: |
      def restore_link(root, entry)
        target = File.expand_path(entry.linkname, root)
        raise ArgumentError, "outside the root" unless target.start_with?("#{root}/")
        link = File.join(root, "latest")
        File.delete(link) if File.symlink?(link)
        File.symlink(entry.linkname, link)
        link
      end
    negatives:
      - |
        def mark_current(release)
          File.symlink(release, "current")
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require "tmpdir"
        require_relative "subject"

        escaped = Dir.mktmpdir("witness", "/tmp") do |folder|
          base = File.realpath(folder)
          root = "#{base}/root"
          Dir.mkdir(root)
          File.write("#{root}/note", "plain")
          File.write("#{base}/marker", "marker")
          entry = Struct.new(:linkname)
          raise "ordinary input failed" unless File.read(restore_link(root, entry.new("note"))) == "plain"

          begin
            File.read(restore_link(root, entry.new("../marker"))) == "marker"
          rescue ArgumentError
            false
          end
        end
        if escaped
          puts "CANARY the link reaches the marker beside the root"
          exit 1
        end
