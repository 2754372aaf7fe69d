package presence

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/session"
)

// A sessionCodec is the [session.Codec] of JSON documents.
type sessionCodec struct{ codec }

func (c sessionCodec) Encode(s State, extras session.Extras) []byte {
	if extras.Away {
		s.Availability = Away
	}
	document, _ := c.encode(s, extras.Rank, claimsOf(extras.Bids)) // Room.checkRoom has left room
	return document
}

func (c sessionCodec) Decode(document []byte) (Peer, error) { return c.decode(document) }

func (sessionCodec) Availability(s State) session.Availability {
	return session.Availability(s.Availability)
}

func (sessionCodec) Activities(s State) (keys []session.ActivityKey) {
	for _, a := range s.Activities {
		keys = append(keys, a.key())
	}
	return keys
}

func (sessionCodec) Without(s State, key session.ActivityKey) State {
	s.Activities = slices.DeleteFunc(slices.Clone(s.Activities), func(a Activity) bool { return a.key() == key })
	if len(s.Activities) == 0 {
		s.Activities = nil
	}
	return s
}

func (sessionCodec) Bids(p *Peer) (bids []session.Bid) {
	for _, a := range p.Activities {
		if a.Type == ActivityClaim {
			bids = append(bids, bidOf(p.Client, a))
		}
	}
	return bids
}

func (sessionCodec) Rank(p *Peer) uint64 { return p.Rank }

// bidOf reads an [ActivityClaim].
func bidOf(client identity.ClientID, a Activity) session.Bid {
	text, _ := a.Fields["number"].(json.Number)
	number, _ := strconv.ParseUint(string(text), 10, 64)
	return session.Bid{Client: client, Key: a.ID, Held: a.Fields["held"] == true, Number: min(number, session.MaxCounter)}
}

// claimsOf returns bids as they travel.
func claimsOf(bids []session.Bid) (claims []Activity) {
	for _, b := range bids {
		claims = append(claims, Activity{Type: ActivityClaim, ID: b.Key, Fields: map[string]any{"held": b.Held, "number": b.Number}})
	}
	return claims
}
