package ephemeral

import (
	"fmt"

	"github.com/presencenode/presence-node/identity"
)

// A Sender is a client and the agent that it speaks for.
type Sender struct {
	Agent  identity.AgentID  `json:"agentId"`
	Client identity.ClientID `json:"clientId"`
}

// A Recipient is one client, or every client of one agent. Set one field.
type Recipient struct {
	Agent  identity.AgentID  `json:"agentId,omitempty"`
	Client identity.ClientID `json:"clientId,omitempty"`
}

// String returns whichever id is set.
func (r Recipient) String() string { return string(r.Agent) + string(r.Client) }

// Matches reports whether s is the recipient, or one of its clients.
func (r Recipient) Matches(s Sender) bool {
	if r.Client != "" {
		return r.Client == s.Client
	}
	return r.Agent != "" && r.Agent == s.Agent
}

func (r Recipient) check() (Recipient, error) {
	var err error
	switch {
	case (r.Agent == "") == (r.Client == ""):
		return r, fmt.Errorf("%w recipient: give either an agent id or a client id", ErrInvalid)
	case r.Agent != "":
		r.Agent, err = identity.ParseAgentID(string(r.Agent))
	default:
		r.Client, err = identity.ParseClientID(string(r.Client))
	}
	if err != nil {
		return r, fmt.Errorf("%w recipient: %w", ErrInvalid, err)
	}
	return r, nil
}

// Outgoing is a payload and how to send it, for [Channel.Post] and [Channel.Request].
type Outgoing struct {
	// Payload is copied, so the caller may reuse it.
	Payload []byte
	// Key tells independent values apart on a coalescing channel: a payload
	// replaces only one with the same key. Other channels ignore it.
	Key string
	// To is the recipient. The zero value means everyone.
	To Recipient
	// Anonymous leaves the agent out of a broadcast, which lets an invisible
	// client ask for the roster. Only tags that start with "$" allow it.
	Anonymous bool
	// Progress, unless nil, is told how a direct message, a request or its reply is getting
	// on, if that is past [Limits.PayloadBytes]. It must not wait.
	Progress func(Progress)
}

// A Message is one payload from another client.
type Message struct {
	// From is what the backend proved, never a claim in the payload. Its Agent
	// is empty only in an anonymous message; see [Outgoing].
	From Sender
	// Member is the sender's seat in an owned room, and otherwise nil. It is shared
	// by all subscribers.
	Member *Member
	// Epoch and Seq, compared in that order, rise from one client's broadcasts
	// on a tag to its next, across reopening and restarts. Payloads that were
	// sent together share them.
	Epoch, Seq uint64
	// Direct is true if the message was addressed to this client or its agent.
	Direct bool
	// Key is the one that the sender gave, on a coalescing channel or to a retained value.
	Key string
	// Payload is shared by all subscribers: copy it before changing it.
	Payload []byte
	// Missed counts the messages that were lost since the one before, because
	// this subscription was read too slowly or the network did not keep up.
	Missed int
	// Retained is true if the sender retains this as its value of Key. Cleared is true if the
	// message has no payload, and says that this value has gone; see [Subscription.Recall].
	Retained, Cleared bool
}
