version: "2"

run:
  timeout: 15m
  relative-path-mode: cfg
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
  uniq-by-line: false

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [millrace]

linters:
  default: none
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - govet
    - ineffassign
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      exclude-functions:
        # Text for a terminal, and closes that cannot lose data.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (net.Conn).Close
        - (net.Listener).Close
        - (io.ReadCloser).Close
    govet:
      enable: [nilness, unusedwrite, sortslice]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming

    # The simulator replays a run from its seed only if the code inside the broker
    # takes time and randomness from netio.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: take time from the loop
        - pattern: ^rand\.(Int|Uint|Float|Norm|Exp|N$|Perm|Shuffle|Read|Seed|Text)
          pkg: ^(math/rand(/v2)?|crypto/rand)$
          msg: take randomness from the loop
        - pattern: ^sync\.Pool$
          msg: its reuse cannot be replayed; use the loop's buffers

    # The layout: a package imports only what stands below it. Tests may import
    # upward, which the compiler allows only from an external _test package.
    depguard:
      rules:
        netio:
          list-mode: lax
          files: ["${base-path}/netio/**", "!$test"]
          allow: [millrace/netio]
          deny: [{ pkg: millrace/, desc: it stands above netio }]
        engine:
          list-mode: lax
          files: ["${base-path}/engine/**", "!$test"]
          allow: [millrace/netio, millrace/engine]
          deny: [{ pkg: millrace/, desc: it stands above engine }]
        replication:
          list-mode: lax
          files: ["${base-path}/replication/**", "!$test"]
          allow: [millrace/netio, millrace/engine, millrace/replication]
          deny: [{ pkg: millrace/, desc: it stands above replication }]
        coordinator:
          list-mode: lax
          files: ["${base-path}/coordinator/**", "!$test"]
          allow: [millrace/netio, millrace/engine, millrace/replication, millrace/coordinator]
          deny: [{ pkg: millrace/, desc: it stands above coordinator }]
        broker:
          list-mode: lax
          files: ["${base-path}/broker/**", "!$test"]
          allow: [millrace/netio, millrace/engine, millrace/replication, millrace/coordinator, millrace/broker]
          deny: [{ pkg: millrace/, desc: it stands above broker }]
        bench:
          list-mode: lax
          files: ["${base-path}/bench/**", "!${base-path}/bench/cmd/counter/**", "!$test"]
          allow: [millrace/netio, millrace/engine, millrace/replication, millrace/coordinator, millrace/broker, millrace/bench]
          deny: [{ pkg: millrace/, desc: it stands above bench }]
        counter:
          list-mode: lax
          files: ["${base-path}/bench/cmd/counter/**"]
          allow: [millrace/streams]
          deny: [{ pkg: millrace/, desc: its memory is measured and must be an application's }]
        tools:
          list-mode: lax
          files: ["${base-path}/tools/**", "!$test"]
          allow: [millrace/netio, millrace/engine, millrace/replication, millrace/coordinator, millrace/broker, millrace/bench, millrace/tools]
          deny: [{ pkg: millrace/, desc: it stands above tools }]
        cmd:
          list-mode: lax
          files: ["${base-path}/cmd/**", "!$test"]
          allow: [millrace/tools/cli]
          deny: [{ pkg: millrace/, desc: main only hands over to tools/cli }]
        streams:
          list-mode: lax
          files: ["${base-path}/streams/**", "!$test"]
          allow: [millrace/streams]
          deny: [{ pkg: millrace/, desc: streams is a plain Kafka client }]
        simulator:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/tools/sim/**", "!${base-path}/netio/simio/**"]
          deny:
            - { pkg: millrace/tools/sim, desc: the simulator is never linked into the binary }
            - { pkg: millrace/netio/simio, desc: the simulator is never linked into the binary }
        backends:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/tools/cli/**", "!${base-path}/bench/**", "!${base-path}/netio/**"]
          deny:
            - { pkg: millrace/netio/uring, desc: only tools/cli and bench pick a backend }
            - { pkg: millrace/netio/portable, desc: only tools/cli and bench pick a backend }

  exclusions:
    generated: strict
    rules:
      - linters: [forbidigo]
        path-except: ^(broker|coordinator|replication|engine)/
      - linters: [forbidigo]
        path: _test\.go$
