package liveness

import (
	"slices"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// A client asks for missing states up to ownAskBurst times together, and then
// once a heartbeat, however many beats without a state it is sent.
const ownAskBurst = 16

// asks gets the states that this client has missed, and hears others' asks.
type asks struct {
	env       *env
	out       *outbox
	roster    *roster
	neighbors *neighbors
	beats     *beats
	offers    *offers

	missing   map[key]bool // clients whose state is to be asked for
	sendAt    time.Duration
	allowance timing.Allowance
}

// need sets about getting a client's state: from neighbors, or else from itself.
func (a *asks) need(client key) {
	t := a.env.timings
	wait := a.env.backOff(a.beats.spread(), a.roster.size())
	if a.neighbors.any((*neighbor).speaks) {
		a.offers.add(client)
		wait += t.repairTime()
	}
	allowedAt := a.allowance.ReadyAt(t.Heartbeat, ownAskBurst*t.Heartbeat)
	a.missing[client] = true
	a.sendAt = min(a.sendAt, max(a.env.now+wait, allowedAt))
}

// cancel takes back need.
func (a *asks) cancel(client key) { delete(a.missing, client) }

// heard takes another's ask, which saves this client from asking the same.
func (a *asks) heard(clients []key, asker key, via *neighbor) {
	everyone := len(clients) == 0
	if everyone {
		clear(a.missing)
	}
	for _, client := range clients {
		a.cancel(client)
	}
	if everyone || slices.Contains(clients, a.env.self) {
		a.beats.answerAsk(asker, via)
	}
}

func (a *asks) advance() {
	if a.env.due(&a.sendAt) && len(a.missing) > 0 {
		a.allowance.Owe(a.env.now, a.env.timings.Heartbeat)
		a.send(namesOf(a.missing))
	}
}

// send asks the clients named, or with none everyone.
func (a *asks) send(clients []key) {
	if a.env.leaf && a.neighbors.any((*neighbor).speaks) {
		return // the exchange will bring it
	}
	a.out.flood(&pb.Frame{Kind: &pb.Frame_Ask{Ask: &pb.Ask{Clients: clients}}})
	clear(a.missing)
}
