package simnet_test

import (
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/ephemeral/ephemeraltest"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/simnet"
)

// Package p2p passes the same suite, so a test of an application finds the same
// port on either engine.
func TestFastEngineConforms(t *testing.T) {
	ephemeraltest.Run(t, ephemeraltest.Config{NewNetwork: func(t *testing.T) func(*identity.Identity) ephemeral.Port {
		network := must(simnet.New(simnet.Config{Topology: simnet.Full}))
		t.Cleanup(network.Close)
		return func(id *identity.Identity) ephemeral.Port { return must(network.Add(simnet.NodeConfig{Identity: id})) }
	}})
}
