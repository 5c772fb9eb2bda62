family: local-ipc
language: Ruby
negatives:
  - |
    def share_folder(folder)
      File.chmod(0o777, folder)
    end
  - |
    def serve(port)
      TCPServer.new(port).accept.close
    end
rules:
  ruby-socket-open-to-all:
    invariant: endpoint-not-open-to-all
    rule:
      all:
        - any:
            - kind: call
              all:
                - {has: {field: method, regex: '^chmod$'}}
                - has:
                    field: arguments
                    has: {nthChild: 1, regex: '^["'']?(0o?)?[0-7]?[0-7]{2}[2367]["'']?$'}
            - kind: call
              all:
                - {has: {field: method, regex: '^umask$'}}
                - {has: {field: arguments, regex: '^\(?0(o?0+)?\)?$'}}
        - any:
            - {regex: '(?i)sock|pipe|fifo|ipc|unix|\buds'}
            - inside:
                stopBy: {matches: function}
                matches: function
                regex: 'UNIXServer|unix_server|mkfifo'
    utils:
      function: {any: [{kind: method}, {kind: singleton_method}]}
    vulnerable: |
      require "socket"

      def listen(path)
        server = UNIXServer.new(path)
        File.chmod(0o666, path)
        server
      end
    repaired: |
      require "socket"

      def listen(path)
        server = UNIXServer.new(path)
        File.chmod(0o600, path)
        server
      end
    negatives:
      - |
        def share_with_group(socket_path)
          File.chmod(0o660, socket_path)
        end
    witness:
      run: [ruby, witness.rb]
      script: |
        require "tmpdir"
        require_relative "subject"

        mode = Dir.mktmpdir("witness", "/tmp") do |folder|
          path = "#{folder}/control"
          server = listen(path)
          UNIXSocket.new(path).close
          server.close
          File.stat(path).mode
        end
        if mode.anybits?(0o002)
          puts "CANARY the mode of the socket lets every user connect"
          exit 1
        end
