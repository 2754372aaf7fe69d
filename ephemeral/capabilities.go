package ephemeral

import (
	"fmt"
	"strings"
)

// Unicast is how a backend reaches one recipient.
type Unicast string

// The levels of unicast, weakest first.
const (
	// UnicastNone means that the backend can only broadcast.
	UnicastNone Unicast = "none"
	// UnicastEmulated means that everyone receives the payload, and all but
	// the recipient are trusted to discard it.
	UnicastEmulated Unicast = "emulated"
	// UnicastNative means that only the recipient receives the payload.
	UnicastNative Unicast = "native"
)

func (u Unicast) rank() int {
	switch u {
	case UnicastNative:
		return 2
	case UnicastEmulated:
		return 1
	default:
		return 0
	}
}

// Reliability is what a successful broadcast means.
type Reliability string

// The levels of reliability, weakest first.
const (
	// BestEffort means that the payload was handed to the network.
	BestEffort Reliability = "best-effort"
	// SendAcked means that the next hop has confirmed it.
	SendAcked Reliability = "send-acked"
	// AtLeastOnce means that every member gets it, perhaps twice.
	AtLeastOnce Reliability = "at-least-once"
)

// Capabilities is what a backend declares that it can do.
type Capabilities struct {
	// Fanout is true if a payload can be published to all members.
	Fanout      bool        `json:"fanout"`
	Unicast     Unicast     `json:"unicast"`
	Reliability Reliability `json:"reliability"`
	// HeartbeatRequired is true if the backend does not report departures, so
	// that they must be inferred from silence.
	HeartbeatRequired bool `json:"heartbeatRequired"`
	// AuthenticatedSender is true if a message's sender cannot be forged.
	AuthenticatedSender bool `json:"authenticatedSender"`
	// Encrypted is true if only members of a dataset can read its traffic.
	Encrypted bool `json:"encrypted"`
}

// Requirements is what a consumer needs of a backend. The zero value needs
// nothing.
type Requirements struct {
	// Fanout asks for broadcast.
	Fanout bool
	// Unicast is the weakest level that will do.
	Unicast Unicast
	// AuthenticatedSender asks for senders that cannot be forged.
	AuthenticatedSender bool
	// Confidential asks that only its recipient can read a direct message,
	// which takes native unicast and encryption.
	Confidential bool
}

// A Gap is one requirement that a backend does not meet.
type Gap struct {
	// Requirement is "fanout", "unicast", "authenticatedSender" or "confidential".
	Requirement string
	// Detail says, for people, what is needed and what the backend has.
	Detail string
}

// Gaps is the result of [Plan].
type Gaps []Gap

// Err returns nil if there is no gap, and otherwise an [ErrUnsupported] that
// names them all.
func (g Gaps) Err() error {
	if len(g) == 0 {
		return nil
	}
	parts := make([]string, len(g))
	for i, gap := range g {
		parts[i] = gap.Requirement + ": " + gap.Detail
	}
	return fmt.Errorf("%w: %s", ErrUnsupported, strings.Join(parts, "; "))
}

// Plan lists what a consumer needs and a backend lacks, so that the consumer
// can fail at start and by name rather than misbehave later.
func Plan(need Requirements, have Capabilities) Gaps {
	var gaps Gaps
	if need.Fanout && !have.Fanout {
		gaps = append(gaps, Gap{"fanout", "the backend cannot broadcast"})
	}
	if need.Unicast.rank() == 0 && need.Unicast != "" && need.Unicast != UnicastNone {
		gaps = append(gaps, Gap{"unicast", fmt.Sprintf("needs %q, which is not native, emulated or none", need.Unicast)})
	}
	if have.Unicast.rank() < need.Unicast.rank() {
		gaps = append(gaps, Gap{"unicast", fmt.Sprintf("needs %s, the backend has %s", need.Unicast, have.Unicast)})
	}
	if need.AuthenticatedSender && !have.AuthenticatedSender {
		gaps = append(gaps, Gap{"authenticatedSender", "the backend does not prove who sent a message"})
	}
	if need.Confidential && (have.Unicast != UnicastNative || !have.Encrypted) {
		gaps = append(gaps, Gap{"confidential", fmt.Sprintf(
			"needs native unicast and encryption, the backend has unicast %s and encrypted %t", have.Unicast, have.Encrypted)})
	}
	return gaps
}
