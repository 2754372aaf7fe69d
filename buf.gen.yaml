version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: internal
    opt: paths=source_relative
  # Presence's many small messages, and the layers of a direct one, are
  # read and written without reflection.
  - local: [go, run, github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0]
    out: internal
    opt: [paths=source_relative, features=marshal+unmarshal+size]
    types:
      - presencenode.presence.v1.Frame
      - presencenode.presence.v1.Note
      - presencenode.wire.v1.Envelope
      - presencenode.wire.v1.Body
      - presencenode.wire.v1.Direct
      - presencenode.wire.v1.Ack
      - presencenode.wire.v1.Call
  # For the browser peer. Run `npm ci` first.
  - local: node_modules/.bin/protoc-gen-es
    out: browser/src/generated
    opt: [target=js+dts, import_extension=js]
