package explore

import (
	"encoding/binary"
	"fmt"

	"github.com/presencenode/presence-node/internal/proto/session"
)

// A state is what a user has written.
type state struct {
	// version rises with each move, and each time the client comes or goes.
	version        uint64
	hidden, typing bool
}

// A document is what the others are told.
type document struct {
	version      uint64
	typing, away bool
	bids         []session.Bid
}

var typing = session.ActivityKey{Type: "typing"}

// A codec stands in for the JSON of package presence, which would take most of the time.
type codec struct{}

const (
	typingBit = 1 << iota
	awayBit
	flagBits = iota
)

func bit(set bool, value uint64) uint64 {
	if set {
		return value
	}
	return 0
}

func (codec) Encode(s state, extras session.Extras) []byte {
	raw := binary.AppendUvarint(nil, s.version<<flagBits|bit(s.typing, typingBit)|bit(extras.Away, awayBit))
	for _, bid := range extras.Bids {
		raw = binary.AppendUvarint(raw, bid.Number<<1|bit(bid.Held, 1))
		raw = append(binary.AppendUvarint(raw, uint64(len(bid.Key))), bid.Key...)
	}
	return raw
}

// Decode is only ever given what Encode has made.
func (codec) Decode(raw []byte) (document, error) {
	next := func() uint64 {
		value, size := binary.Uvarint(raw)
		raw = raw[size:]
		return value
	}
	head := next()
	d := document{version: head >> flagBits, typing: head&typingBit != 0, away: head&awayBit != 0}
	for len(raw) > 0 {
		number, size := next(), next()
		d.bids = append(d.bids, session.Bid{Key: string(raw[:size]), Held: number&1 != 0, Number: number >> 1})
		raw = raw[size:]
	}
	return d, nil
}

func (codec) Availability(s state) session.Availability {
	if s.hidden {
		return session.Invisible
	}
	return session.Available
}

func (codec) Activities(s state) []session.ActivityKey {
	if s.typing {
		return []session.ActivityKey{typing}
	}
	return nil
}

func (codec) Without(s state, _ session.ActivityKey) state {
	s.typing = false
	return s
}

func (codec) Bids(d *document) []session.Bid { return d.bids }
func (codec) Rank(*document) uint64          { return 0 }

func (d *document) String() string {
	text := fmt.Sprint("v", d.version)
	if d.typing {
		text += " typing"
	}
	if d.away {
		text += " away"
	}
	for _, bid := range d.bids {
		verb := "wants"
		if bid.Held {
			verb = "holds"
		}
		text += fmt.Sprintf(" %s %s #%d", verb, bid.Key, bid.Number)
	}
	return text
}
