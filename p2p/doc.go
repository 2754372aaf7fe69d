// Package p2p is the ephemeral port on libp2p: no server, signed senders, and
// traffic that only the members of a dataset can read.
//
// A [Node] is one client. Each dataset that it opens is one gossipsub topic, in
// which it keeps links to a handful of neighbors that have proved the dataset's
// key. Broadcasts travel over those links; direct messages travel on streams of
// their own, to any member. Members are found on the LAN, through a [Ticket],
// through addresses and relays in the [Config], and from each other.
package p2p
