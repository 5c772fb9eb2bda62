family: local-ipc
title: Local IPC privilege boundaries
cwes: [CWE-269, CWE-276, CWE-284, CWE-306, CWE-668, CWE-732, CWE-923]
message: "(unix|domain|local|control|abstract|ipc)[ -]socket|named[ -]?pipe|\\bIPC\\b|peer ?cred\
  |socket (file )?(permission|mode)|world.?(writ|read|access)\\w* (socket|pipe)|local privilege escalation"
limit_is_failure: false
invariants:
  endpoint-not-open-to-all:
    source: Any user of the machine
    sink: A local socket or pipe that a service listens on
    guard: A mode or access list that names the owner or a group
    statement: A local socket or pipe accepts connections only from the users it is meant for.
    applicability: consumer-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*(chmod\\w*\\(.*\\b0o?[67][0-7]0\\b|umask\\(0o?[01]?[0-7]7\\)\
      |PipeAccessRule|PipeSecurity|CurrentUserOnly|SetUnixFileMode)|^removed call: .*(chmod\\w*\\(.*\\b0o?(666|777)\\b\
      |umask\\(0+\\)|writableAll|WorldSid)"
  peer-identity-checked:
    source: A process that connects to a local endpoint
    sink: The handling of its request
    guard: A comparison of the identity of the peer with the one allowed
    statement: A local service learns who the peer is before it acts for the peer.
    applicability: consumer-analyzable
    delta: "^(added|replaced) (guard|bound|call): .*(PEERCRED|getpeereid|peer_?(uid|cred|identity)\
      |GetImpersonationUserName|RunAsClient|GetNamedPipeClientProcessId|CurrentUserOnly\
      |(verify|check|authori[sz]e|authenticate)_?peer\\b)"
