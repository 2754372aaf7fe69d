package p2p

import (
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/ephemeral/ephemeraltest"
	"github.com/presencenode/presence-node/identity"
)

func TestNodeConforms(t *testing.T) {
	ephemeraltest.Run(t, ephemeraltest.Config{NewNetwork: func(t *testing.T) func(*identity.Identity) ephemeral.Port {
		w := newWorld(t)
		var nodes []*Node
		return func(id *identity.Identity) ephemeral.Port {
			nodes = append(nodes, w.start(Config{Identity: id}, nodes...))
			return nodes[len(nodes)-1]
		}
	}})
}
