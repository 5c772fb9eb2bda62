family: progress
language: Ruby
negatives:
  - |
    def countdown(number)
      number = step(number) while number > 0
    end
  - |
    def first(table, key)
      key = table[key]
      key
    end
rules:
  ruby-reference-chain:
    invariant: references-followed-once
    rule:
      kind: assignment
      all:
        - {has: {field: left, kind: identifier, pattern: '$LINK'}}
        - has:
            field: right
            any:
              - kind: element_reference
                has:
                  nthChild: 2
                  any: [{pattern: '$LINK'}, {has: {stopBy: end, pattern: '$LINK'}}]
              - kind: call
                all:
                  - has:
                      field: method
                      regex: '^(fetch|readlink|resolve\w*|lookup\w*|deref\w*|follow\w*)$'
                  - has:
                      field: arguments
                      has:
                        nthChild: 1
                        any: [{pattern: '$LINK'}, {has: {stopBy: end, pattern: '$LINK'}}]
        - inside:
            stopBy: {any: [{matches: loop}, {matches: function}]}
            any:
              - any:
                  - {kind: while}
                  - {kind: until}
                  - {kind: while_modifier}
                  - {kind: until_modifier}
                has:
                  field: condition
                  any: [{pattern: '$LINK'}, {has: {stopBy: end, pattern: '$LINK'}}]
              - {kind: call, has: {field: method, regex: '^loop$'}}
            not: {has: {stopBy: end, matches: cycle-guard}}
    utils:
      loop:
        any:
          - any:
              - {kind: while}
              - {kind: until}
              - {kind: while_modifier}
              - {kind: until_modifier}
              - {kind: for}
          - all:
              - kind: call
                has: {field: method, regex: '^(loop|each\w*|map|times)$'}
              - has: {field: block, any: [{kind: block}, {kind: do_block}]}
      function: {any: [{kind: method}, {kind: singleton_method}]}
      cycle-guard:
        any:
          - any:
              - {kind: identifier}
              - {kind: constant}
              - {kind: instance_variable}
            regex: "(?i)seen|visit|cycl|circular|hops?($|_|c)|depth|max|limit|budget|remaining|attempt|tries|processed\
              |known|ancestors"
          - kind: if_modifier
            regex: '^(raise|break|return)\b.*\.include\?'
    vulnerable: |
      def resolve(aliases, name)
        while aliases.key?(name)
          name = aliases[name]
        end
        name
      end
    repaired: |
      def resolve(aliases, name)
        seen = []
        while aliases.key?(name)
          raise ArgumentError, "the aliases form a cycle" if seen.include?(name)
          seen << name
          name = aliases[name]
        end
        name
      end
    negatives:
      - |
        def resolve(aliases, name)
          hops = 0
          name = aliases[name] while aliases.key?(name) && (hops += 1) < 20
          name
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require_relative "subject"

        class Counted < Hash
          def [](key)
            @lookups = (@lookups || 0) + 1
            if @lookups > 100
              puts "CANARY the loop kept following a cycle"
              exit 1
            end
            super
          end
        end

        raise "ordinary input failed" unless resolve(Counted["a", "b", "b", "c"], "a") == "c"

        begin
          resolve(Counted["a", "b", "b", "a"], "a")
        rescue ArgumentError
          exit 0
        end
