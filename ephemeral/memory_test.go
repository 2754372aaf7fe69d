package ephemeral_test

import (
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/ephemeral/ephemeraltest"
	"github.com/presencenode/presence-node/identity"
)

func TestMemoryConforms(t *testing.T) {
	for _, level := range []ephemeral.Unicast{ephemeral.UnicastNative, ephemeral.UnicastEmulated, ephemeral.UnicastNone} {
		t.Run(string(level), func(t *testing.T) {
			ephemeraltest.Run(t, ephemeraltest.Config{NewNetwork: func(*testing.T) func(*identity.Identity) ephemeral.Port {
				network := ephemeral.NewMemory(ephemeral.MemoryConfig{Unicast: level})
				return func(id *identity.Identity) ephemeral.Port { return must(network.NewPort(id)) }
			}})
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
