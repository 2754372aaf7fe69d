package sim

import (
	"hash/crc32"
	"slices"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// A User is what runs on top of a [Member]. Only Advance may call the member.
type User interface {
	overlay.Listener
	// Deliver takes a broadcast on any tag but that of presence.
	Deliver(ephemeral.Delivery)
	SetStatus(ephemeral.Status)
	// Advance follows any number of the calls above, and comes at WakeAt, which is
	// by the host's clock.
	Advance()
	WakeAt() time.Duration
}

// A Member is one process in one dataset: the driver of its link machine. Whoever
// calls a method that has an effect, on it or on its machine, then calls
// [Member.Turn], unless that is under way.
type Member struct {
	// Tally counts what it has sent.
	Tally Tally

	host    *Host
	process *Process
	room    string
	roomSum uint32
	user    User
	links   *links.Machine
	gate    *envelope.Gate
	ends    []*end
	// seat is nil unless the room has an owner, and seatIndex its place in the network's list.
	seat      *admission.Seat
	seatIndex uint32
	roll      atomic.Pointer[admission.Roll]
	witness   Witness // nil unless it has a seat, and its user is one
	// written is the links whose frames of feeds have gone out in this turn.
	written     []*links.Link
	withholding Withholding

	news    bool          // for the user
	timerAt time.Duration // of the earliest timer that is queued, by the network's clock
	waits   []*wait
	leaving bool
	left    func()
	gone    bool
}

// A Tally counts what a member has done by itself, leaving out what it has forwarded.
type Tally struct {
	Broadcasts, Frames, Dials int
	// FeedFrames is those among Frames that are of feeds, whoever their author.
	FeedFrames int
}

// Join opens a dataset, which room names. Seating is nil unless that has an owner. Its first
// turn is the caller's to take.
func (p *Process) Join(room string, seating *admission.Config, user User) *Member {
	h := p.host
	m := &Member{host: h, process: p, room: room, roomSum: crc32.ChecksumIEEE([]byte(room)), user: user, timerAt: timing.Never, news: true}
	m.gate = m.newGate()
	config := links.Config{Self: h.Self.Client, Epoch: p.epoch, Features: p.Features, Seed: h.dice.Uint64(), Seen: m.seen, Dropped: m.dropped}
	if seating != nil {
		config.Admission = m.sit(*seating)
	}
	m.links = links.New(h.Now(), config)
	for _, given := range h.Given {
		m.links.Learn(h.Now(), links.Configured, given.peer())
	}
	m.links.Learn(h.Now(), links.Hearsay, p.acquaintances()...)
	p.members = append(p.members, m)
	return m
}

func (m *Member) dropped(reason string) { m.host.Tracef("drops something: %s", reason) }

// Invite gives the member a ticket that names a host.
func (m *Member) Invite(by *Host) { m.links.Learn(m.host.Now(), links.Invited, by.peer()) }

// Recall gives the member a host that it remembers, or that a ticket names besides its issuer.
func (m *Member) Recall(h *Host) { m.links.Learn(m.host.Now(), links.Remembered, h.peer()) }

// Links returns the member's link machine, which goes by its host's clock.
func (m *Member) Links() *links.Machine { return m.links }

// Seed returns a seed for the user's dice.
func (m *Member) Seed() uint64 { return m.host.dice.Uint64() }

// Flowing calls visit with each host to which a link carries traffic both ways.
func (m *Member) Flowing(visit func(*Host)) {
	for _, l := range m.links.Neighbors() {
		if e := l.Wire.(*end); e.flows() && e.far.ready {
			visit(e.out.To)
		}
	}
}

// Lasting calls visit with each host to which there has been a link since one time by the
// network's clock, which has carried traffic both ways since another.
func (m *Member) Lasting(linked, flowing time.Duration, visit func(*Host)) {
	for _, l := range m.links.Neighbors() {
		e := l.Wire.(*end)
		if e.flows() && e.far.ready && max(e.readyAt, e.far.readyAt) < linked && max(e.flowingAt, e.far.flowingAt) <= flowing {
			visit(e.out.To)
		}
	}
}

// WakeUser has the next turn advance the user.
func (m *Member) WakeUser() { m.news = true }

// Turn does all that the link machine and the user ask for, until they are done.
func (m *Member) Turn() {
	for now := m.now(); !m.gone; {
		effects := m.links.Advance(now)
		for i := range effects {
			m.apply(&effects[i])
		}
		switch {
		case len(m.written) > 0:
			for _, l := range m.written {
				m.links.Written(l)
			}
			m.written = m.written[:0]
		case m.news:
			m.news = false
			m.user.Advance()
		case len(m.waits) > 0 && m.reviewWaits():
		case m.leaving && m.links.Left():
			m.detach(true)
		default:
			m.wakeAt(min(m.links.WakeAt(), m.user.WakeAt()))
			return
		}
	}
}

func (m *Member) apply(effect *links.Effect) {
	l := effect.Link
	switch effect.Kind {
	case links.Send:
		m.Tally.Frames++
		if effect.Frame.Kind == links.FeedsFrame {
			m.sendValues(l, effect.Frame)
		} else {
			e := l.Wire.(*end)
			e.shed = e.shed || effect.Frame.Kind == links.GoodbyeFrame && effect.Frame.Goodbye.Reason != links.Left
			e.carry(packet{frame: effect.Frame})
		}
		return
	case links.Relay:
		m.relay(l, effect.Value)
		return
	case links.Close:
		e := l.Wire.(*end)
		e.reset()
		e.unready()
		return
	case links.StartDial:
		m.startDial(effect.Dial)
		return
	case links.AbandonDial:
		d := effect.Dial.Wire.(*dial)
		m.host.After(0, func() { d.giveUp(links.ErrAbandoned) })
		return
	case links.Progressed:
		return
	case links.Barred:
		if e := l.Wire.(*end); m.witness != nil {
			m.witness.Bars(e.out.To, l.Seat, !e.closed && !e.shed && e.flows())
		}
		return
	case links.SeatsEnded:
		m.roll.Store(m.links.Roll())
		m.user.SeatsEnded()
	case links.Told:
		m.user.Told(l.Peer, effect.Frame.Tell)
	case links.Linked:
		m.linkChanged("links to", l)
		if l.Leaf() {
			m.user.LeafLinked(l.Peer)
		} else {
			m.user.Linked(l.Peer)
		}
	case links.Unlinked:
		m.linkChanged("unlinks from", l)
		m.user.Unlinked(l.Peer)
	case links.Shed:
		m.linkChanged("sheds", l)
		m.user.Shed(l.Peer)
	case links.StatusChanged:
		m.user.SetStatus(m.links.Status())
	}
	m.news = true
}

func (m *Member) linkChanged(how string, l *links.Link) {
	n := m.host.net
	n.changes++
	if n.Tracing() {
		m.host.Tracef("%s %s", how, l.Peer)
	}
}

// wakeAt queues a timer, unless an earlier one is queued.
func (m *Member) wakeAt(local time.Duration) {
	n := m.host.net
	if at := max(timing.After(max(local, 0), m.host.lag), n.now); at < m.timerAt {
		m.timerAt = at
		n.schedule(at, m.host).member = m
	}
}

func (m *Member) wakeSoon() {
	m.timerAt, m.news = timing.Never, true
	m.wakeAt(0)
}

func (m *Member) timerFired() {
	if m.gone || m.host.net.now < m.timerAt {
		return // an earlier one has taken its place
	}
	m.timerAt = timing.Never
	m.news = m.news || m.user.WakeAt() <= m.host.Now()
	m.Turn()
}

// Leave closes the dataset in good order, and calls done when that is over, or the
// process has been killed.
func (m *Member) Leave(done func()) {
	if m.gone {
		done()
		return
	}
	for _, e := range m.ends {
		m.process.meet(e.out.To)
	}
	m.leaving, m.left = true, done
	m.links.Leave(m.host.Now())
}

func (m *Member) detach(reset bool) {
	m.gone = true
	m.process.members = without(m.process.members, m)
	for _, e := range slices.Clone(m.ends) {
		if reset {
			e.reset()
		} else {
			e.drop()
		}
	}
	for _, w := range slices.Clone(m.waits) {
		m.endWait(w)
	}
	if m.left != nil {
		m.left()
	}
}
