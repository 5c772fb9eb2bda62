family: progress
language: [JavaScript, TypeScript]
negatives:
  - |
    function countdown(number) {
      while (number > 0) number = step(number);
    }
  - |
    function first(table, key) {
      key = table[key];
      return key;
    }
rules:
  javascript-reference-chain:
    invariant: references-followed-once
    rule:
      kind: assignment_expression
      all:
        - {has: {field: left, kind: identifier, pattern: '$LINK'}}
        - has:
            field: right
            any:
              - kind: subscript_expression
                has:
                  field: index
                  any:
                    - {kind: identifier, pattern: '$LINK'}
                    - {has: {stopBy: end, kind: identifier, pattern: '$LINK'}}
              - kind: call_expression
                all:
                  - has:
                      field: function
                      regex: '(?i)(\.get|readlink\w*|resolveRef\w*|lookup\w*|deref\w*|follow\w*)$'
                  - has:
                      field: arguments
                      has:
                        nthChild: 1
                        any: [{pattern: '$LINK'}, {has: {stopBy: end, pattern: '$LINK'}}]
        - inside:
            stopBy: {any: [{matches: loop}, {matches: function}]}
            all:
              - {any: [{kind: while_statement}, {kind: do_statement}]}
              - has:
                  field: condition
                  any:
                    - {regex: '^\(true\)$'}
                    - {has: {stopBy: end, pattern: '$LINK'}}
              - {not: {has: {stopBy: end, matches: cycle-guard}}}
    utils:
      loop:
        any:
          - {kind: for_statement}
          - {kind: for_in_statement}
          - {kind: while_statement}
          - {kind: do_statement}
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      cycle-guard:
        any:
          - any: [{kind: identifier}, {kind: property_identifier}]
            regex: "(?i)seen|visit|cycl|circular|hops?($|_|c)|depth|max|limit|budget|remaining|attempt|tries|processed\
              |known|ancestors"
          - kind: if_statement
            all:
              - has: {field: condition, regex: '^\(\w+\.(has|includes)\('}
              - has:
                  field: consequence
                  any:
                    - any:
                        - {kind: throw_statement}
                        - {kind: break_statement}
                        - {kind: return_statement}
                    - has:
                        stopBy: end
                        any:
                          - {kind: throw_statement}
                          - {kind: break_statement}
                          - {kind: return_statement}
    vulnerable: |
      function resolve(aliases, name) {
        while (aliases.has(name)) {
          name = aliases.get(name);
        }
        return name;
      }

      module.exports = { resolve };
    repaired: |
      function resolve(aliases, name) {
        const seen = new Set();
        while (aliases.has(name)) {
          if (seen.has(name)) throw new Error("the aliases form a cycle");
          seen.add(name);
          name = aliases.get(name);
        }
        return name;
      }

      module.exports = { resolve };
    negatives:
      - |
        function resolve(aliases, name) {
          let hops = 0;
          while (name in aliases && hops++ < 20) name = aliases[name];
          return name;
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const subject = require("./subject.js");

        class Counted extends Map {
          lookups = 0;

          get(key) {
            if (++this.lookups > 100) {
              console.log("CANARY the loop kept following a cycle");
              process.exit(1);
            }
            return super.get(key);
          }
        }

        assert.equal(subject.resolve(new Counted([["a", "b"], ["b", "c"]]), "a"), "c");
        assert.throws(() => subject.resolve(new Counted([["a", "b"], ["b", "a"]]), "a"), /cycle/);
  javascript-scan-without-end:
    invariant: read-loop-stops-at-end
    rule:
      kind: while_statement
      all:
        - has:
            field: condition
            has:
              kind: binary_expression
              all:
                - {has: {field: operator, regex: '^!==?$'}}
                - has:
                    field: left
                    any:
                      - {kind: subscript_expression}
                      - kind: call_expression
                        has: {field: function, regex: '\.(charAt|charCodeAt)$'}
                - has: {field: right, any: [{kind: string}, {kind: number}]}
                - {not: {has: {field: right, regex: '^(""|'''')$'}}}
        - has:
            stopBy: end
            any:
              - {kind: update_expression}
              - {kind: augmented_assignment_expression}
        - not:
            has:
              stopBy: end
              any:
                - {kind: break_statement}
                - {kind: throw_statement}
                - {kind: return_statement}
    vulnerable: |
      function nameLength(bytes) {
        let end = 0;
        while (bytes[end] !== 0) {
          end++;
        }
        return end;
      }

      module.exports = { nameLength };
    repaired: |
      function nameLength(bytes) {
        let end = 0;
        while (end < bytes.length && bytes[end] !== 0) {
          end++;
        }
        return end;
      }

      module.exports = { nameLength };
    negatives:
      - |
        function skipSpaces(text, at) {
          while (text[at] === " ") at++;
          return at;
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const subject = require("./subject.js");

        function counted(bytes) {
          let reads = 0;
          return new Proxy(bytes, {
            get(target, key) {
              if (++reads > 100) {
                console.log("CANARY the loop kept reading after the end");
                process.exit(1);
              }
              return target[key];
            },
          });
        }

        assert.equal(subject.nameLength(counted([7, 7, 0])), 2);
        assert.equal(subject.nameLength(counted([7, 7])), 2);
