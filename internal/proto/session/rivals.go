package session

import "github.com/presencenode/presence-node/identity"

// rivals holds the bids of the other clients in the roster. Its zero value is empty.
type rivals struct {
	byKey    map[string]map[identity.ClientID]Bid
	byClient map[identity.ClientID][]Bid
}

// replace sets all of a client's bids, and returns those that it had.
func (r *rivals) replace(client identity.ClientID, bids []Bid) (former []Bid) {
	former = r.byClient[client]
	delete(r.byClient, client)
	for _, bid := range former {
		delete(r.byKey[bid.Key], client)
		if len(r.byKey[bid.Key]) == 0 {
			delete(r.byKey, bid.Key)
		}
	}
	if len(bids) == 0 {
		return former
	}
	if r.byKey == nil {
		r.byKey = map[string]map[identity.ClientID]Bid{}
		r.byClient = map[identity.ClientID][]Bid{}
	}
	r.byClient[client] = bids
	for _, bid := range bids {
		if r.byKey[bid.Key] == nil {
			r.byKey[bid.Key] = map[identity.ClientID]Bid{}
		}
		bid.Client = client
		r.byKey[bid.Key][client] = bid
	}
	return former
}
