version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Imports point one way: base, wire, client, stackit, fake, and then conformance and examples.
    depguard:
      rules:
        base:
          list-mode: lax
          files:
            - "${config-path}/internal/base/**"
            - "!$test"
          allow:
            - github.com/stackit-machinery/machinery/internal/base/
          deny:
            - { pkg: github.com/stackit-machinery/machinery/, desc: base imports no other group }
        wire:
          list-mode: lax
          files:
            - "${config-path}/internal/wire/**"
            - "!$test"
          allow:
            - github.com/stackit-machinery/machinery/internal/base/
            - github.com/stackit-machinery/machinery/internal/wire/
          deny:
            - { pkg: github.com/stackit-machinery/machinery/, desc: wire imports only base }
        transport:
          files:
            - "${config-path}/internal/wire/transport/**"
            - "!$test"
          deny:
            - { pkg: github.com/stackit-machinery/machinery/internal/wire/iaas, desc: the transport is below the APIs }
            - { pkg: github.com/stackit-machinery/machinery/internal/wire/nlb, desc: the transport is below the APIs }
        client:
          list-mode: lax
          files:
            - "${config-path}/internal/client/**"
            - "${config-path}/stackit/*.go"
            - "!$test"
          allow:
            - github.com/stackit-machinery/machinery/internal/base/
            - github.com/stackit-machinery/machinery/internal/client/
            - github.com/stackit-machinery/machinery/internal/wire/
          deny:
            - { pkg: github.com/stackit-machinery/machinery/, desc: the client imports only its own group and those below }
        pools:
          files:
            - "${config-path}/internal/client/pools/**"
            - "${config-path}/internal/wire/nlb/**"
            - "!$test"
          deny:
            - { pkg: github.com/stackit-machinery/machinery/internal/wire/iaas, desc: editing a pool needs only the load balancer API }
        adapters:
          list-mode: lax
          files:
            - "${config-path}/stackit/metrics/**"
            - "${config-path}/stackit/mock/**"
            - "!$test"
          allow:
            - github.com/stackit-machinery/machinery/stackit$
          deny:
            - { pkg: github.com/stackit-machinery/machinery/, desc: an adapter imports only stackit }
        sim:
          files:
            - "${config-path}/internal/fake/sim/**"
            - "!$test"
          deny:
            - { pkg: github.com/stackit-machinery/machinery/, desc: the fake must not share a mistake with the client }
            - { pkg: github.com/stackitcloud, desc: the fake must not share a mistake with the client }
        profile:
          list-mode: lax
          files:
            - "${config-path}/internal/fake/profile/**"
            - "!$test"
          allow:
            - github.com/stackit-machinery/machinery/internal/base/
          deny:
            - { pkg: github.com/stackit-machinery/machinery/, desc: a profile is plain data }
        fake:
          files:
            - "${config-path}/fake/**"
            - "${config-path}/internal/fake/**"
            - "!$test"
          deny:
            - { pkg: github.com/stackit-machinery/machinery/conformance, desc: the fake imports nothing above it }
            - { pkg: github.com/stackit-machinery/machinery/examples, desc: the fake imports nothing above it }
            - { pkg: github.com/stackit-machinery/machinery/fake/faketest, desc: the fake imports nothing above it }
            - { pkg: github.com/stackit-machinery/machinery/internal/test, desc: the fake imports nothing above it }
            - { pkg: github.com/stackit-machinery/machinery/stackit/, desc: the fake imports nothing above it }
        conformance:
          files:
            - "${config-path}/conformance/**"
            - "!$test"
          deny:
            - { pkg: github.com/stackit-machinery/machinery/examples, desc: the suite knows no provider }
            - { pkg: k8s.io, desc: the suite knows no provider }
            - { pkg: sigs.k8s.io, desc: the suite knows no provider }
        light:
          files:
            - "${config-path}/internal/base/**"
            - "${config-path}/internal/wire/**"
            - "${config-path}/internal/client/**"
            - "${config-path}/internal/fake/**"
            - "${config-path}/stackit/*.go"
            - "${config-path}/fake/**"
            - "!$test"
          deny:
            - { pkg: github.com/prometheus, desc: every user would compile it }
            - { pkg: github.com/stretchr, desc: every user would compile it }
            - { pkg: go.uber.org/mock, desc: every user would compile it }
            - { pkg: k8s.io, desc: every user would compile it }
            - { pkg: sigs.k8s.io, desc: every user would compile it }
        testing:
          files:
            - "${config-path}/internal/base/**"
            - "${config-path}/internal/wire/**"
            - "${config-path}/internal/client/**"
            - "${config-path}/internal/fake/**"
            - "${config-path}/stackit/*.go"
            - "${config-path}/fake/**"
            - "!${config-path}/fake/faketest/**"
            - "!$test"
          deny:
            - { pkg: testing, desc: programs import this package too }
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: \bErrForbidden$
          msg: only engine.IfAllowed draws a conclusion from a 403
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # A test may check several sentinels of one error and report them all.
      disable: [require-error]
  exclusions:
    rules:
      # Its package comment describes its many methods and types that are alike.
      - linters: [revive]
        path: ^internal/wire/iaas/
        text: should have comment
      # The rule on ErrForbidden is for the client's own code.
      - linters: [forbidigo]
        path-except: ^(stackit|internal/client)/
      - linters: [forbidigo]
        path: _test\.go$
      # These files conclude from it, declare it, classify it and log it.
      - linters: [forbidigo]
        path: ^(internal/client/engine/role|stackit/(errors|client_observer|client_log))\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/stackit-machinery/machinery]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
