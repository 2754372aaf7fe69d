package ephemeraltest_test

import (
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/ephemeral/ephemeraltest"
	"github.com/presencenode/presence-node/identity"
)

// t stands for the parameter of the backend's own test function.
var t *testing.T

func Example() {
	ephemeraltest.Run(t, ephemeraltest.Config{
		NewNetwork: func(t *testing.T) func(*identity.Identity) ephemeral.Port {
			network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
			return func(id *identity.Identity) ephemeral.Port {
				port, err := network.NewPort(id)
				if err != nil {
					t.Fatal(err)
				}
				return port
			}
		},
	})
}
