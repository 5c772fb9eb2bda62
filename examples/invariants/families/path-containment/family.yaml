family: path-containment
title: Path and link containment
cwes: [CWE-22, CWE-23, CWE-24, CWE-27, CWE-29, CWE-35, CWE-36, CWE-59, CWE-61, CWE-73]
message: "(path|director(y|ies)|folder|dot.?dot)[ _-]?travers|(zip|tar)[ _-]?slip\
  |arbitrary file (read|writ|overwrit|delet|creat|access)|local file inclusion\
  |(outside|escap\\w+)( of)?( \\w+){0,3} (root|directory|folder)|sym(bolic )?link\\w* (attack|travers|escap|follow)\
  |link following|(resolved|canonical|normali[sz]ed) (file )?path|root prefix"
limit_is_failure: false
invariants:
  joined-path-contained:
    source: A name that a caller or an archive supplies
    sink: A file operation on that name joined to a root
    guard: A test that the resolved path lies in the root, or that the name is one plain segment
    statement: A path joined from a root and a supplied name stays in the root when a file operation uses it.
    applicability: consumer-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*(relative_to|commonpath|realpath|relative_path_from|GetRelativePath\
      |path\\.relative|secure_filename|safe_?join|\\bbasename\\(|GetFileName\\(\
      |(saniti[sz]e|validate|check|safe|secure|ensure)\\w*(path|file_?name)|(within|inside)_?(root|dir|base)\
      |is_?sub_?(path|dir))|^(added|replaced) (guard|bound): .*([\"']\\.\\.[/\\\\]*[\"']|pardir|\\.parents\\b\
      |is_?abs(olute)?\\b|IsPathRooted|starts?_?with\\??\\(.*(root|base|dest|dir|folder))"
  prefix-ends-at-separator:
    source: A resolved path
    sink: A string prefix test against the root
    guard: A separator at the end of the prefix, or a comparison by segments
    statement: >-
      A prefix test accepts the root and what lies below it, and no sibling whose name begins with the name of the
      root.
    applicability: consumer-analyzable
    delta: "^(added|replaced) (guard|bound): .*starts?_?with\\??\\(.*(sep(arator)?(char)?\\b|slash\
      |(\\+\\s*[\"']|\\})[/\\\\]+[\"'`])|^(removed|replaced) (guard|call): .*commonprefix\
      |^replaced guard: .*starts?_?with.* => .*(relative|commonpath)"
  normalised-before-decision:
    source: The path of a request
    sink: A decision to serve or refuse that path
    guard: Decoding and removal of dot segments before the decision
    statement: An access decision is made on the same normalised path that is then served.
    applicability: library-author-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*(normpath|clean_?path|(normali[sz]e|canonicali[sz]e)_?(path|ur[il])\
      |(path|posix)\\.normalize|expand_path|remove_?dot_?segments)"
  leading-separators-stripped:
    source: A name with several leading separators
    sink: A test for a parent segment in the normalised name
    guard: Removal of every leading separator
    statement: Every leading separator is removed before a normalised name is tested for a parent segment.
    applicability: library-author-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*(\\b(lstrip|TrimStart)\\(\\s*[\"'][/\\\\]\
      |(replace|sub)!?\\(.*(\\^|\\\\A)(\\\\?/|\\[[/\\\\]+\\])\\+)"
  link-target-contained:
    source: The target of a link in an archive
    sink: The creation of a symbolic or hard link
    guard: A test that the resolved target lies in the root
    statement: A link made from an archive entry points inside the extraction root.
    applicability: library-author-analyzable
    delta: "^(added|replaced) (guard|bound): .*(link_?(name|path|target)|\\bissym\\b|\\bislnk\\b|is_?sym(bolic)?_?link\
      |\\bislink\\b|symlink\\?)|^(added|replaced) (guard|bound|call): .*(check|validate|safe|ensure)\\w*(sym|hard\
      |_)link"
  extraction-filtered:
    source: The members of an archive
    sink: A call that extracts them to a folder
    guard: An extraction filter, or a check of each member
    statement: An archive is extracted only through a filter that keeps its members in the destination.
    applicability: consumer-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*((extract(all)?|unpack_archive)\\(.*(filter|members)\\s*=\
      |data_filter|tar_filter|safe_?extract|(check|validate|safe)\\w*members?)"
