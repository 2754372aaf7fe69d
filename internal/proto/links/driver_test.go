package links

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/identity"
)

const (
	self = "me"
	ms   = time.Millisecond
	sec  = time.Second
)

// A driver runs one machine on a clock of its own, and the test plays its peers.
type driver struct {
	*Machine
	t   *testing.T
	now time.Duration
	// dialErr fails every dial at once. While it is nil, dials stay under way.
	dialErr error
	seen    Seqs // the latest broadcasts that have arrived, from anyone
	dropped []string
	log     []logged
}

type logged struct {
	Effect
	at time.Duration
}

func newDriver(t *testing.T) *driver { return newSeededDriver(t, 1) }

func newSeededDriver(t *testing.T, seed uint64) *driver {
	d := &driver{t: t}
	d.Machine = New(0, Config{
		Self: self, Epoch: 1, Features: AllFeatures, Seed: seed,
		Seen:    func(identity.ClientID, uint64) Seqs { return d.seen },
		Dropped: func(reason string) { d.dropped = append(d.dropped, reason) },
	})
	return d
}

// turn logs all that the machine asks for, until it has nothing more to do now.
func (d *driver) turn() {
	for range 100 {
		for _, e := range slices.Clone(d.Advance(d.now)) {
			d.log = append(d.log, logged{e, d.now})
			if e.Kind == StartDial && d.dialErr != nil {
				d.Dialed(d.now, e.Dial, d.dialErr)
			}
		}
		if d.WakeAt() > d.now {
			return
		}
	}
	d.t.Fatalf("at %v the machine does not come to rest", d.now)
}

// wait lets time pass, and wakes the machine only when it has asked to be woken.
func (d *driver) wait(span time.Duration) {
	end := d.now + span
	for d.turn(); d.WakeAt() <= end; d.turn() {
		d.now = d.WakeAt()
	}
	d.now = end
}

// after empties the log, and then waits.
func (d *driver) after(span time.Duration) *driver {
	d.log = nil
	d.wait(span)
	return d
}

func peer(id identity.ClientID) Peer { return Peer{id, []Addr{Addr(id + ":1")}} }

func crowd(prefix string, size int) (peers []Peer) {
	for i := range size {
		peers = append(peers, peer(identity.ClientID(fmt.Sprint(prefix, i))))
	}
	return peers
}

func (d *driver) learn(from Source, peers ...Peer) {
	d.Learn(d.now, from, peers...)
	d.turn()
}

func (d *driver) shake(h Handshake) *Link {
	h.Addr = peer(h.Peer).Addrs[0]
	l := d.Proved(d.now, h, peer(self).Addrs)
	d.Ready(d.now, l)
	d.turn()
	return l
}

// accept has a peer dial this client.
func (d *driver) accept(id identity.ClientID) *Link { return d.shake(Handshake{Peer: id}) }

func (d *driver) acceptCrowd(size int) (all []*Link) {
	for _, p := range crowd("n", size) {
		all = append(all, d.accept(p.ID))
	}
	return all
}

// acceptFrom has a peer dial this client, which knows of it from a source.
func (d *driver) acceptFrom(from Source, id identity.ClientID) *Link {
	d.Learn(d.now, from, peer(id))
	return d.accept(id)
}

func (d *driver) receive(l *Link, f Frame) {
	d.Received(d.now, l, f)
	d.turn()
}

func (d *driver) hearGoodbye(l *Link, g Goodbye) { d.receive(l, Frame{Kind: GoodbyeFrame, Goodbye: g}) }

func (d *driver) lose(l *Link) {
	d.Ended(d.now, l)
	d.turn()
}

func (d *driver) effects(kind EffectKind) []logged {
	return slices.DeleteFunc(slices.Clone(d.log), func(e logged) bool { return e.Kind != kind })
}

func (d *driver) count(kind EffectKind) int { return len(d.effects(kind)) }

func (d *driver) sent(l *Link, kind FrameKind) (frames []Frame) {
	for _, e := range d.effects(Send) {
		if (l == nil || e.Link == l) && e.Frame.Kind == kind {
			frames = append(frames, e.Frame)
		}
	}
	return frames
}

func (d *driver) goodbyes(l *Link) (all []Goodbye) {
	for _, f := range d.sent(l, GoodbyeFrame) {
		all = append(all, f.Goodbye)
	}
	return all
}

func (d *driver) dialTimes(to identity.ClientID) (times []time.Duration) {
	for _, e := range d.effects(StartDial) {
		if e.Dial.To.ID == to {
			times = append(times, e.at)
		}
	}
	return times
}

func gaps(times []time.Duration) (between []time.Duration) {
	for i := 1; i < len(times); i++ {
		between = append(between, times[i]-times[i-1])
	}
	return between
}

// pace returns the gaps between the dials to a peer, with repeats left out.
func (d *driver) pace(to identity.ClientID) []time.Duration {
	return slices.Compact(gaps(d.dialTimes(to)))
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func wantAllWithin(t *testing.T, what string, got []time.Duration, least, most time.Duration) {
	t.Helper()
	if len(got) == 0 || slices.Min(got) < least || slices.Max(got) > most {
		t.Fatalf("%s: got %v, want some, and all from %v to %v", what, got, least, most)
	}
}
