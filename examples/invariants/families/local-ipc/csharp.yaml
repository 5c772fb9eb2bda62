family: local-ipc
language: CSharp
negatives:
  - |
    class Subject
    {
        void Share(DirectorySecurity security)
        {
            var everyone = new SecurityIdentifier(WellKnownSidType.WorldSid, null);
            security.AddAccessRule(new FileSystemAccessRule(everyone, FileSystemRights.Read, AccessControlType.Allow));
        }
    }
  - |
    class Subject
    {
        void Connect(string name)
        {
            using var pipe = new NamedPipeClientStream(name);
            pipe.Connect();
        }
    }
rules:
  csharp-pipe-open-to-all:
    invariant: endpoint-not-open-to-all
    rule:
      kind: object_creation_expression
      all:
        - {has: {field: type, regex: 'PipeAccessRule$'}}
        - {has: {field: arguments, regex: '\.Allow\b'}}
      has:
        field: arguments
        has:
          nthChild: 1
          any:
            - regex: &everyone "WorldSid|AuthenticatedUserSid|BuiltinUsersSid|AnonymousSid\
                |\"(Everyone|Users|Authenticated Users|S-1-1-0)\""
            - has:
                kind: identifier
                pattern: '$WHO'
                inside:
                  stopBy: {matches: function}
                  matches: function
                  has:
                    stopBy: end
                    any:
                      - kind: variable_declarator
                        all:
                          - {has: {field: name, pattern: '$WHO'}}
                          - has:
                              not: {nthChild: 1}
                              regex: *everyone
                      - kind: assignment_expression
                        all:
                          - {has: {field: left, pattern: '$WHO'}}
                          - has:
                              field: right
                              regex: *everyone
    utils:
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
    vulnerable: |
      using System.IO.Pipes;
      using System.Security.AccessControl;
      using System.Security.Principal;

      class Subject
      {
          PipeSecurity Access()
          {
              var who = new SecurityIdentifier(WellKnownSidType.WorldSid, null);
              var security = new PipeSecurity();
              security.AddAccessRule(new PipeAccessRule(who, PipeAccessRights.ReadWrite, AccessControlType.Allow));
              return security;
          }
      }
    repaired: |
      using System.IO.Pipes;
      using System.Security.AccessControl;
      using System.Security.Principal;

      class Subject
      {
          PipeSecurity Access()
          {
              var who = WindowsIdentity.GetCurrent().User;
              var security = new PipeSecurity();
              security.AddAccessRule(new PipeAccessRule(who, PipeAccessRights.ReadWrite, AccessControlType.Allow));
              return security;
          }
      }
    negatives:
      - "class Subject\n\
        {\n\
        \    PipeAccessRule Refuse() => new PipeAccessRule(\"Everyone\", \
        PipeAccessRights.FullControl, AccessControlType.Deny);\n\
        }\n"
  csharp-peer-not-identified:
    invariant: peer-identity-checked
    rule:
      all:
        - kind: object_creation_expression
          has: {field: type, regex: 'NamedPipeServerStream$'}
        - inside:
            stopBy: {matches: function}
            all:
              - {matches: function}
              - not:
                  has:
                    stopBy: end
                    kind: identifier
                    regex: "(?i)CurrentUserOnly|security|GetImpersonationUserName|RunAsClient|ClientProcessId\
                      |authenticat|authori[sz]|(check|verify|validate)(peer|client|caller|user)"
    utils:
      function:
        any:
          - {kind: method_declaration}
          - {kind: constructor_declaration}
          - {kind: local_function_statement}
          - {kind: accessor_declaration}
    vulnerable: |
      using System.IO.Pipes;

      class Subject
      {
          void Answer(string name)
          {
              using var pipe = new NamedPipeServerStream(name, PipeDirection.InOut, 1,
                  PipeTransmissionMode.Byte, PipeOptions.None);
              pipe.WaitForConnection();
              pipe.WriteByte(1);
          }
      }
    repaired: |
      using System.IO.Pipes;

      class Subject
      {
          void Answer(string name)
          {
              using var pipe = new NamedPipeServerStream(name, PipeDirection.InOut, 1,
                  PipeTransmissionMode.Byte, PipeOptions.CurrentUserOnly);
              pipe.WaitForConnection();
              pipe.WriteByte(1);
          }
      }
    negatives:
      - |
        class Subject
        {
            void Answer(string name, string owner)
            {
                using var pipe = new NamedPipeServerStream(name);
                pipe.WaitForConnection();
                if (pipe.GetImpersonationUserName() != owner) return;
                pipe.WriteByte(1);
            }
        }
