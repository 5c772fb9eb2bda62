family: parser-budget
language: Ruby
negatives:
  - |
    def squares
      values = []
      10.times { |number| values << number * number }
      values
    end
  - |
    def read(size)
      @raw.read(size)
    end
  - |
    def pack(data)
      Zlib::Deflate.deflate(data)
    end
rules:
  ruby-unbounded-items:
    invariant: item-count-bounded
    rule:
      all:
        - any:
            - all:
                - {matches: append}
                - not:
                    any:
                      - {matches: chunk-append}
                      - {regex: '(?i)^@?(buf|str|text|out|res)\w* <<'}
            - kind: assignment
              has: {field: left, kind: element_reference}
        - inside:
            stopBy: {matches: function}
            any:
              - {matches: input-loop}
              - all:
                  - {kind: call, has: {field: method, regex: '^(each|map)$'}}
                  - has:
                      field: receiver
                      kind: call
                      has: {field: method, regex: '^(split|scan)$'}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - has:
                  field: name
                  regex: "(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume|receive|collect|parts|fields\
                    |headers|params"
              - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      append:
        any:
          - {kind: binary, has: {field: operator, regex: '^<<$'}}
          - kind: call
            has: {field: method, regex: '^(push|append|concat)$'}
      chunk-append:
        any:
          - all:
              - {any: [{kind: binary}, {kind: operator_assignment}]}
              - {has: {field: operator, regex: '^(<<|\+=)$'}}
              - {has: {field: right, matches: chunk}}
          - kind: call
            all:
              - {has: {field: method, regex: '^(push|concat)$'}}
              - {has: {field: arguments, has: {matches: chunk}}}
      chunk:
        any:
          - {matches: read}
          - kind: identifier
            regex: '(?i)(^|_)(chunk|block|buf|data|piece|content)'
      read:
        kind: call
        has:
          field: method
          regex: '^(read|readpartial|read_nonblock|sysread|recv|gets|readline)$'
      function: {any: [{kind: method}, {kind: singleton_method}]}
      input-loop:
        any:
          - all:
              - {kind: call, has: {field: method, regex: '^each\w*$'}}
              - has:
                  field: receiver
                  regex: &input_stream "(?i)stream|reader|socket|request|body|multipart|parser|decoder|lexer\
                    |tokeni[sz]er|chunks|\\b(sock|conn|req|input|io)\\b"
          - any: [{kind: while}, {kind: until}]
            has: {stopBy: end, matches: read}
          - all:
              - {kind: call, has: {field: method, regex: '^loop$'}}
              - {has: {stopBy: end, matches: read}}
      bound:
        any:
          - kind: binary
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: method
              regex: &limit_check "(?i)(limit|budget|quota|bounded|exceed|too_?(many|large|big|long)\
                |(check|ensure|enforce|assert|validate|verify|guard)\\w*(size|count|length|max|parts|items\
                |bounds))\\w*[?!]?$"
          - kind: identifier
            regex: *limit_check
            inside: {any: [{kind: body_statement}, {kind: do}, {kind: then}]}
    vulnerable: |
      def read_parts(stream)
        parts = []
        stream.each do |part|
          parts << part
        end
        parts
      end
    repaired: |
      MAX_PARTS = 100

      def read_parts(stream)
        parts = []
        stream.each do |part|
          raise ArgumentError, "too many parts" if parts.size >= MAX_PARTS
          parts << part
        end
        parts
      end
    negatives:
      - |
        def read_parts(stream)
          stream.each do |part|
            check_part_count
            @parts << part
          end
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require_relative "subject"

        raise "ordinary input failed" unless read_parts(%w[a b]) == %w[a b]

        begin
          read_parts(Array.new(1000, "a"))
        rescue ArgumentError
          exit 0
        end
        puts "CANARY 1000 parts were accepted"
        exit 1
  ruby-unbounded-recursion:
    invariant: recursion-depth-bounded
    rule:
      kind: call
      all:
        - {not: {has: {field: receiver, not: {kind: self}}}}
        - {has: {field: method, pattern: '$NAME'}}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - has:
                  field: name
                  pattern: '$NAME'
                  regex: "(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume|flatten|walk|travers|expand\
                    |normali"
              - {not: {has: {stopBy: end, matches: depth-guard}}}
    utils:
      function: {any: [{kind: method}, {kind: singleton_method}]}
      depth-guard:
        any:
          - kind: binary
            regex: '(?i)depth|nest|level|recurs|max|limit|budget'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: method
              regex: "(?i)(depth|nesting|(check|guard|enter|ensure|limit)\\w*(recurs|stack|nest|level)|recursion\
                |limit)\\w*[?!]?$"
          - {kind: exceptions, regex: SystemStackError}
    vulnerable: |
      def parse_value(text)
        return text unless text.start_with?("[")

        [parse_value(text[1..-2])]
      end
    repaired: |
      def parse_value(text, depth = 0)
        raise ArgumentError, "nested too deeply" if depth > 32
        return text unless text.start_with?("[")

        [parse_value(text[1..-2], depth + 1)]
      end
    negatives:
      - |
        def flatten_nodes(node)
          node.children.flat_map { |child| flatten_nodes(child) }
        rescue SystemStackError
          raise ArgumentError, "nested too deeply"
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require_relative "subject"

        raise "ordinary input failed" unless parse_value("[a]") == ["a"]

        begin
          parse_value("[" * 200 + "a" + "]" * 200)
        rescue ArgumentError
          exit 0
        end
        puts "CANARY 200 levels were accepted"
        exit 1
  ruby-unbounded-buffer:
    invariant: accumulated-size-bounded
    rule:
      all:
        - {matches: chunk-append}
        - inside: {stopBy: {matches: function}, matches: input-loop}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      chunk-append:
        any:
          - all:
              - {any: [{kind: binary}, {kind: operator_assignment}]}
              - {has: {field: operator, regex: '^(<<|\+=)$'}}
              - {has: {field: right, matches: chunk}}
          - kind: call
            all:
              - {has: {field: method, regex: '^(push|concat)$'}}
              - {has: {field: arguments, has: {matches: chunk}}}
      chunk:
        any:
          - {matches: read}
          - kind: identifier
            regex: '(?i)(^|_)(chunk|block|buf|data|piece|content)'
      read:
        kind: call
        has:
          field: method
          regex: '^(read|readpartial|read_nonblock|sysread|recv|gets|readline)$'
      function: {any: [{kind: method}, {kind: singleton_method}]}
      input-loop:
        any:
          - all:
              - {kind: call, has: {field: method, regex: '^each\w*$'}}
              - has:
                  field: receiver
                  regex: *input_stream
          - any: [{kind: while}, {kind: until}]
            has: {stopBy: end, matches: read}
          - all:
              - {kind: call, has: {field: method, regex: '^loop$'}}
              - {has: {stopBy: end, matches: read}}
      bound:
        any:
          - kind: binary
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: method
              regex: *limit_check
          - kind: identifier
            regex: *limit_check
            inside: {any: [{kind: body_statement}, {kind: do}, {kind: then}]}
    vulnerable: |
      def read_body(stream)
        body = +""
        while (chunk = stream.read(512))
          body << chunk
        end
        body
      end
    repaired: |
      MAX_BYTES = 4096

      def read_body(stream)
        body = +""
        while (chunk = stream.read(512))
          raise ArgumentError, "too large" if body.bytesize + chunk.bytesize > MAX_BYTES
          body << chunk
        end
        body
      end
    negatives:
      - |
        def measure(stream)
          total = 0
          while (chunk = stream.read(512))
            total += chunk.bytesize
          end
          total
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require "stringio"
        require_relative "subject"

        raise "ordinary input failed" unless read_body(StringIO.new("plain")) == "plain"

        begin
          read_body(StringIO.new("a" * 65_536))
        rescue ArgumentError
          exit 0
        end
        puts "CANARY 64 KiB were buffered"
        exit 1
  ruby-unbounded-decompression:
    invariant: decompressed-size-bounded
    rule:
      any:
        - kind: call
          all:
            - {has: {field: receiver, regex: '(?i)zlib|inflat'}}
            - {has: {field: method, regex: '^(inflate|gunzip)$'}}
        - kind: call
          all:
            - {has: {field: receiver, regex: 'GzipReader|(?i:^@?gz\w*$)'}}
            - {has: {field: method, regex: '^read$'}}
            - {not: {has: {field: arguments, kind: argument_list}}}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      function: {any: [{kind: method}, {kind: singleton_method}]}
      bound:
        any:
          - kind: binary
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|==)$'}
          - kind: call
            has:
              field: method
              regex: *limit_check
          - kind: identifier
            regex: *limit_check
            inside: {any: [{kind: body_statement}, {kind: do}, {kind: then}]}
    vulnerable: |
      require "zlib"

      def expand(data)
        output = +""
        Zlib::Inflate.new.inflate(data) do |chunk|
          output << chunk
        end
        output
      end
    repaired: |
      require "zlib"

      MAX_BYTES = 4096

      def expand(data)
        output = +""
        Zlib::Inflate.new.inflate(data) do |chunk|
          raise ArgumentError, "too large" if output.bytesize + chunk.bytesize > MAX_BYTES
          output << chunk
        end
        output
      end
    negatives:
      - |
        def preview(io)
          Zlib::GzipReader.new(io).read(4096)
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require_relative "subject"

        raise "ordinary input failed" unless expand(Zlib.deflate("plain")) == "plain"

        begin
          expand(Zlib.deflate("a" * 65_536))
        rescue ArgumentError
          exit 0
        end
        puts "CANARY the input expanded to 64 KiB"
        exit 1
