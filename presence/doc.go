// Package presence says who is in a dataset, where they are looking and what
// they are doing.
//
// [Join] makes a client present in an open [ephemeral.Scope] and returns its
// [Room]. The client writes only its own [State], and reads everyone's as a
// [Roster] or as a stream of changes from [Room.Watch]. [Observe] reads without
// being present.
//
// Nobody reports their own [Liveness]: each receiver derives it from silence,
// on its own clock. A client that leaves is removed at once, and one that
// crashes goes idle, stale and offline. On a backend with direct neighbors, such
// as package p2p, a few of them watch each client, so that idle traffic is the
// same in a room of any size. On any other, every heartbeat is a broadcast.
//
// Errors wrap the sentinels of package ephemeral.
package presence
