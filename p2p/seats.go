package p2p

import (
	"context"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// This file is what a room does for the admission machine, if it has an owner.

var (
	_ overlay.Seating   = (*room)(nil)
	_ direct.Doorkeeper = (*room)(nil)
)

// A seatWatch ends a direct stream with the seat at its far end.
type seatWatch struct {
	seat *admission.Seat
	end  func()
}

// sit takes the client's seat, and returns the machine that admits others.
func (r *room) sit() (*admission.Machine, error) {
	held, removals, err := r.node.book.SeatIn(r.dataset)
	if err != nil {
		return nil, err
	}
	machine := admission.New(admission.Config{Seat: held.Seat, Removals: removals, Authentic: r.keys.Authentic, Dropped: r.drop})
	r.author.Sit(held)
	r.roll.Store(machine.Roll())
	r.inbox.SetMember(held.Member, r.permits)
	r.seatWatches = map[*seatWatch]bool{}
	return machine, nil
}

func (r *room) permits(tag string) error {
	return r.roll.Load().Permits(r.dataset.URI, tag, time.Now())
}

// Skips reports whether an authentic message is neither delivered nor forwarded.
func (r *room) Skips(seat *admission.Seat, tag string) bool {
	if !r.keys.Owned() {
		return false
	}
	reason := r.roll.Load().Skips(seat, tag, time.Now())
	if reason != "" {
		r.drop(reason)
	}
	return reason != ""
}

// seatsEnded needs the lock.
func (r *room) seatsEnded() {
	r.roll.Store(r.links.Roll())
	for w := range r.seatWatches {
		if r.Remaining(w.seat) == 0 {
			r.mu.Later(w.end)
		}
	}
	if listener := r.listener; listener != nil {
		r.mu.Later(listener.SeatsEnded)
	}
	r.changed.Raise()
}

// Seat implements overlay.Seating.
func (r *room) Seat() *admission.Seat {
	if !r.keys.Owned() {
		return nil
	}
	return r.roll.Load().Own()
}

// Remaining implements overlay.Seating and direct.Doorkeeper.
func (r *room) Remaining(seat *admission.Seat) time.Duration {
	return r.roll.Load().Remaining(seat, time.Now())
}

// WhileSeated implements direct.Doorkeeper.
func (r *room) WhileSeated(seat *admission.Seat, end func()) (stop func()) {
	w := &seatWatch{seat, end}
	r.lock()
	defer r.unlock()
	r.seatWatches[w] = true
	expiry := time.AfterFunc(r.Remaining(seat), end)
	return func() {
		expiry.Stop()
		r.lock()
		defer r.unlock()
		delete(r.seatWatches, w)
	}
}

// Badge implements direct.Doorkeeper.
func (r *room) Badge(c *conns.Conn) []byte { return link.BadgeFor(c, r.author, admission.Digest{}) }

// ReadBadge implements direct.Doorkeeper.
func (r *room) ReadBadge(c *conns.Conn, raw []byte) (envelope.Badge, error) {
	return link.ReadBadge(c, r.keys, raw)
}

// Refused implements direct.Doorkeeper.
func (r *room) Refused(refusal admission.Refusal) error {
	r.lock()
	defer r.unlock()
	return r.links.Refused(r.now, refusal)
}

// refuses returns what to answer the holder of a seat, or nil to let it in.
func (r *room) refuses(seat *admission.Seat) *admission.Refusal {
	r.lock()
	defer r.unlock()
	return r.links.Refuses(r.now, seat)
}

// AnswerBadge implements direct.Doorkeeper.
func (r *room) AnswerBadge(c *conns.Conn, raw []byte) (theirs envelope.Badge, answer []byte) {
	badge, err := r.ReadBadge(c, raw)
	if err != nil || badge.Seat == nil || r.Remaining(r.Seat()) == 0 {
		return theirs, nil
	}
	if refusal := r.refuses(badge.Seat); refusal != nil {
		return theirs, link.RefusalFor(c, r.author, *refusal)
	}
	return badge, r.Badge(c)
}

// admitInlet takes the first message of a direct stream.
func (r *room) admitInlet(in *direct.Inlet, raw []byte) direct.Receipt {
	theirs, answer := r.AnswerBadge(in.Conn, raw)
	if theirs.Seat == nil {
		return direct.Receipt{Badge: answer}
	}
	in.Admit(r, theirs.Seat)
	return direct.Receipt{Delivered: true, Epoch: r.author.Epoch(), Badge: answer}
}

// vet takes a proved link as far as it may be made ready, which in a room with no owner it is.
func (r *room) vet(ctx context.Context, l *links.Link) error {
	if !r.keys.Owned() {
		return nil
	}
	s := streamOf(l)
	defer context.AfterFunc(ctx, s.Close)()
	for open := true; ; {
		r.lock()
		vetting, barred := l.Vetting(), l.Barred()
		if open && !vetting && !barred {
			r.gate.Welcome(r.now, peerOf(l))
		}
		r.unlock()
		switch {
		case barred:
			return links.ErrUnseated
		case !open:
			return fmt.Errorf("%w to the removals of this room", links.ErrNoAnswer)
		case !vetting:
			return nil
		}
		// An honest peer's first frame is its removals.
		frame, ok := s.Next()
		if open = ok && frame.Kind == links.RemovalsFrame; open {
			open = r.receiveFrame(l, frame)
		}
	}
}

// Roll implements rooms.Live.
func (r *room) Roll() *admission.Roll { return r.roll.Load() }

// Remove implements rooms.Live.
func (r *room) Remove(removals []admission.Removal) {
	r.lock()
	defer r.unlock()
	r.links.Remove(r.now, removals...)
}

// ConfirmRemovals implements rooms.Live.
func (r *room) ConfirmRemovals(ctx context.Context) error {
	r.lock()
	count := len(r.links.Roll().Removals()) // r.roll lags until the room's first turn
	r.unlock()
	for {
		r.lock()
		confirmed, progress := r.links.ConfirmRemovals(r.now, count), r.awaitProgress()
		r.unlock()
		if confirmed {
			return nil
		}
		select {
		case <-progress:
		case <-r.tasks.Context().Done():
			return fmt.Errorf("dataset %s is %w", r.dataset.URI, ephemeral.ErrClosed)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
