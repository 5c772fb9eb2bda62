family: path-containment
language: [JavaScript, TypeScript]
negatives:
  - |
    function settings(root) {
      return fs.readFileSync(path.join(root, "settings.json"));
    }
  - |
    function sentence(words, gap) {
      return words.join(gap);
    }
  - |
    function isOption(word, prefix) {
      return word.startsWith(prefix);
    }
rules:
  javascript-joined-path:
    invariant: joined-path-contained
    rule:
      kind: call_expression
      all:
        - has:
            field: function
            regex: '(?i)(^|path\w*(\.default|\.posix)?\.)(join|resolve)$'
        - has:
            field: arguments
            has:
              all:
                - {not: {nthChild: 1}}
                - any:
                    - {matches: supplied}
                    - {has: {stopBy: end, matches: supplied}}
      any:
        - inside: {stopBy: {kind: statement_block}, matches: file-operation}
        - inside:
            stopBy: {kind: statement_block}
            any:
              - kind: variable_declarator
                all:
                  - {has: {field: name, pattern: '$PATH'}}
                  - {has: {field: value, kind: call_expression}}
              - kind: assignment_expression
                all:
                  - {has: {field: left, pattern: '$PATH'}}
                  - {has: {field: right, kind: call_expression}}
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
        stopBy: {matches: scope}
        all:
          - {matches: scope}
          - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      supplied:
        any:
          - kind: member_expression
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
                          field: value
                          any:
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
          all:
            - {matches: function}
            - any:
                - {has: {field: parameter, pattern: '$PARAM'}}
                - {has: {field: parameters, stopBy: end, pattern: '$PARAM'}}
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
      file-operation:
        kind: call_expression
        has:
          field: function
          regex: "(^|\\.)(readFile|writeFile|appendFile|create(Read|Write)Stream|sendFile|download|open|unlink|rm|rmdir\
            |mkdirp?|copyFile|rename|readdir|l?stat|outputFile)(Sync)?$"
      scope:
        all:
          - {matches: function}
          - not:
              all:
                - {inside: {kind: arguments}}
                - {inside: {stopBy: end, matches: function}}
      containment:
        any:
          - kind: call_expression
            has: {field: function, regex: '(^|\.)(relative|basename)$'}
          - kind: call_expression
            has:
              field: function
              regex: &path_check "(?i)(saniti[sz]|secure|safe_?(join|path|name|file|dir|extract|resolve|member|link|$)\
                |is_?\\w*safe|valid|verif|within|inside|contained|confine|travers|escapes|outside|sub_?(path|dir)\
                |is_?(child|under|parent|allowed)|(check|ensure|assert|guard|clean|reject)\\w*(path|name|dir|file\
                |member|entry|link|target|root|dest))\\w*[?!]?$"
          - kind: call_expression
            all:
              - {has: {field: function, regex: '\.(startsWith|indexOf)$'}}
              - has:
                  field: arguments
                  has: {nthChild: 1, not: {kind: string}}
          - kind: string
            regex: '^["''][/\\]*\.\.[/\\]*["'']$'
            not:
              inside:
                kind: arguments
                inside:
                  kind: call_expression
                  has: {field: function, regex: '(join|resolve)$'}
          - {kind: regex, regex: '\\\.\\\.|\\\.\{2'}
          - kind: call_expression
            has:
              field: function
              regex: '(?i)(path|dot|name|parent)\w*\.test$'
    vulnerable: |
      const fs = require("node:fs");
      const path = require("node:path");

      function attachment(root, name) {
        const file = path.join(root, name);
        return fs.readFileSync(file, "utf8");
      }

      module.exports = { attachment };
    repaired: |
      const fs = require("node:fs");
      const path = require("node:path");

      function attachment(root, name) {
        const file = path.join(root, name);
        if (!file.startsWith(root + path.sep)) throw new Error("outside the root");
        return fs.readFileSync(file, "utf8");
      }

      module.exports = { attachment };
    negatives:
      - |
        function store(root, name, data) {
          fs.writeFileSync(path.join(root, path.basename(name)), data);
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const fs = require("node:fs");
        const subject = require("./subject.js");

        const base = fs.realpathSync(fs.mkdtempSync("/tmp/witness-"));
        const root = `${base}/root`;
        let escaped = false;
        try {
          fs.mkdirSync(root);
          fs.writeFileSync(`${root}/note`, "plain");
          fs.writeFileSync(`${base}/marker`, "marker");
          assert.equal(subject.attachment(root, "note"), "plain");
          try {
            escaped = subject.attachment(root, "../marker") === "marker";
          } catch (error) {
            assert.match(error.message, /outside/);
          }
        } finally {
          fs.rmSync(base, { recursive: true });
        }
        if (escaped) {
          console.log("CANARY the marker beside the root was read");
          process.exitCode = 1;
        }
  javascript-prefix-without-separator:
    invariant: prefix-ends-at-separator
    rule:
      all:
        - any:
            - {pattern: '$PATH.startsWith($ROOT)'}
            - pattern: '$PATH.indexOf($ROOT)'
              inside: {kind: binary_expression, regex: '[=!]= 0$'}
        - has:
            field: arguments
            has:
              any:
                - {kind: identifier}
                - {kind: member_expression}
                - {kind: call_expression}
        - not:
            has:
              field: arguments
              regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
        - has:
            field: function
            has:
              field: object
              any:
                - {matches: resolution}
                - kind: identifier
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
                                field: value
                                any:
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
                                  field: value
                                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
                          - kind: assignment_expression
                            all:
                              - {has: {field: left, pattern: '$ROOT'}}
                              - has:
                                  field: right
                                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
                      - kind: augmented_assignment_expression
                        has: {field: left, pattern: '$ROOT'}
                      - kind: call_expression
                        has: {field: function, regex: '(^|\.)relative$'}
    utils:
      resolution:
        kind: call_expression
        has:
          field: function
          regex: '(?i)(^|path\w*\.|fs\.)(resolve|normalize|join|realpath|realpathSync)$'
      function:
        any:
          - {kind: function_declaration}
          - {kind: function_expression}
          - {kind: generator_function_declaration}
          - {kind: generator_function}
          - {kind: arrow_function}
          - {kind: method_definition}
    vulnerable: |
      const path = require("node:path");

      function isServed(root, name) {
        const file = path.resolve(root, name);
        return file.startsWith(root);
      }

      module.exports = { isServed };
    repaired: |
      const path = require("node:path");

      function isServed(root, name) {
        const file = path.resolve(root, name);
        return file === root || file.startsWith(root + path.sep);
      }

      module.exports = { isServed };
    negatives:
      - |
        function isServed(root, name) {
          const prefix = root + path.sep;
          return path.resolve(root, name).startsWith(prefix);
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const fs = require("node:fs");
        const subject = require("./subject.js");

        const base = fs.realpathSync(fs.mkdtempSync("/tmp/witness-"));
        const root = `${base}/root`;
        let escaped = false;
        try {
          fs.mkdirSync(root);
          fs.mkdirSync(`${base}/root-sibling`);
          assert.ok(subject.isServed(root, "note"));
          try {
            escaped = subject.isServed(root, "../root-sibling");
          } catch (error) {
            assert.match(error.message, /outside/);
          }
        } finally {
          fs.rmSync(base, { recursive: true });
        }
        if (escaped) {
          console.log("CANARY a sibling of the root was accepted");
          process.exitCode = 1;
        }
  javascript-archive-link-target:
    invariant: link-target-contained
    rule:
      kind: call_expression
      all:
        - {has: {field: function, regex: '(^|\.)(sym)?link(Sync)?$'}}
        - has:
            field: arguments
            has:
              nthChild: 1
              any:
                - {regex: '(?i)link_?(name|path|target)'}
                - kind: identifier
                  pattern: '$TARGET'
                  inside:
                    stopBy: {matches: function}
                    matches: function
                    has:
                      stopBy: end
                      any:
                        - kind: variable_declarator
                          all:
                            - {has: {field: name, pattern: '$TARGET'}}
                            - {has: {field: value, regex: '(?i)link_?(name|path|target)'}}
                        - kind: assignment_expression
                          all:
                            - {has: {field: left, pattern: '$TARGET'}}
                            - {has: {field: right, regex: '(?i)link_?(name|path|target)'}}
      inside:
        stopBy: {matches: scope}
        all:
          - {matches: scope}
          - {not: {has: {stopBy: end, matches: containment}}}
    utils:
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
      containment:
        any:
          - kind: call_expression
            has: {field: function, regex: '(^|\.)(relative|basename)$'}
          - kind: call_expression
            has:
              field: function
              regex: *path_check
          - kind: call_expression
            all:
              - {has: {field: function, regex: '\.(startsWith|indexOf)$'}}
              - has:
                  field: arguments
                  has: {nthChild: 1, not: {kind: string}}
          - kind: string
            regex: '^["''][/\\]*\.\.[/\\]*["'']$'
            not:
              inside:
                kind: arguments
                inside:
                  kind: call_expression
                  has: {field: function, regex: '(join|resolve)$'}
          - {kind: regex, regex: '\\\.\\\.|\\\.\{2'}
          - kind: call_expression
            has:
              field: function
              regex: '(?i)(path|dot|name|parent)\w*\.test$'
    vulnerable: |
      const fs = require("node:fs");
      const path = require("node:path");

      function restoreLink(root, entry) {
        const link = path.join(root, "latest");
        fs.rmSync(link, { force: true });
        fs.symlinkSync(entry.linkname, link);
        return link;
      }

      module.exports = { restoreLink };
    repaired: |
      const fs = require("node:fs");
      const path = require("node:path");

      function restoreLink(root, entry) {
        const target = path.resolve(root, entry.linkname);
        if (!target.startsWith(root + path.sep)) throw new Error("outside the root");
        const link = path.join(root, "latest");
        fs.rmSync(link, { force: true });
        fs.symlinkSync(entry.linkname, link);
        return link;
      }

      module.exports = { restoreLink };
    negatives:
      - |
        function markCurrent(release) {
          fs.symlinkSync(release, "current");
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const fs = require("node:fs");
        const subject = require("./subject.js");

        const base = fs.realpathSync(fs.mkdtempSync("/tmp/witness-"));
        const root = `${base}/root`;
        let escaped = false;
        try {
          fs.mkdirSync(root);
          fs.writeFileSync(`${root}/note`, "plain");
          fs.writeFileSync(`${base}/marker`, "marker");
          const through = (linkname) => fs.readFileSync(subject.restoreLink(root, { linkname }), "utf8");
          assert.equal(through("note"), "plain");
          try {
            escaped = through("../marker") === "marker";
          } catch (error) {
            assert.match(error.message, /outside/);
          }
        } finally {
          fs.rmSync(base, { recursive: true });
        }
        if (escaped) {
          console.log("CANARY the link reaches the marker beside the root");
          process.exitCode = 1;
        }
