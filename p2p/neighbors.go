package p2p

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/tasks"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// crossingWindow is how close in time two links, dialled from opposite ends,
// must be to have crossed. Further apart, the peer has lost the older one.
const crossingWindow = 3 * time.Second

const (
	// successorWait is how long a link that the neighbor has replaced stands in for
	// the new one.
	successorWait = time.Second
	resyncEvery   = 5 * time.Second
)

// replaces decides between two links to one peer, in the same way at both ends.
func (l *link) replaces(old *link) bool {
	switch {
	case l.epoch != old.epoch:
		return l.epoch > old.epoch
	case old.superseded, l.since.Sub(old.since) > crossingWindow:
		return true
	case l.conn.relayed != old.conn.relayed:
		return old.conn.relayed
	default:
		return l.dialer <= old.dialer
	}
}

// install makes l the link to its peer, unless there is a better one or no room.
func (r *room) install(l *link) {
	release := l.conn.hold()
	stopCarrying := l.conn.gossip.carry(r.keys.topic, r.outbound)
	finish := func() {
		_ = l.stream.Reset()
		stopCarrying()
		release()
		close(l.done)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leaving || !r.tasks.Go(func(ctx context.Context) {
		goodbye := l.run(ctx)
		if goodbye.GetReason() == wirepb.Goodbye_REPLACED {
			r.awaitSuccessor(ctx, l)
		}
		r.linkEnded(l, goodbye)
		finish()
	}) {
		r.node.tasks.Go(func(context.Context) { finish() })
		return
	}
	old := r.links[l.id]
	switch {
	case old != nil && !l.replaces(old):
		r.dismiss(l, &wirepb.Goodbye{Reason: wirepb.Goodbye_REPLACED})
		return
	case old == nil && len(r.links) >= maxLinks:
		r.node.drop("link-limit")
		r.dismiss(l, &wirepb.Goodbye{Reason: wirepb.Goodbye_SURPLUS})
		return
	}
	if len(r.links) == 0 {
		r.linkedAt = time.Now()
	}
	r.links[l.id], r.byClient[l.client] = l, l
	if old != nil {
		if old.epoch == l.epoch {
			l.published, l.confirmed = old.published, old.confirmed
		}
		r.dismiss(old, &wirepb.Goodbye{Reason: wirepb.Goodbye_REPLACED})
		r.progressed()
	}
	r.book.linked(l.id)
	r.membership++
	r.linksChanged()
	if r.listener != nil {
		r.listener.Linked(l.client)
	}
}

// dismiss stops using l and says goodbye on it. The neighbor then closes the
// stream, which shows that the goodbye arrived. It needs r.mu.
func (r *room) dismiss(l *link, goodbye *wirepb.Goodbye) {
	goodbye.SeenSeq = r.seenSeq(l)
	l.send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Goodbye{Goodbye: goodbye}})
	l.dismissed = true
	_ = l.stream.SetDeadline(time.Now().Add(goodbyeTimeout))
	r.unlink(l, goodbye)
}

// awaitSuccessor keeps l in its place until the link that replaces it is up at this
// end too. Broadcasts go on flowing meanwhile, since they travel beside the link.
func (r *room) awaitSuccessor(ctx context.Context, l *link) {
	ctx, cancel := context.WithTimeout(ctx, successorWait)
	defer cancel()
	for {
		r.mu.Lock()
		l.superseded = true
		current, progress := r.links[l.id] == l, r.progress
		r.mu.Unlock()
		if !current || !tasks.Sleep(ctx, successorWait, progress) {
			return
		}
	}
}

func (r *room) linkEnded(l *link, goodbye *wirepb.Goodbye) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.ended = true
	r.confirm(l, goodbye.GetSeenSeq())
	r.unlink(l, goodbye)
}

// unlink removes l if it is the current link to its peer. With no goodbye, the
// link was lost. It needs r.mu.
func (r *room) unlink(l *link, goodbye *wirepb.Goodbye) {
	if r.links[l.id] != l {
		return
	}
	delete(r.links, l.id)
	delete(r.byClient, l.client)
	l.account.welcome()
	r.accounts.Add(l.id, l.account)
	r.book.unlinked(l.id, goodbye, l.redialPatience(), len(r.links) == 0)
	r.linksChanged()
	switch {
	case r.listener == nil:
	case goodbye != nil && goodbye.GetReason() == wirepb.Goodbye_SURPLUS:
		r.listener.Shed(l.client)
	default:
		r.listener.Unlinked(l.client)
	}
}

// linksChanged needs r.mu.
func (r *room) linksChanged() {
	if len(r.links) > 0 {
		r.inbox.SetStatus(r.status(outlook{}))
	}
	r.replan.Raise()
}

// resubscribed handles a neighbor's subscription that arrives after its link, as
// it can when the neighbor reopens a dataset. Broadcasts in between were lost, and
// presence repairs that as on a new link, at most once in resyncEvery.
func (r *room) resubscribed(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.links[c.RemotePeer()]
	if l == nil || l.conn != c || l.resyncAt.After(time.Now()) {
		return
	}
	wait := max(resyncEvery-time.Since(l.resyncAt), 0)
	l.resyncAt = time.Now().Add(wait)
	r.tasks.Go(func(ctx context.Context) {
		tasks.Sleep(ctx, wait, l.done)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.links[l.id] == l && r.listener != nil {
			r.listener.Linked(l.client)
		}
	})
}

// directPathOpened has a relayed link to id moved to the new connection.
func (r *room) directPathOpened(id peer.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.links[id]; l != nil && l.conn.relayed {
		r.replan.Raise()
	}
}
