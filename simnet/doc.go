// Package simnet runs many peers on a simulated network with faults, so that
// code written against an [ephemeral.Port] can be tested with no sockets and no
// waiting.
//
// Make a [Network], add each [Node] to it, and use the nodes as ports. Inside
// [testing/synctest] time is virtual, and a minute's partition takes
// milliseconds; outside it the same network runs on the real clock. With -race,
// pass -cpu 1 too: the race detector can crash on the timers of synctest.
//
// There are two engines behind one API. [Fast] runs the real link policy over
// connections that are modelled in memory, for hundreds of peers and thousands of
// runs. [FullStack] runs real p2p nodes, with QUIC and gossipsub, over simulated UDP.
package simnet
