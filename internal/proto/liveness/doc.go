// Package liveness is the presence protocol of docs/protocol-presence.md as a
// pure state machine. It has no goroutine, clock or I/O, and its dice come from
// a seed, so the same calls give the same effects. A driver gives it what arrived
// and the time, calls [Machine.Advance], does what that returns, and calls again
// at [Machine.WakeAt].
//
// # The idea
//
// A beat is a signed broadcast that says "I am here, and this is my state". A
// plain client beats once a heartbeat. Everyone times the silence after a beat,
// and takes a silent client down a ladder: online, idle, stale, offline.
//
// That costs each client traffic in proportion to the room. So a client that has
// neighbors, to which it is linked directly, takes a few of them as partners.
// Partners send each other a pulse once a heartbeat: a few unsigned bytes that go
// no further. The client's beat then makes a promise: "these partners are my
// watchers, so take my silence for life". That can stand for hours, and
// an idle client's traffic no longer grows with the room.
//
// A watcher that misses the pulses broadcasts a doubt, which ends the promise. A
// live client answers with a beat before anyone shows it idle, and a dead one goes
// down the ladder on time. A doubt of everyone is a roll call. A promise counts
// only while it is vouched for: while a chain of watchers leads from its author to
// the receiver, so that a doubt would be raised and would arrive.
//
// Broadcasts can be missed. Each pulse has a digest of its sender's roster, and
// neighbors whose digests differ compare summaries and send each other the signed
// beats and byes, called records, that one of them lacks.
//
// A leaf is a neighbor that forwards nothing. It pulses and promises like any other, but
// watches nobody: it is no partner to count on, and every chain ends at it.
//
// # The parts
//
// The [Machine] only passes events to its parts and runs their timers in order.
// Each part is in the file of its name, and uses only parts above it here.
//
//	env         the time, the dice and the settings
//	own         this client's state and its latest records
//	outbox      what is to be sent
//	departures  who has stopped watching others
//	roster      the other clients, each on its rung of the ladder
//	neighbors   the direct links
//	budgets     what a neighbor may make this client do
//	beats       when this client beats, and what it promises
//	offers      news for every neighbor
//	asks        states that were missed
//	greeting    learning the room on the first link, or on waking
//	items       what this client says that it holds of each client
//	requests    records that were asked of a neighbor
//	mainstays   the links that promises rest on
//	partners    whom this client pulses and watches
//	debut       holding back the first beat until it can name partners
//	polls       asking a neighbor that does not pulse for a sign of life
//	doubts      ending promises, and roll calls
//	cutoff      noticing that no neighbor is heard
//	anchors     where chains start that reach no partner
//	vouching    whose promises count
//	seats       whose seats have ended, in an owned room
//	intake      applying a beat or a bye
//	transfer    sending and checking records
//	exchange    comparing rosters with a neighbor
//	sleep       noticing that this client has not been running
//
// Every time that follows from the heartbeat is named in times.go, and what changes
// when this client is itself a leaf is in asleaf.go.
package liveness
