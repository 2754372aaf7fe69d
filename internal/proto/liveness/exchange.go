package liveness

import (
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// exchange is how neighbors repair each other's rosters. One says which records
// it holds; the other sends those that it has newer, and says what it holds of
// the rest, which gets it those. Whoever learns something this way offers it to
// its own neighbors, so that news crosses a room in a few round trips.
type exchange struct {
	env       *env
	own       *own
	out       *outbox
	roster    *roster
	neighbors *neighbors
	budgets   *budgets
	beats     *beats
	offers    *offers
	greeting  *greeting
	items     *items
	requests  *requests
	debut     *debut
	doubts    *doubts
	anchors   *anchors
	transfer  *transfer

	comparedAt   time.Duration
	comparedWith *neighbor
	sendDebutAt  time.Duration
}

// toldDigest compares rosters with a neighbor whose digest differs, at most once
// a heartbeat. One that differs only in leaving itself out has turned invisible, and
// will not send its bye again, so the turn is kept for another neighbor.
func (x *exchange) toldDigest(n *neighbor, digest uint64) {
	ours := x.roster.digest()
	if e := x.roster.entries[n.key]; digest == ours || e != nil && digest == ours^e.share.digest {
		return
	}
	gap := x.env.timings.compareGap()
	if n == x.comparedWith {
		gap = x.env.timings.sameNeighborCompareGap()
	}
	if x.env.since(x.comparedAt) >= gap {
		x.comparedAt = x.env.now
		x.comparedWith = n
		x.sendSummary(n)
	}
}

// sendSummary tells n of the whole roster.
func (x *exchange) sendSummary(n *neighbor) {
	x.out.tell(n, &pb.Note{Summary: &pb.Summary{Kind: pb.Summary_COMPLETE, Items: x.items.present(nil)}})
}

// beaten sets a time to answer those that asked for a draft. The broadcast goes first,
// since a record that overtook it would be offered on from neighbor to neighbor.
func (x *exchange) beaten() {
	if x.neighbors.any(func(n *neighbor) bool { return n.awaitsDebut }) {
		x.sendDebutAt = min(x.sendDebutAt, x.env.now+x.env.timings.offerGap())
	}
}

func (x *exchange) sendDebut() {
	if !x.own.announced() || x.debut.underWay() {
		return // it has turned invisible since
	}
	for _, n := range x.neighbors.all {
		if n.awaitsDebut {
			n.awaitsDebut = false
			x.transfer.send(n, []key{x.env.self})
		}
	}
}

func (x *exchange) advance() {
	if x.env.due(&x.sendDebutAt) {
		x.sendDebut()
	}
	if x.env.due(&x.offers.sendAt) {
		x.sendOffers()
	}
	if x.env.due(&x.requests.giveUpAt) {
		if n := x.requests.giveUp(); n != nil {
			x.sendSummary(n)
		}
	}
}

func (x *exchange) sendOffers() {
	summary := &pb.Summary{}
	for _, client := range x.offers.take() {
		summary.Items = append(summary.Items, x.items.of(client))
	}
	payload := encode(&pb.Note{Summary: summary})
	for _, n := range x.neighbors.all {
		if n.speaks() {
			x.out.tellEncoded(n, payload)
		}
	}
}

func (x *exchange) toldSummary(n *neighbor, summary *pb.Summary) {
	if summary.GetKind() != pb.Summary_PARTIAL {
		x.greeting.toldWholeRoster()
		x.debut.toldWholeRoster(len(summary.GetItems()))
	}
	if summary.GetKind() == pb.Summary_COMPLETE {
		x.answerComplete(n, summary.GetItems())
		return
	}
	reply := x.compareAll(n, summary.GetItems())
	if len(reply) > 0 && x.budgets.spendOnBytes(n, len(reply)*itemBytes) {
		x.out.tell(n, &pb.Note{Summary: &pb.Summary{Items: reply}})
	}
}

// answerComplete also tells n of each client that its summary left out.
func (x *exchange) answerComplete(n *neighbor, theirs []*pb.Item) {
	if !x.budgets.spendOnSummary(n) {
		return
	}
	reply := x.compareAll(n, theirs)
	listed := make(map[key]bool, len(theirs))
	for _, item := range theirs {
		listed[item.GetClient()] = true
	}
	if !listed[n.key] {
		x.anchors.leftItselfOut(n)
	}
	reply = append(reply, x.items.present(listed)...)
	x.out.tell(n, &pb.Note{Summary: &pb.Summary{Kind: pb.Summary_ANSWER, Items: reply}})
}

// compareAll sends n the records that its items show it to lack, and returns the
// items to answer with.
func (x *exchange) compareAll(n *neighbor, theirs []*pb.Item) (reply []*pb.Item) {
	var owed []key
	for _, item := range theirs {
		ours, send := x.compare(n, item)
		if ours != nil {
			reply = append(reply, ours)
		}
		if send {
			owed = append(owed, item.GetClient())
		}
	}
	x.transfer.send(n, owed)
	return reply
}

// compare acts on what a neighbor holds of one client. It returns the item to
// answer with, if any, and whether the neighbor is owed the client's records.
func (x *exchange) compare(n *neighbor, theirs *pb.Item) (reply *pb.Item, send bool) {
	client, theirClock, theyDoubt := theirs.GetClient(), itemClock(theirs), theirs.GetSilenceMs() > 0
	if client == x.env.self {
		outdated := clockOf(x.own.latest).after(theirClock)
		if theyDoubt && !outdated {
			x.beats.sendSoon(0)
		}
		if outdated && x.debut.underWay() {
			n.awaitsDebut = true
			return nil, false
		}
		return nil, outdated && x.own.announced()
	}
	e := x.roster.entries[client]
	ourClock, ourSilenceMs := x.items.held(client)
	switch {
	case theirClock.after(ourClock):
		if x.items.takesFrom(n, client) && x.requests.claim(n, client, theirClock) {
			reply = x.items.of(client)
		}
	case e == nil && x.roster.saidBye(client):
		send = ourClock.after(theirClock)
	case e == nil && x.roster.wasRemoved(client): // the neighbor is about to know, or has another clock
	case e == nil || e.rung == Offline:
		// Its records are not passed on, but whoever still believes them is told.
		if !theyDoubt && theirClock != (clock{}) {
			reply = theirClock.item(client)
			reply.SilenceMs = toMillis(x.env.timings.OfflineAfter)
		}
	case e.lacksState():
	case ourClock.after(theirClock):
		send = true
	case theirClock != e.clock:
	case theyDoubt:
		news := x.doubts.told(e, fromMillis(theirs.GetSilenceMs()))
		if news || x.mayInquireForDoubter(e) {
			e.inquiredAt = x.env.now
			x.offers.add(client)
		}
		x.passDoubtToSubject(e)
	case ourSilenceMs > 0:
		reply = x.items.of(client)
	}
	return reply, send
}

// mayInquireForDoubter reports whether to ask all neighbors about a client that one of
// them doubts. Having had a later pulse, this client is not yet asking for itself, and
// it may be the doubter's only way to the answer.
func (x *exchange) mayInquireForDoubter(e *entry) bool {
	return x.env.since(e.silentSince()) < e.timings.inquireAfter() && x.env.since(e.inquiredAt) >= e.timings.doubtPassingGap()
}

// passDoubtToSubject tells a client that is a neighbor of another's doubt. It may
// have missed that doubt, or this client its answer; and while its pulses keep
// coming, this client would not inquire before the doubter showed it idle.
func (x *exchange) passDoubtToSubject(e *entry) {
	n := x.neighbors.find(e.from.Client)
	if n == nil || !n.speaks() {
		return
	}
	if gap := e.timings.doubtPassingGap(); !n.account.doubts.Spend(x.env.now, gap, gap) {
		return
	}
	item := e.clock.item(e.key)
	item.SilenceMs = max(toMillis(e.timings.doubtAfter()), 1)
	x.out.tellItem(n, item)
}
