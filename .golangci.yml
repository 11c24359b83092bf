version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
  settings:
    depguard:
      # The layers: cmd, then dock, then four packages that know neither those above nor each other.
      rules:
        sandbox:
          files: ["${base-path}/sandbox/**"]
          deny:
            - pkg: sleevedock/dock
            - pkg: sleevedock/console
            - pkg: sleevedock/mcpclient
            - pkg: sleevedock/sealing
            - pkg: sleevedock/observe
        mcpclient:
          files: ["${base-path}/mcpclient/**"]
          deny:
            - pkg: sleevedock/dock
            - pkg: sleevedock/console
            - pkg: sleevedock/sandbox
            - pkg: sleevedock/sealing
            - pkg: sleevedock/observe
        sealing:
          files: ["${base-path}/sealing/**"]
          deny:
            - pkg: sleevedock/dock
            - pkg: sleevedock/console
            - pkg: sleevedock/sandbox
            - pkg: sleevedock/mcpclient
            - pkg: sleevedock/observe
        observe:
          files: ["${base-path}/observe/**"]
          deny:
            - pkg: sleevedock/dock
            - pkg: sleevedock/console
            - pkg: sleevedock/sandbox
            - pkg: sleevedock/mcpclient
            - pkg: sleevedock/sealing
        console:
          files: ["${base-path}/console/**"]
          list-mode: lax
          allow:
            - sleevedock/dock/spec
            - sleevedock/dock/link
          deny:
            - pkg: sleevedock/dock
        product:
          files: ["!$test", "!${base-path}/internal/testkit/**", "!${base-path}/integration/**"]
          deny:
            - pkg: sleevedock/internal/testkit
              desc: mocks belong to tests

formatters:
  enable:
    - gofmt
