family: parser-budget
language: [JavaScript, TypeScript]
negatives:
  - |
    function squares() {
      const values = [];
      for (let i = 0; i < 10; i++) values.push(i * i);
      return values;
    }
  - |
    class Child extends Parent {
      parse(text) {
        return super.parse(text);
      }
    }
  - |
    function pack(data) {
      return zlib.gzipSync(data);
    }
rules:
  javascript-unbounded-items:
    invariant: item-count-bounded
    rule:
      all:
        - kind: call_expression
          has: {field: function, regex: '\.push$'}
        - not:
            has: {field: arguments, regex: '(?i)^\((chunk|buf|data)\w*\)$'}
        - any:
            - all:
                - inside:
                    stopBy: {matches: function}
                    all:
                      - {matches: loop}
                      - any:
                          - kind: for_in_statement
                            has:
                              field: right
                              regex: "(?i)stream|reader|socket|request|body|multipart|parser|decoder|lexer|tokeni[sz]er\
                                |chunks|\\b(sock|conn|req|input|io)\\b"
                          - kind: while_statement
                            has:
                              field: condition
                              has:
                                stopBy: end
                                kind: call_expression
                                has: {field: function, regex: '\.(read|next)\w*$'}
                - inside:
                    stopBy: {matches: function}
                    all:
                      - {matches: function}
                      - any:
                          - has:
                              field: name
                              regex: '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume'
                          - inside:
                              kind: variable_declarator
                              has:
                                field: name
                                regex: '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume'
                          - inside:
                              kind: pair
                              has:
                                field: key
                                regex: '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume'
                          - inside:
                              kind: assignment_expression
                              has:
                                field: left
                                has:
                                  field: property
                                  regex: '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume'
            - inside:
                stopBy: {matches: function}
                matches: function
                inside:
                  kind: arguments
                  regex: '^\(\s*["''](field|file|part|header|entry|record)["'']'
                  inside:
                    kind: call_expression
                    has: {field: function, regex: '\.on$'}
        - inside:
            stopBy: {matches: scope}
            all:
              - {matches: scope}
              - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      loop:
        any:
          - {kind: for_statement}
          - {kind: for_in_statement}
          - {kind: while_statement}
          - {kind: do_statement}
      scope:
        all:
          - {matches: function}
          - not:
              all:
                - {inside: {kind: arguments}}
                - {inside: {stopBy: end, matches: function}}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|===?)$'}
          - kind: call_expression
            has:
              field: function
              regex: &limit_check "(?i)(limit|budget|quota|bounded|exceed|too_?(many|large|big|long)\
                |(check|ensure|enforce|assert|validate|verify|guard)\\w*(size|count|length|max|parts|items\
                |bounds))\\w*[?!]?$"
    vulnerable: |
      function readParts(stream) {
        const parts = [];
        for (const part of stream) {
          parts.push(part);
        }
        return parts;
      }

      module.exports = { readParts };
    repaired: |
      const MAX_PARTS = 100;

      function readParts(stream) {
        const parts = [];
        for (const part of stream) {
          if (parts.length >= MAX_PARTS) throw new RangeError("too many parts");
          parts.push(part);
        }
        return parts;
      }

      module.exports = { readParts };
    negatives:
      - |
        function readParts(stream, parts) {
          for (const part of stream) {
            checkPartCount(parts);
            parts.push(part);
          }
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const subject = require("./subject.js");

        assert.deepEqual(subject.readParts(["a", "b"]), ["a", "b"]);
        try {
          subject.readParts(new Array(1000).fill("a"));
          console.log("CANARY 1000 parts were accepted");
          process.exitCode = 1;
        } catch (error) {
          assert.ok(error instanceof RangeError);
        }
  javascript-repeated-values-merged:
    invariant: item-count-bounded
    rule:
      all:
        - any:
            - kind: assignment_expression
              all:
                - has: {field: left, kind: subscript_expression, pattern: '$SLOT'}
                - has:
                    field: right
                    any:
                      - kind: call_expression
                        all:
                          - has: {field: function, regex: '(?i)(concat|combine|append)\w*$'}
                          - any:
                              - {has: {field: arguments, has: {pattern: '$SLOT'}}}
                              - has: {field: function, has: {field: object, pattern: '$SLOT'}}
                      - kind: array
                        has:
                          any:
                            - {pattern: '$SLOT'}
                            - {kind: spread_element, has: {pattern: '$SLOT'}}
            - all:
                - kind: call_expression
                  has: {field: function, regex: '\]\.push$'}
                - inside:
                    stopBy: {matches: function}
                    matches: function
                    has:
                      stopBy: end
                      kind: call_expression
                      has: {field: function, regex: '\.split$|decodeURIComponent$'}
        - {not: {regex: '(?i)max|limit'}}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - any:
                  - any:
                      - has:
                          field: name
                          regex: '(?i)pars|decod|query|param|header|field|form'
                      - inside:
                          kind: variable_declarator
                          has:
                            field: name
                            regex: '(?i)pars|decod|query|param|header|field|form'
                      - inside:
                          kind: pair
                          has:
                            field: key
                            regex: '(?i)pars|decod|query|param|header|field|form'
                      - inside:
                          kind: assignment_expression
                          has:
                            field: left
                            has:
                              field: property
                              regex: '(?i)pars|decod|query|param|header|field|form'
                  - has:
                      stopBy: end
                      kind: call_expression
                      has: {field: function, regex: '\.split$'}
        - inside:
            stopBy: {any: [{matches: loop}, {matches: function}]}
            any: [{matches: loop}, {matches: function}]
            not: {has: {stopBy: end, matches: bound}}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    kind: call_expression
                    all:
                      - {has: {field: function, regex: '\.(split|slice)$'}}
                      - {has: {field: arguments, regex: '(?i)max'}}
    utils:
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      loop:
        any:
          - {kind: for_statement}
          - {kind: for_in_statement}
          - {kind: while_statement}
          - {kind: do_statement}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|===?)$'}
          - kind: call_expression
            has:
              field: function
              regex: *limit_check
    vulnerable: |
      function parseQuery(text) {
        const fields = Object.create(null);
        for (const pair of text.split("&")) {
          const [key, value] = pair.split("=");
          fields[key] ??= [];
          fields[key] = fields[key].concat(value);
        }
        return fields;
      }

      module.exports = { parseQuery };
    repaired: |
      const MAX_VALUES = 100;

      function parseQuery(text) {
        const fields = Object.create(null);
        for (const pair of text.split("&")) {
          const [key, value] = pair.split("=");
          fields[key] ??= [];
          if (fields[key].length >= MAX_VALUES) throw new RangeError("too many values");
          fields[key] = fields[key].concat(value);
        }
        return fields;
      }

      module.exports = { parseQuery };
    negatives:
      - |
        function parseField(fields, key, value, options) {
          fields[key] = appendValue(fields[key], value, options.maxValues);
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const subject = require("./subject.js");

        assert.deepEqual(subject.parseQuery("a=1&a=2").a, ["1", "2"]);
        try {
          subject.parseQuery("a=1&".repeat(1000));
          console.log("CANARY 1000 values were merged under one key");
          process.exitCode = 1;
        } catch (error) {
          assert.ok(error instanceof RangeError);
        }
  javascript-unbounded-recursion:
    invariant: recursion-depth-bounded
    rule:
      kind: call_expression
      all:
        - has:
            field: function
            any:
              - {kind: identifier, pattern: '$NAME'}
              - kind: member_expression
                all:
                  - {has: {field: object, kind: this}}
                  - {has: {field: property, pattern: '$NAME'}}
        - inside:
            stopBy: end
            all:
              - {matches: function}
              - any:
                  - has:
                      field: name
                      regex: &parsing_name
                        '(?i)pars|decod|deseriali|unmarshal|unpack|read|load|scan|consume|flatten|walk|travers|expand'
                      pattern: '$NAME'
                  - inside:
                      kind: variable_declarator
                      has:
                        field: name
                        regex: *parsing_name
                        pattern: '$NAME'
                  - inside:
                      kind: pair
                      has:
                        field: key
                        regex: *parsing_name
                        pattern: '$NAME'
                  - inside:
                      kind: assignment_expression
                      has:
                        field: left
                        has:
                          field: property
                          regex: *parsing_name
                          pattern: '$NAME'
              - {not: {has: {stopBy: end, matches: depth-guard}}}
        - not:
            all:
              - {has: {field: function, kind: identifier}}
              - inside:
                  stopBy: end
                  kind: method_definition
                  has: {field: name, pattern: '$NAME'}
    utils:
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      depth-guard:
        any:
          - kind: binary_expression
            regex: '(?i)depth|nest|level|recurs|max|limit|budget'
            has: {field: operator, regex: '^([<>]=?|===?)$'}
          - kind: call_expression
            has:
              field: function
              regex: "(?i)(depth|nesting|(check|guard|enter|ensure|limit)\\w*(recurs|stack|nest|level)|recursion\
                |limit)\\w*[?!]?$"
          - {kind: catch_clause, regex: RangeError}
    vulnerable: |
      function parseValue(text) {
        if (!text.startsWith("[")) return text;
        return [parseValue(text.slice(1, -1))];
      }

      module.exports = { parseValue };
    repaired: |
      function parseValue(text, depth = 0) {
        if (depth > 32) throw new RangeError("nested too deeply");
        if (!text.startsWith("[")) return text;
        return [parseValue(text.slice(1, -1), depth + 1)];
      }

      module.exports = { parseValue };
    negatives:
      - |
        class Settings {
          parse(text) {
            return parse(text);
          }
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const subject = require("./subject.js");

        assert.deepEqual(subject.parseValue("[a]"), ["a"]);
        try {
          subject.parseValue("[".repeat(200) + "a" + "]".repeat(200));
          console.log("CANARY 200 levels were accepted");
          process.exitCode = 1;
        } catch (error) {
          assert.ok(error instanceof RangeError);
        }
  javascript-unbounded-buffer:
    invariant: accumulated-size-bounded
    rule:
      any:
        - kind: augmented_assignment_expression
          all:
            - {has: {field: operator, regex: '^\+=$'}}
            - has:
                field: right
                any:
                  - {kind: identifier, pattern: '$CHUNK', matches: chunk}
                  - has:
                      stopBy: end
                      kind: identifier
                      pattern: '$CHUNK'
                      matches: chunk
            - {not: {has: {field: right, regex: '(?i)length'}}}
        - kind: call_expression
          all:
            - {has: {field: function, regex: '\.(push|concat)$'}}
            - {not: {has: {field: function, regex: '^this\.push$'}}}
            - has: {field: arguments, has: {stopBy: end, matches: chunk}}
      inside:
        stopBy: {matches: scope}
        all:
          - {matches: scope}
          - {not: {has: {stopBy: end, matches: bound}}}
    utils:
      chunk:
        kind: identifier
        pattern: '$CHUNK'
        any:
          - inside:
              stopBy: {matches: function}
              all:
                - {matches: function}
                - any:
                    - {has: {field: parameter, pattern: '$CHUNK'}}
                    - {has: {field: parameters, stopBy: end, pattern: '$CHUNK'}}
                - {inside: {kind: arguments, regex: '^\(\s*["'']data["'']'}}
          - inside:
              stopBy: {matches: function}
              kind: for_in_statement
              regex: '^for await'
              has: {field: left, pattern: '$CHUNK', regex: '(?i)chunk|buf|data'}
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      scope:
        all:
          - {matches: function}
          - not:
              all:
                - {inside: {kind: arguments}}
                - {inside: {stopBy: end, matches: function}}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|===?)$'}
          - kind: call_expression
            has:
              field: function
              regex: *limit_check
    vulnerable: |
      function readBody(stream, done) {
        let body = "";
        stream.on("data", (chunk) => {
          body += chunk;
        });
        stream.on("close", () => done(body));
      }

      module.exports = { readBody };
    repaired: |
      const MAX_BYTES = 4096;

      function readBody(stream, done) {
        let body = "";
        stream.on("data", (chunk) => {
          if (body.length + chunk.length > MAX_BYTES) return stream.destroy();
          body += chunk;
        });
        stream.on("close", () => done(body));
      }

      module.exports = { readBody };
    negatives:
      - |
        function measure(stream, total) {
          stream.on("data", (chunk) => {
            total.bytes += chunk.length;
          });
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const { Readable } = require("node:stream");
        const subject = require("./subject.js");

        subject.readBody(Readable.from(["plain"]), (body) => assert.equal(body, "plain"));
        subject.readBody(Readable.from(new Array(64).fill("a".repeat(1024))), (body) => {
          if (body.length === 65536) {
            console.log("CANARY 64 KiB were buffered");
            process.exitCode = 1;
          }
        });
  javascript-unbounded-decompression:
    invariant: decompressed-size-bounded
    rule:
      all:
        - kind: call_expression
          has:
            field: function
            regex: '(^|\.)(gunzip|inflate|inflateRaw|brotliDecompress)(Sync)?$|zlib\.unzip(Sync)?$'
        - inside:
            stopBy: {matches: scope}
            all:
              - {matches: scope}
              - not:
                  has:
                    stopBy: end
                    any:
                      - {matches: bound}
                      - any:
                          - {kind: property_identifier}
                          - {kind: shorthand_property_identifier}
                        regex: '^maxOutputLength$'
    utils:
      scope:
        all:
          - {matches: function}
          - not:
              all:
                - {inside: {kind: arguments}}
                - {inside: {stopBy: end, matches: function}}
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      bound:
        any:
          - kind: binary_expression
            regex: '(?i)max|limit|budget|quota|threshold|capacity|allowed|ceiling|[<>]=?\s*(\d[\d_]+|0x|\d\s*(<<|\*))'
            has: {field: operator, regex: '^([<>]=?|===?)$'}
          - kind: call_expression
            has:
              field: function
              regex: *limit_check
    vulnerable: |
      const zlib = require("node:zlib");

      function expand(data) {
        return zlib.inflateSync(data);
      }

      module.exports = { expand };
    repaired: |
      const zlib = require("node:zlib");

      function expand(data) {
        return zlib.inflateSync(data, { maxOutputLength: 4096 });
      }

      module.exports = { expand };
    negatives:
      - |
        function expand(data, maxOutputLength) {
          const options = { maxOutputLength };
          return zlib.gunzipSync(data, options);
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const zlib = require("node:zlib");
        const subject = require("./subject.js");

        assert.equal(subject.expand(zlib.deflateSync("plain")).toString(), "plain");
        try {
          subject.expand(zlib.deflateSync(Buffer.alloc(65536)));
          console.log("CANARY the input expanded to 64 KiB");
          process.exitCode = 1;
        } catch (error) {
          assert.ok(error instanceof RangeError);
        }
