family: path-containment
language: Python
negatives:
  - |
    def settings(root: str) -> str:
        with open(os.path.join(root, "settings.ini")) as handle:
            return handle.read()
  - |
    def share(total: float, count: int) -> float:
        mean = total / count
        return round(mean)
  - |
    def is_option(word: str, prefix: str) -> bool:
        return word.startswith(prefix)
rules:
  python-joined-path:
    invariant: joined-path-contained
    rule:
      all:
        - {matches: join}
        - any:
            - {inside: {stopBy: {kind: block}, matches: file-operation}}
            - inside:
                stopBy: {kind: block}
                kind: assignment
                all:
                  - {has: {field: left, kind: identifier, pattern: '$PATH'}}
                  - inside:
                      stopBy: {matches: function}
                      matches: function
                      has:
                        stopBy: end
                        matches: file-operation
                        has: {stopBy: end, kind: identifier, pattern: '$PATH'}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      join:
        any:
          - kind: call
            all:
              - {has: {field: function, regex: '(^|path\.|^osp?\.)p?join$'}}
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
              - {has: {field: function, regex: '\.joinpath$'}}
              - has: {field: arguments, has: {stopBy: end, matches: supplied}}
          - kind: binary_operator
            all:
              - {has: {field: operator, regex: '^/$'}}
              - has:
                  field: right
                  any:
                    - {matches: supplied}
                    - {has: {stopBy: end, matches: supplied}}
      supplied:
        any:
          - any: [{kind: attribute}, {kind: subscript}]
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
                  - kind: assignment
                    all:
                      - {has: {field: left, pattern: '$LOCAL'}}
                      - has:
                          field: right
                          any:
                            - regex: *untrusted_name
                            - any:
                                - {matches: parameter}
                                - {has: {stopBy: end, matches: parameter}}
                  - kind: for_statement
                    all:
                      - {has: {field: left, pattern: '$LOCAL'}}
                      - {has: {field: right, regex: 'namelist|getnames'}}
      parameter:
        kind: identifier
        not: {regex: '^(self|cls)$'}
        pattern: '$PARAM'
        inside:
          stopBy: {matches: function}
          matches: function
          has:
            field: parameters
            has:
              any:
                - {pattern: '$PARAM'}
                - any:
                    - {kind: typed_parameter}
                    - {kind: default_parameter}
                    - {kind: typed_default_parameter}
                  has: {nthChild: 1, pattern: '$PARAM'}
      function: {kind: function_definition}
      file-operation:
        kind: call
        has:
          field: function
          regex: "(^|\\.)(open|(read|write)_(bytes|text)|send_file|FileResponse|unlink|rmtree|copyfile|copytree|copy2\
            |makedirs|mkdir|save|listdir)$|^(os|shutil)\\.(remove|rename|replace|copy|move)$"
      containment:
        any:
          - kind: call
            has:
              field: function
              regex: '(relative_to|commonpath|commonprefix|basename|send_from_directory|fullmatch|isalnum)$'
          - kind: call
            has:
              field: function
              regex: &path_check "(?i)(saniti[sz]|secure|safe_?(join|path|name|file|dir|extract|resolve|member|link|$)\
                |is_?\\w*safe|valid|verif|within|inside|contained|confine|travers|escapes|outside|sub_?(path|dir)\
                |is_?(child|under|parent|allowed)|(check|ensure|assert|guard|clean|reject)\\w*(path|name|dir|file\
                |member|entry|link|target|root|dest))\\w*[?!]?$"
          - kind: call
            all:
              - {has: {field: function, regex: '\.startswith$'}}
              - has:
                  field: arguments
                  has: {not: {kind: string}, regex: '\w'}
          - {kind: string, regex: '^[br]?["''][/\\]*\.\.[/\\]*["'']$'}
          - kind: attribute
            regex: '\.(pardir|parents)$|Path\(.*\)\.name$'
          - kind: comparison_operator
            regex: '^(["''][/\\]+["'']|os\.(path\.)?sep) (not )?in '
    vulnerable: |
      import os
      from pathlib import Path


      def attachment(root: Path, name: str) -> bytes:
          path = root / name
          return path.read_bytes()
    repaired: |
      import os
      from pathlib import Path


      def attachment(root: Path, name: str) -> bytes:
          path = root / name
          path = Path(os.path.realpath(path))
          if not path.is_relative_to(root):
              raise ValueError("outside the root")
          return path.read_bytes()
    negatives:
      - |
        def store(root: str, name: str, data: bytes) -> None:
            check_file_name(name)
            with open(os.path.join(root, name), "wb") as handle:
                handle.write(data)
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import tempfile
        from pathlib import Path

        import subject

        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            (root / "note").write_text("plain")
            (base / "marker").write_text("marker")
            assert subject.attachment(root, "note") == b"plain"
            try:
                escaped = subject.attachment(root, "../marker") == b"marker"
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY the marker beside the root was read")
            sys.exit(1)
  python-returned-joined-path:
    invariant: joined-path-contained
    rule:
      all:
        - {matches: join}
        - inside:
            stopBy: {matches: function}
            matches: function
            has:
              field: name
              regex: '(?i)(get|resolve|find|locate|lookup|translate|local|full|to)_\w*(path|file)'
        - any:
            - {inside: {stopBy: {kind: block}, kind: return_statement}}
            - inside:
                stopBy: {kind: block}
                kind: assignment
                all:
                  - {has: {field: left, kind: identifier, pattern: '$PATH'}}
                  - inside:
                      stopBy: {matches: function}
                      matches: function
                      has:
                        stopBy: end
                        kind: return_statement
                        has: {pattern: '$PATH'}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      join:
        any:
          - kind: call
            all:
              - {has: {field: function, regex: '(^|path\.|^osp?\.)p?join$'}}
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
              - {has: {field: function, regex: '\.joinpath$'}}
              - has: {field: arguments, has: {stopBy: end, matches: supplied}}
          - kind: binary_operator
            all:
              - {has: {field: operator, regex: '^/$'}}
              - has:
                  field: right
                  any:
                    - {matches: supplied}
                    - {has: {stopBy: end, matches: supplied}}
      supplied:
        any:
          - any: [{kind: attribute}, {kind: subscript}]
            regex: *untrusted_name
          - {matches: parameter}
          - kind: identifier
            pattern: '$LOCAL'
            inside:
              stopBy: {matches: function}
              matches: function
              has:
                stopBy: end
                any:
                  - kind: assignment
                    all:
                      - {has: {field: left, pattern: '$LOCAL'}}
                      - has:
                          field: right
                          any:
                            - regex: *untrusted_name
                            - any:
                                - {matches: parameter}
                                - {has: {stopBy: end, matches: parameter}}
                  - kind: for_statement
                    all:
                      - {has: {field: left, pattern: '$LOCAL'}}
                      - {has: {field: right, regex: 'namelist|getnames'}}
      parameter:
        kind: identifier
        not: {regex: '^(self|cls)$'}
        pattern: '$PARAM'
        inside:
          stopBy: {matches: function}
          matches: function
          has:
            field: parameters
            has:
              any:
                - {pattern: '$PARAM'}
                - any:
                    - {kind: typed_parameter}
                    - {kind: default_parameter}
                    - {kind: typed_default_parameter}
                  has: {nthChild: 1, pattern: '$PARAM'}
      function: {kind: function_definition}
      containment:
        any:
          - kind: call
            has:
              field: function
              regex: '(relative_to|commonpath|commonprefix|basename|send_from_directory|fullmatch|isalnum)$'
          - kind: call
            has:
              field: function
              regex: *path_check
          - kind: call
            all:
              - {has: {field: function, regex: '\.startswith$'}}
              - has:
                  field: arguments
                  has: {not: {kind: string}, regex: '\w'}
          - {kind: string, regex: '^[br]?["''][/\\]*\.\.[/\\]*["'']$'}
          - kind: attribute
            regex: '\.(pardir|parents)$|Path\(.*\)\.name$'
          - kind: comparison_operator
            regex: '^(["''][/\\]+["'']|os\.(path\.)?sep) (not )?in '
    vulnerable: |
      import os


      def resolve_path(root: str, name: str) -> str:
          path = os.path.realpath(os.path.join(root, name))
          return path
    repaired: |
      import os


      def resolve_path(root: str, name: str) -> str:
          path = os.path.realpath(os.path.join(root, name))
          if os.path.commonpath([root, path]) != root:
              raise ValueError("outside the root")
          return path
    negatives:
      - |
        def get_log_path(root: str) -> str:
            return os.path.join(root, "service.log")
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import tempfile
        from pathlib import Path

        import subject

        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            (root / "note").write_text("plain")
            (base / "marker").write_text("marker")
            assert subject.resolve_path(str(root), "note") == str(root / "note")
            try:
                escaped = subject.resolve_path(str(root), "../marker") == str(base / "marker")
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY the path names the marker beside the root")
            sys.exit(1)
  python-prefix-without-separator:
    invariant: prefix-ends-at-separator
    rule:
      any:
        - all:
            - {pattern: '$PATH.startswith($ROOT)'}
            - has:
                field: arguments
                has:
                  any: [{kind: identifier}, {kind: attribute}, {kind: call}]
            - not:
                has:
                  field: arguments
                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
            - has:
                field: function
                has:
                  field: object
                  any:
                    - any:
                        - {matches: resolution}
                        - {has: {stopBy: end, matches: resolution}}
                    - any:
                        - kind: identifier
                          pattern: '$NAME'
                          inside:
                            stopBy: {matches: function}
                            matches: function
                            has:
                              stopBy: end
                              kind: assignment
                              all:
                                - {has: {field: left, pattern: '$NAME'}}
                                - has:
                                    field: right
                                    any:
                                      - {matches: resolution}
                                      - {has: {stopBy: end, matches: resolution}}
                        - has:
                            stopBy: end
                            kind: identifier
                            pattern: '$NAME'
                            inside:
                              stopBy: {matches: function}
                              matches: function
                              has:
                                stopBy: end
                                kind: assignment
                                all:
                                  - {has: {field: left, pattern: '$NAME'}}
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
                          - all:
                              - {any: [{kind: assignment}, {kind: augmented_assignment}]}
                              - {has: {field: left, pattern: '$ROOT'}}
                              - has:
                                  field: right
                                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
                          - kind: call
                            has: {field: function, regex: '(commonpath|relative_to)$'}
        - all:
            - kind: call
              has: {field: function, regex: 'commonprefix$'}
            - not:
                has:
                  field: arguments
                  regex: '(?i)sep|slash|["''`]\\*[/\\]["''`]|/["''`]|,\s*(""|'''')'
            - inside:
                stopBy: {matches: function}
                matches: function
                has: {stopBy: end, matches: resolution}
    utils:
      resolution:
        kind: call
        has:
          field: function
          regex: '(abspath|realpath|normpath|\.resolve|\.absolute)$'
      function: {kind: function_definition}
    vulnerable: |
      import os


      def is_served(root: str, name: str) -> bool:
          path = os.path.realpath(os.path.join(root, name))
          return path.startswith(root)
    repaired: |
      import os


      def is_served(root: str, name: str) -> bool:
          path = os.path.realpath(os.path.join(root, name))
          return path == root or path.startswith(root + os.sep)
    negatives:
      - |
        def is_served(root: str, name: str) -> bool:
            prefix = os.path.realpath(root) + os.sep
            return os.path.realpath(name).startswith(prefix)
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import tempfile
        from pathlib import Path

        import subject

        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            (base / "root-sibling").mkdir()
            assert subject.is_served(str(root), "note")
            try:
                escaped = subject.is_served(str(root), "../root-sibling")
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY a sibling of the root was accepted")
            sys.exit(1)
  python-one-leading-separator:
    invariant: leading-separators-stripped
    rule:
      any:
        - kind: subscript
          regex: '\[1:\]$'
          inside:
            stopBy: {matches: function}
            any: [{kind: if_statement}, {kind: conditional_expression}]
            has:
              not: {kind: block}
              regex: '(startswith\(|\[0\] == |\[:1\] == )(["'']/["'']|os\.(path\.)?sep)'
        - kind: call
          all:
            - {has: {field: function, regex: '\.removeprefix$'}}
            - has:
                field: arguments
                regex: '^\((["'']/["'']|os\.(path\.)?sep)\)$'
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - has:
              stopBy: end
              any:
                - {kind: string, regex: '^["'']\.\./?["'']$'}
                - {kind: attribute, regex: '\.pardir$'}
          - not:
              has:
                stopBy: end
                kind: call
                has:
                  field: function
                  regex: '(\.l?strip|isabs|is_absolute|relative_to|commonpath)$'
    utils: {function: {kind: function_definition}}
    vulnerable: |
      import posixpath


      def accept(name: str) -> str:
          if name.startswith("/"):
              name = name[1:]
          if posixpath.normpath(name).startswith(".."):
              raise ValueError("outside the root")
          return name
    repaired: |
      import posixpath


      def accept(name: str) -> str:
          name = name.lstrip("/")
          if posixpath.normpath(name).startswith(".."):
              raise ValueError("outside the root")
          return name
    negatives:
      - |
        def label(route: str) -> str:
            if route.startswith("/"):
                route = route[1:]
            return route.title()
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import tempfile
        from pathlib import Path

        import subject

        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            (root / "note").write_text("plain")
            (base / "marker").write_text("marker")
            assert subject.accept("/note") == "note"
            try:
                escaped = (root / subject.accept("//../marker").lstrip("/")).exists()
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY the accepted name reaches the marker beside the root")
            sys.exit(1)
  python-raw-request-path:
    invariant: normalised-before-decision
    rule:
      all:
        - kind: call
          has: {field: function, regex: '\.startswith$'}
        - has:
            field: function
            has:
              field: object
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
        - inside:
            stopBy: {kind: block}
            any:
              - {kind: if_statement}
              - {kind: elif_clause}
              - {kind: return_statement}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    any:
                      - kind: call
                        has:
                          field: function
                          regex: '(?i)(normpath|realpath|normali[sz]|canonical|clean|resolve)\w*$'
                      - kind: call
                        has:
                          field: function
                          regex: *path_check
                      - {kind: string, regex: '["''/]\.\.["''/]'}
    utils:
      request-path:
        any: [{kind: attribute}, {kind: subscript}, {kind: call}]
        regex: "^((self\\.)?(request|req)\\.(url\\.)?path(_info)?|\\w+(\\[|\\.get\\()[\"']PATH_INFO[\"'][^()]*[\\])]\
          |scope\\[[\"']path[\"']\\])$"
      function: {kind: function_definition}
    vulnerable: |
      from pathlib import Path


      def serve(root: Path, environ: dict[str, str]) -> str:
          path = environ["PATH_INFO"]
          if not path.startswith("/public/"):
              raise ValueError("not public")
          return Path(f"{root}{path}").read_text()
    repaired: |
      import posixpath
      from pathlib import Path


      def serve(root: Path, environ: dict[str, str]) -> str:
          path = environ["PATH_INFO"]
          path = posixpath.normpath(path)
          if not path.startswith("/public/"):
              raise ValueError("not public")
          return Path(f"{root}{path}").read_text()
    negatives:
      - |
        def trace(environ: dict[str, str]) -> None:
            print(environ["PATH_INFO"])
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import tempfile
        from pathlib import Path

        import subject

        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            (root / "public").mkdir()
            (root / "public" / "note").write_text("plain")
            (root / "marker").write_text("marker")
            assert subject.serve(root, {"PATH_INFO": "/public/note"}) == "plain"
            try:
                escaped = subject.serve(root, {"PATH_INFO": "/public/../marker"}) == "marker"
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY the marker outside the public folder was served")
            sys.exit(1)
  python-archive-link-target:
    invariant: link-target-contained
    rule:
      all:
        - kind: call
          has:
            field: function
            regex: '^os\.(sym)?link$|\.(sym|hard)link_to$'
        - has:
            field: arguments
            has:
              nthChild: 1
              any:
                - {regex: '(?i)link_?(name|path|target)|\.read\('}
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
                        - has: {field: right, regex: '(?i)link_?(name|path|target)|\.read\('}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - {not: {has: {stopBy: end, matches: containment}}}
    utils:
      function: {kind: function_definition}
      containment:
        any:
          - kind: call
            has:
              field: function
              regex: '(relative_to|commonpath|commonprefix|basename|send_from_directory|fullmatch|isalnum)$'
          - kind: call
            has:
              field: function
              regex: *path_check
          - kind: call
            all:
              - {has: {field: function, regex: '\.startswith$'}}
              - has:
                  field: arguments
                  has: {not: {kind: string}, regex: '\w'}
          - {kind: string, regex: '^[br]?["''][/\\]*\.\.[/\\]*["'']$'}
          - kind: attribute
            regex: '\.(pardir|parents)$|Path\(.*\)\.name$'
          - kind: comparison_operator
            regex: '^(["''][/\\]+["'']|os\.(path\.)?sep) (not )?in '
    vulnerable: |
      import os
      import tarfile


      def restore_link(root: str, member: tarfile.TarInfo) -> None:
          os.symlink(member.linkname, os.path.join(root, "latest"))
    repaired: |
      import os
      import tarfile


      def restore_link(root: str, member: tarfile.TarInfo) -> None:
          target = os.path.realpath(os.path.join(root, member.linkname))
          if os.path.commonpath([root, target]) != root:
              raise ValueError("the link leaves the root")
          os.symlink(member.linkname, os.path.join(root, "latest"))
    negatives:
      - |
        def mark_current(release: str) -> None:
            os.symlink(release, "current")
    witness:
      run: [python3, witness.py]
      script: |
        import sys
        import tarfile
        import tempfile
        from pathlib import Path

        import subject


        def through_link(root: Path, target: str) -> str:
            member = tarfile.TarInfo("latest")
            member.linkname = target
            subject.restore_link(str(root), member)
            text = (root / "latest").read_text()
            (root / "latest").unlink()
            return text


        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            (root / "note").write_text("plain")
            (base / "marker").write_text("marker")
            assert through_link(root, "note") == "plain"
            try:
                escaped = through_link(root, "../marker") == "marker"
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY the link reaches the marker beside the root")
            sys.exit(1)
  python-unfiltered-extraction:
    invariant: extraction-filtered
    rule:
      any:
        - all:
            - kind: call
              has: {field: function, regex: '\.extract(all)?$'}
            - inside:
                stopBy: {matches: function}
                matches: function
                regex: '(?i)tarfile|\btar\b|\btar_|_tar\b'
        - kind: call
          has: {field: function, regex: '(^|\.)unpack_archive$'}
      not:
        has:
          field: arguments
          has:
            kind: keyword_argument
            regex: '^(filter|members)\s*='
            not: {regex: fully_trusted}
      inside:
        stopBy: {matches: function}
        all:
          - {matches: function}
          - not:
              has:
                stopBy: end
                any:
                  - {matches: containment}
                  - {kind: attribute, regex: '\.(extraction|data|tar)_filter$'}
    utils:
      function: {kind: function_definition}
      containment:
        any:
          - kind: call
            has:
              field: function
              regex: '(relative_to|commonpath|commonprefix|basename|send_from_directory|fullmatch|isalnum)$'
          - kind: call
            has:
              field: function
              regex: *path_check
          - kind: call
            all:
              - {has: {field: function, regex: '\.startswith$'}}
              - has:
                  field: arguments
                  has: {not: {kind: string}, regex: '\w'}
          - {kind: string, regex: '^[br]?["''][/\\]*\.\.[/\\]*["'']$'}
          - kind: attribute
            regex: '\.(pardir|parents)$|Path\(.*\)\.name$'
          - kind: comparison_operator
            regex: '^(["''][/\\]+["'']|os\.(path\.)?sep) (not )?in '
    vulnerable: |
      import tarfile


      def unpack(archive: tarfile.TarFile, root: str) -> None:
          archive.extractall(root)
    repaired: |
      import os
      import tarfile


      def unpack(archive: tarfile.TarFile, root: str) -> None:
          for member in archive.getmembers():
              path = os.path.realpath(os.path.join(root, member.name))
              plain = member.isfile() or member.isdir()
              if not plain or os.path.commonpath([root, path]) != root:
                  raise ValueError("the member leaves the root")
          archive.extractall(root)
    negatives:
      - |
        def unpack(archive: tarfile.TarFile, root: str) -> None:
            archive.extractall(root, filter="data")
      - |
        def unpack(archive: zipfile.ZipFile, root: str) -> None:
            archive.extractall(root)
    witness:
      run: [python3, witness.py]
      script: |
        import io
        import sys
        import tarfile
        import tempfile
        from pathlib import Path

        import subject


        def unpacked(root: Path, name: str) -> bool:
            data = io.BytesIO()
            with tarfile.open(fileobj=data, mode="w") as archive:
                archive.addfile(tarfile.TarInfo(name))
            data.seek(0)
            with tarfile.open(fileobj=data) as archive:
                # Python 3.14 filters by default; ask for the behaviour of earlier versions.
                archive.extraction_filter = lambda member, _: member
                subject.unpack(archive, str(root))
            return (root / name).exists()


        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            base = Path(folder).resolve()
            root = base / "root"
            root.mkdir()
            assert unpacked(root, "note")
            try:
                escaped = unpacked(root, "../marker")
            except ValueError:
                escaped = False
        if escaped:
            print("CANARY a marker was written beside the root")
            sys.exit(1)
