// Package ephemeral is the port through which short-lived traffic, such as
// presence, cursors and call signalling, reaches the other members of a
// dataset. Nothing that passes through it is stored.
//
// A [Port] opens a [Dataset] as a [Scope]. A scope has one [Channel] per tag,
// which publishes opaque payloads to everyone or sends them to one agent or
// client, and delivers the others' payloads with a proven [Sender]. Tags and
// datasets never cross, and a sender never hears itself.
//
// Backends differ, so each declares its [Capabilities], and a consumer checks
// them at start with [Plan]. Package p2p is the backend for real networks, and
// [Memory] the one for tests. To write another, hand a [Transport] to [NewMux],
// which adds queues, coalescing and limits, and run package ephemeraltest on it.
package ephemeral
