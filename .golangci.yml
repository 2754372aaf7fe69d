version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        identity:
          files: ["**/identity/*.go", "!$test"]
          deny:
            - pkg: github.com/presencenode/presence-node/ephemeral
              desc: identity is the bottom layer
            - pkg: github.com/presencenode/presence-node/presence
              desc: identity is the bottom layer
            - pkg: github.com/presencenode/presence-node/p2p
              desc: identity is the bottom layer
        ephemeral:
          files: ["**/ephemeral/**", "!$test"]
          deny:
            - pkg: github.com/presencenode/presence-node/presence
              desc: the port knows no consumer
            - pkg: github.com/presencenode/presence-node/p2p
              desc: the port knows no backend but its own
            - pkg: github.com/libp2p
              desc: the port knows no backend but its own
        presence:
          files: ["**/presence/*.go", "!$test"]
          deny:
            - pkg: github.com/presencenode/presence-node/p2p
              desc: presence runs on any port
            - pkg: github.com/libp2p
              desc: presence runs on any port
        p2p:
          files: ["**/p2p/*.go", "!$test"]
          deny:
            - pkg: github.com/presencenode/presence-node/presence
              desc: the backend knows no consumer
        simnet:
          files: ["**/identity/*.go", "**/ephemeral/**", "**/presence/*.go", "**/p2p/*.go", "!$test"]
          deny:
            - pkg: github.com/presencenode/presence-node/simnet
              desc: the simulator sits on top
  exclusions:
    generated: strict
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
