family: local-ipc
language: Python
negatives:
  - |
    def share_folder(folder: str) -> None:
        os.chmod(folder, 0o777)
  - |
    def serve(address: tuple[str, int]) -> None:
        server = socket.create_server(address)
        client, _ = server.accept()
        client.close()
rules:
  python-socket-open-to-all:
    invariant: endpoint-not-open-to-all
    rule:
      all:
        - any:
            - kind: call
              all:
                - {has: {field: function, regex: '(^|\.)[fl]?chmod$'}}
                - has:
                    field: arguments
                    has:
                      stopBy: end
                      any:
                        - {kind: integer, regex: '^0o[0-7]?[0-7]{2}[2367]$'}
                        - {kind: identifier, regex: '^S_I(WOTH|RWXO)$'}
            - kind: call
              all:
                - {has: {field: function, regex: '(^|\.)umask$'}}
                - {has: {field: arguments, regex: '^\(0(o0+)?\)$'}}
                - inside:
                    stopBy: {matches: function}
                    matches: function
                    has:
                      stopBy: end
                      kind: call
                      has: {field: function, regex: '(\.bind|unix_server|mkfifo)$'}
        - any:
            - {regex: '(?i)sock|pipe|fifo|ipc|unix|\buds'}
            - inside:
                stopBy: {matches: function}
                matches: function
                regex: 'AF_UNIX|unix_server|UnixStreamServer|mkfifo|\.bind\('
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    kind: identifier
                    regex: '(?i)peer_?(cred|uid)|getpeereid'
    utils: {function: {kind: function_definition}}
    vulnerable: |
      import os
      import socket


      def listen(path: str) -> socket.socket:
          server = socket.socket(socket.AF_UNIX)
          server.bind(path)
          os.chmod(path, 0o666)
          server.listen()
          return server
    repaired: |
      import os
      import socket


      def listen(path: str) -> socket.socket:
          server = socket.socket(socket.AF_UNIX)
          server.bind(path)
          os.chmod(path, 0o600)
          server.listen()
          return server
    negatives:
      - |
        def share_with_group(socket_path: str) -> None:
            os.chmod(socket_path, 0o660)
    witness:
      run: [python3, witness.py]
      script: |
        import os
        import socket
        import sys
        import tempfile

        import subject

        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            path = os.path.join(folder, "control")
            with subject.listen(path), socket.socket(socket.AF_UNIX) as client:
                client.connect(path)
                mode = os.stat(path).st_mode
        if mode & 0o002:
            print("CANARY the mode of the socket lets every user connect")
            sys.exit(1)
  python-peer-not-identified:
    invariant: peer-identity-checked
    rule:
      all:
        - {kind: call, has: {field: function, regex: '\.accept$'}}
        - any:
            - inside:
                stopBy: {matches: function}
                matches: function
                has: {stopBy: end, kind: identifier, regex: '^AF_UNIX$'}
            - inside:
                stopBy: end
                kind: class_definition
                has: {stopBy: end, kind: identifier, regex: '^AF_UNIX$'}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    kind: identifier
                    regex: "(?i)peer_?(cred|uid|id)|getpeereid|SCM_CRED|authenticat|authori[sz]|challenge\
                      |compare_digest|(check|verify|validate)_?(peer|client|cred|uid|user)"
    utils: {function: {kind: function_definition}}
    vulnerable: |
      import socket


      class Service:
          def __init__(self, path: str, owner: int) -> None:
              self.owner = owner
              self.server = socket.socket(socket.AF_UNIX)
              self.server.bind(path)
              self.server.listen()

          def answer(self) -> None:
              client, _ = self.server.accept()
              with client:
                  client.sendall(b"marker")
    repaired: |
      import socket
      import struct


      class Service:
          def __init__(self, path: str, owner: int) -> None:
              self.owner = owner
              self.server = socket.socket(socket.AF_UNIX)
              self.server.bind(path)
              self.server.listen()

          def answer(self) -> None:
              client, _ = self.server.accept()
              with client:
                  peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                  if struct.unpack("iII", peer)[1] != self.owner:
                      return
                  client.sendall(b"marker")
    negatives:
      - |
        def answer(path: str) -> None:
            server = socket.socket(socket.AF_UNIX)
            server.bind(path)
            server.listen()
            client, _ = server.accept()
            verify_peer(client)
    witness:
      run: [python3, witness.py]
      script: |
        import os
        import socket
        import sys
        import tempfile

        import subject


        def reply(owner: int) -> bytes:
            with tempfile.TemporaryDirectory(dir="/tmp") as folder:
                path = os.path.join(folder, "control")
                service = subject.Service(path, owner)
                with service.server, socket.socket(socket.AF_UNIX) as client:
                    client.connect(path)
                    service.answer()
                    return client.recv(16)


        assert reply(os.getuid()) == b"marker"
        if reply(os.getuid() + 1):
            print("CANARY a user other than the owner was answered")
            sys.exit(1)
