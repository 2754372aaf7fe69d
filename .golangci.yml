version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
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
        library:
          files:
            - "**/identity/*.go"
            - "**/ephemeral/**"
            - "**/presence/*.go"
            - "**/p2p/*.go"
            - "**/simnet/*.go"
            - "${config-path}/client/*.go"
            - "**/internal/**"
            - "!**/internal/app/**"
            - "!$test"
          deny:
            - pkg: github.com/presencenode/presence-node/internal/app
              desc: the applications sit on top of the library
        gossip:
          files:
            - $all
            - "!$test"
            - "!**/internal/net/gossip/**"
            - "!${config-path}/bench/**" # a module of its own, which measures bare gossipsub
          deny:
            - pkg: github.com/libp2p/go-libp2p-pubsub
              desc: internal/net/gossip is the one place that adapts it
        # The core and its simulator only compute, so that a seed replays. These lists
        # keep out whole packages, forbidigo the impure parts of those that are let in,
        # and internal/proto/sequential_test.go goroutines and channels.
        pure:
          files: ["**/internal/proto/**", "**/internal/sim/**", "!**/internal/sim/sweep/**", "!$test"]
          list-mode: strict
          allow: # a prefix, or with $ one package
            - bytes$
            - cmp$
            - container/
            - crypto/aes$
            - crypto/cipher$
            - crypto/ed25519$
            - crypto/hkdf$
            - crypto/hmac$
            - crypto/sha256$
            - encoding/
            - errors$
            - fmt$
            - hash/crc32$
            - hash/fnv$
            - io$
            - iter$
            - maps$
            - math$
            - math/bits$
            - math/rand/v2$
            - regexp$
            - slices$
            - sort$
            - strconv$
            - strings$
            - time$
            - unicode
            - github.com/hashicorp/golang-lru/v2/simplelru$
            - google.golang.org/protobuf/encoding/protowire$
            - google.golang.org/protobuf/proto$
            - github.com/presencenode/presence-node/ephemeral$
            - github.com/presencenode/presence-node/identity$
            - github.com/presencenode/presence-node/internal/calls$
            - github.com/presencenode/presence-node/internal/overlay$
            - github.com/presencenode/presence-node/internal/presencepb$
            - github.com/presencenode/presence-node/internal/proto/
            - github.com/presencenode/presence-node/internal/wirepb$
            - github.com/presencenode/presence-node/internal/sim$
            - github.com/presencenode/presence-node/internal/sim/
            - sync/atomic$
        proto:
          files: ["**/internal/proto/**", "!$test"]
          deny:
            - pkg: sync
              desc: a machine runs on one thread
            - pkg: github.com/presencenode/presence-node/internal/sim
              desc: the core knows no driver
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer|Ticker|Timer|Local|LoadLocation)$
          msg: take the time as an argument, and return when to wake
        - pattern: ^rand\.(N|Int\w*|Uint\w*|\w*Float\d+|Perm|Shuffle)$
          msg: use a rand.Rand made from the seed
        - pattern: ^(ed25519\.GenerateKey|cipher\.NewGCMWithRandomNonce|identity\.Guest)$
          msg: it draws on the system's randomness; take keys and nonces from the driver
        - pattern: ^(print|println|fmt\.(Print|Scan)\w*|io\.Pipe|identity\.(Home|Profile)(\.\w+)?)$
          msg: leave input and output to the driver
        - pattern: ^ephemeral\.(NewMemory|NewMux|Memory|Mux|Port|Scope|Channel|Subscription|Inbox)(\.\w+)?$
          msg: the port runs goroutines; use only its plain values
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(proto|sim)/
      - linters: [forbidigo]
        path: _test\.go$|^internal/sim/sweep/
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
