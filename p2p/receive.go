package p2p

import (
	"errors"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/gossip"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/links"
)

var _ gossip.Receiver = (*room)(nil)

var (
	errNoValue       = errors.New("it is no value, or its alias is unknown")
	errForgedRemoval = errors.New("a removal is not the owner's")
)

// receiveFrame takes one that has come on a link, and reports whether it was honest.
func (r *room) receiveFrame(l *links.Link, frame links.Frame) bool {
	c := streamOf(l).Conn
	r.lock()
	intake := r.links.Received(r.now, l, frame)
	r.unlock()
	switch {
	case intake.Faults > 0 && frame.Kind == links.RemovalsFrame:
		r.strike(c, errForgedRemoval)
	case intake.Faults > 0:
		r.strike(c, errNoValue)
	}
	r.receiveValues(c, intake)
	return intake.Faults == 0
}

// receiveValues takes what has come on a link as if it had come on the topic.
func (r *room) receiveValues(c *conns.Conn, intake feeds.Intake) {
	for _, value := range intake.News {
		raw, err := r.keys.Expand(value)
		if err != nil {
			r.strike(c, err)
			return
		}
		if r.receive(c, raw, true) == gossip.Unwelcome {
			return
		}
	}
}

// Receive implements gossip.Receiver.
func (r *room) Receive(c *conns.Conn, raw []byte) gossip.Verdict { return r.receive(c, raw, false) }

// receive takes the steps that [envelope.Gate] sets out. The cryptography is done outside
// the lock, so each link and the topic can be at it at once.
func (r *room) receive(c *conns.Conn, raw []byte, onLink bool) gossip.Verdict {
	via, fingerprint := string(c.RemotePeer()), envelope.FingerprintOf(raw)
	r.lock()
	welcome := r.gate.Welcomes(r.now, via)
	isCopy := welcome && r.gate.IsCopy(fingerprint)
	r.unlock()
	if !welcome {
		return gossip.Unwelcome
	}
	if isCopy {
		return gossip.Discard
	}

	l, err := r.keys.Open(raw, envelope.Everyone)
	if err != nil {
		return r.strike(c, err)
	}
	head, value := l.Head(), r.keys.Value(l, raw)
	if head.Value = value != nil; onLink && !head.Value {
		return r.strike(c, errNoValue)
	}
	r.lock()
	admitted := r.gate.Admit(r.now, head, via)
	known := r.knownSpeaker(l)
	r.unlock()
	if !admitted {
		return gossip.Discard
	}
	if err := r.keys.Verify(l, envelope.Everyone); err != nil {
		return r.strike(c, err)
	}
	by, err := r.speakerOf(l, known)
	if err != nil {
		return r.strike(c, err)
	}
	b := broadcast{Letter: l, raw: raw, value: value, head: head, fingerprint: fingerprint, by: by, via: c.Client}
	if r.Skips(by.seat, l.Body.GetTag()) {
		r.pass(b)
		return gossip.Discard
	}
	r.accept(b)
	if value != nil {
		return gossip.Discard // the link machine has passed it on
	}
	return gossip.Forward
}

// A speaker is who an envelope proves its author to be. It is zero if that is anonymous.
type speaker struct {
	agent identity.AgentID
	seat  *admission.Seat // nil unless the room has an owner
}

// knownSpeaker returns as much of l's as has been checked before. It needs the lock.
func (r *room) knownSpeaker(l envelope.Letter) speaker {
	return speaker{r.gate.KnownAgent(l), r.gate.KnownSeat(l)}
}

// speakerOf checks the rest.
func (r *room) speakerOf(l envelope.Letter, known speaker) (by speaker, err error) {
	if by.agent, err = l.Agent(known.agent); err == nil {
		by.seat, err = r.keys.Seat(l, known.seat)
	}
	return by, err
}

// attribute records who speaks in l, and returns its sender. It needs the lock.
func (r *room) attribute(author string, l envelope.Letter, by speaker) ephemeral.Sender {
	from := r.gate.Attribute(r.now, author, l, by.agent)
	r.gate.Seated(author, l, by.seat)
	return from
}

// A broadcast is one that has proved authentic.
type broadcast struct {
	envelope.Letter
	raw         []byte
	value       *feeds.Value // nil unless it is one
	head        envelope.Head
	fingerprint envelope.Fingerprint
	by          speaker
	via         identity.ClientID
}

// pass records a broadcast that is skipped, so that its copies and its author's next cost little.
func (r *room) pass(b broadcast) {
	r.lock()
	defer r.unlock()
	if r.gate.IsFresh(b.head) {
		r.gate.Accept(r.now, b.head)
		r.gate.Remember(b.fingerprint)
		r.attribute(b.head.Author, b.Letter, b.by)
		r.gate.Unreachable(b.head.Author)
	}
}

// accept records b, and delivers it to whoever reads its tag.
func (r *room) accept(b broadcast) {
	tag, author := b.Body.GetTag(), b.head.Author
	open := r.inbox.IsOpen(tag)

	r.lock()
	if b.value != nil {
		r.links.Take(r.now, b.value, b.via)
	}
	if !r.gate.IsFresh(b.head) {
		r.unlock()
		return
	}
	newEpoch := r.gate.Accept(r.now, b.head)
	r.gate.Remember(b.fingerprint)
	d := b.Delivery(r.attribute(author, b.Letter, b.by), false)
	d.Member = b.by.seat.Vouched()
	r.links.Heard(r.now, d.From.Client)
	if record, ok := envelope.RecordOf(d, b.raw); ok {
		record.Seat = b.by.seat
		r.hear(record, b.via)
	}
	if !open && !d.Batch.Coalesce && !b.head.Reserved {
		r.gate.Skip(r.now, author)
	}
	since := r.opened.Add(r.gate.ListeningSince(r.now, author))
	r.unlock()

	if newEpoch {
		r.node.conns.Restarted(wire.PeerOfDevice(author), d.Epoch)
	}
	switch {
	case tag == direct.FindTag:
		r.receiveFind(author, d)
	case d.Batch.Coalesce:
		r.inbox.Deliver(d)
	case !open:
		r.ordering.forget(d)
	case !r.ordering.add(d, b.Stamp(), since):
		r.drop("late")
	}
}

// hear needs the lock.
func (r *room) hear(record overlay.Record, via identity.ClientID) {
	r.report(func(l overlay.Listener, via identity.ClientID) { l.Heard(record, via) }, via)
}

// strike scores an invalid envelope against the peer of c. A ban ends its link.
func (r *room) strike(c *conns.Conn, cause error) gossip.Verdict {
	r.lock()
	banned := r.gate.Strike(r.now, string(c.RemotePeer()))
	if l := r.links.LinkTo(c.Client); banned && l != nil {
		r.links.Ended(r.now, l)
	}
	r.unlock()
	if banned {
		r.node.log.Warn("refusing a peer that keeps sending invalid envelopes", "peer", c.Client, "for", envelope.BanTime, "err", cause.Error())
	}
	return gossip.Discard
}

// Subscribed implements gossip.Receiver.
func (r *room) Subscribed(c *conns.Conn) {
	r.lock()
	defer r.unlock()
	if l := r.links.LinkTo(c.Client); l != nil && streamOf(l).Conn == c {
		r.links.Resubscribed(r.now, l)
	}
}
