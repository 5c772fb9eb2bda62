family: local-ipc
language: [JavaScript, TypeScript]
negatives:
  - |
    function shareFolder(folder) {
      fs.chmodSync(folder, 0o777);
    }
  - |
    function start(server, port) {
      server.listen({ port, exclusive: true });
    }
rules:
  javascript-socket-open-to-all:
    invariant: endpoint-not-open-to-all
    rule:
      any:
        - kind: pair
          all:
            - {has: {field: key, regex: '^writableAll$'}}
            - {has: {field: value, kind: 'true'}}
        - kind: call_expression
          all:
            - {has: {field: function, regex: '(^|\.)chmod(Sync)?$'}}
            - has:
                field: arguments
                has: {nthChild: 2, regex: '^["'']?(0o?)?[0-7]?[0-7]{2}[2367]["'']?$'}
          any:
            - {regex: '(?i)sock|pipe|fifo|ipc|unix|\buds'}
            - inside:
                stopBy: {matches: scope}
                matches: scope
                has:
                  stopBy: end
                  kind: call_expression
                  has: {field: function, regex: '\.listen$'}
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
    vulnerable: |
      const fs = require("node:fs");
      const net = require("node:net");

      function listen(socketPath, ready) {
        const server = net.createServer();
        server.listen(socketPath, () => {
          fs.chmodSync(socketPath, 0o666);
          ready(server);
        });
      }

      module.exports = { listen };
    repaired: |
      const fs = require("node:fs");
      const net = require("node:net");

      function listen(socketPath, ready) {
        const server = net.createServer();
        server.listen(socketPath, () => {
          fs.chmodSync(socketPath, 0o600);
          ready(server);
        });
      }

      module.exports = { listen };
    negatives:
      - |
        function start(server, socketPath) {
          server.listen({ path: socketPath, writableAll: false });
        }
    witness:
      run: [node, witness.js]
      script: |
        const assert = require("node:assert");
        const fs = require("node:fs");
        const subject = require("./subject.js");

        const folder = fs.mkdtempSync("/tmp/witness-");
        subject.listen(`${folder}/control`, (server) => {
          const { mode } = fs.statSync(`${folder}/control`);
          server.close(() => fs.rmSync(folder, { recursive: true }));
          assert.ok(mode & 0o200);
          if (mode & 0o002) {
            console.log("CANARY the mode of the socket lets every user connect");
            process.exitCode = 1;
          }
        });
