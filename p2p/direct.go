package p2p

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/calls"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

var (
	_ direct.Room     = (*room)(nil)
	_ calls.Transport = (*room)(nil)
)

// Send implements ephemeral.Transport.
func (r *room) Send(ctx context.Context, to ephemeral.Recipient, b ephemeral.Batch) (delivered int, err error) {
	return r.direct.Send(ctx, to, b)
}

// BeginSend lets package ephemeral send on its caller's goroutine.
func (r *room) BeginSend(
	ctx, patience context.Context, to ephemeral.Recipient, b ephemeral.Batch,
) (delivered int, rest func() (int, error), err error) {
	return r.direct.BeginSend(ctx, patience, to, b)
}

// Serve implements calls.Transport.
func (r *room) Serve(server calls.Server) { r.calls.Serve(server) }

// Call implements calls.Transport.
func (r *room) Call(ctx context.Context, c calls.Call) (calls.Outcome, error) {
	return r.calls.Call(ctx, c)
}

// callsOf returns nil unless the topic is that of an open dataset.
func (n *Node) callsOf(topic string) *direct.Calls {
	if r := n.room(topic); r != nil {
		return r.calls
	}
	return nil
}

// PaceDirect implements direct.Room.
func (r *room) PaceDirect(id peer.ID) time.Duration {
	r.lock()
	defer r.unlock()
	return r.gate.PaceDirect(r.now, string(id))
}

// receiveDirect is a direct.Receiver.
func (n *Node) receiveDirect(in *direct.Inlet, m *wirepb.Direct) direct.Receipt {
	c, r := in.Conn, n.room(m.GetTopic())
	if r == nil {
		return direct.Receipt{}
	}
	switch owned := r.keys.Owned(); {
	case owned && in.Door == nil && in.First:
		return r.admitInlet(in, m.GetBadge())
	case owned && (in.Door != r || r.Remaining(in.Seat) == 0):
		return direct.Receipt{}
	}
	l, by, ok := r.openDirect(in, m.GetEnvelope())
	if !ok {
		r.drop("invalid")
		return direct.Receipt{}
	}
	if r.Skips(by.seat, l.Body.GetTag()) {
		return direct.Receipt{}
	}
	head := l.Head()
	c.SawEpoch(head.Epoch)

	from, verdict := r.beginDirect(l, head, by)
	receipt := direct.Receipt{Delivered: verdict == envelope.Repeat, Epoch: r.author.Epoch()}
	if verdict == envelope.Fresh {
		d := l.Delivery(from, true)
		d.Member = by.seat.Vouched()
		receipt.Delivered = r.deliverDirect(head.Author, d, m.GetToAgent())
	}
	r.lock()
	defer r.unlock()
	if verdict == envelope.Fresh {
		r.gate.EndDirect(head, receipt.Delivered)
		r.directEnded.Broadcast()
	}
	if receipt.Delivered {
		receipt.Pause = r.gate.PaceDirect(r.now, string(c.RemotePeer()))
	}
	return receipt
}

// openDirect reports whether an envelope is for this client, from the inlet's peer, and
// with a grant.
func (r *room) openDirect(in *direct.Inlet, raw []byte) (l envelope.Letter, by speaker, ok bool) {
	self := string(in.Conn.LocalPeer())
	device, hasDevice := wire.DeviceOf(in.Conn.RemotePeer())
	l, err := in.Opener.Open(r.keys, raw, self)
	if err != nil || !hasDevice || string(l.Envelope.GetDevice()) != device || in.First && r.keys.Verify(l, self) != nil {
		return l, by, false
	}
	r.lock()
	known := r.knownSpeaker(l)
	r.unlock()
	by, err = r.speakerOf(l, known)
	return l, by, err == nil && by.agent != ""
}

// beginDirect waits while another stream, as after a retry, is delivering for the
// same author.
func (r *room) beginDirect(l envelope.Letter, head envelope.Head, by speaker) (ephemeral.Sender, envelope.Verdict) {
	r.lock()
	defer r.unlock()
	for {
		from := r.attribute(head.Author, l, by)
		if verdict := r.gate.BeginDirect(head); verdict != envelope.Busy {
			return from, verdict
		}
		r.directEnded.Wait()
	}
}

func (r *room) deliverDirect(author string, d ephemeral.Delivery, toAgent bool) bool {
	if d.Batch.Tag == direct.FindTag {
		r.receiveFind(author, d)
		return true
	}
	return (!toAgent || r.inbox.Answers(d.Batch.Tag)) && r.inbox.Deliver(d)
}

// receiveFind passes on the answer to a question of ours, or answers one about us.
func (r *room) receiveFind(author string, d ephemeral.Delivery) {
	find, ok := direct.ParseFind(d.Batch)
	if !ok {
		r.drop("invalid")
		return
	}
	self := r.node.Self()
	p := peer.AddrInfo{ID: wire.PeerOfDevice(author), Addrs: wire.DecodeAddrs(find.GetAddrs())}
	switch {
	case d.Direct, find.GetClient() == "" && find.GetAgent() == "":
		if find.GetLeaf() && r.direct.Seeks(find.GetId(), d.From) {
			r.Learn(links.FoundLeaf, p) // before Located takes it for a node
		}
		r.direct.TakeAnswer(find.GetId(), d.From, p)
	case find.GetClient() == string(self.Client),
		find.GetAgent() == string(self.Agent) && r.inbox.Answers(find.GetTag()):
		r.answer(find, author, p)
	}
}

// answer names an agent that the roster does not show to the asker alone, if that can
// take it so.
func (r *room) answer(question *wirepb.Find, author string, asker peer.AddrInfo) {
	self := r.node.Self().Client
	r.lock()
	allowed := r.gate.MayAnswer(r.now, author)
	shown := r.links.Shows(self)
	if allowed && question.GetLeaf() {
		r.links.Learn(r.now, links.FoundLeaf, wire.Contact(asker))
	}
	r.unlock()
	switch {
	case !allowed:
	case question.GetClient() == string(self):
		r.direct.Answer(question.GetId(), asker, direct.Anonymously)
	case shown || !question.GetDirect():
		r.direct.Answer(question.GetId(), asker, direct.Openly)
	default:
		r.direct.Answer(question.GetId(), asker, direct.Privately)
	}
}

// Announce implements direct.Room.
func (r *room) Announce(b ephemeral.Batch) {
	_ = r.publish(r.seal(b, order.Stamp{})) // the asker repeats, and then reports
}

// Located implements direct.Room.
func (r *room) Located(p peer.AddrInfo) { r.Learn(links.FirstHand, p) }

// AddrsOf implements direct.Room.
func (r *room) AddrsOf(id peer.ID) peer.AddrInfo {
	client := wire.ClientOf(id)
	r.lock()
	addrs := r.links.AddrsOf(client)
	r.unlock()
	return wire.AddrInfo(links.Peer{ID: client, Addrs: addrs})
}

// ClientsOf implements direct.Room.
func (r *room) ClientsOf(agent identity.AgentID, limit int) (clients []peer.ID) {
	r.lock()
	defer r.unlock()
	for _, device := range r.gate.AuthorsOf(agent, limit) {
		clients = append(clients, wire.PeerOfDevice(device))
	}
	return clients
}

// Unreachable implements direct.Room.
func (r *room) Unreachable(id peer.ID) {
	device, _ := wire.DeviceOf(id) // it has been heard, so it has one
	r.lock()
	defer r.unlock()
	r.gate.Unreachable(device)
}

// Membership implements direct.Room.
func (r *room) Membership() uint64 {
	r.lock()
	defer r.unlock()
	return r.gate.Membership()
}
