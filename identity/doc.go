// Package identity says who is speaking.
//
// An agent is a person: an Ed25519 key, shown as a did:key. A client is one
// running node, with a device key of its own. The agent key signs a grant over
// both keys, and a receiver attributes a message to the agent when the device
// that the grant names has signed it. An [Identity] holds all three.
//
// A [Guest] lives in memory and writes nothing. To be the same agent from one
// run to the next, open a [Profile] in a [Home]; to be that agent on another
// device as well, export it and import it there.
package identity
