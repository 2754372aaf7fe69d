package liveness

import "github.com/presencenode/presence-node/identity"

// KeyOf returns the short name of a client, as frames and notes have it.
func KeyOf(client identity.ClientID) uint64 { return keyOf(client) }
