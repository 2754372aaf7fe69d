package explore

import (
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/sim"
)

// ladder is the default timings of package presence.
var ladder = liveness.Timings{
	Heartbeat: 5 * time.Second, IdleAfter: 15 * time.Second, StaleAfter: 30 * time.Second,
	OfflineAfter: time.Minute, EvictAfter: 5 * time.Minute,
}

const (
	rosterLimit = 4096
	awayAfter   = 20 * time.Second
)

// A process is one run of a client: the driver of its session machine, as a room of
// package presence is, and what the checks keep about it.
type process struct {
	room        *Room
	self        Client
	host        *sim.Host
	sim         *sim.Process
	member      *sim.Member
	machine     *session.Machine[state, document]
	plain, leaf bool
	epoch       uint64
	startedAt   time.Duration

	wallLead time.Duration // of the network's clock over the host's, at the start
	woken    bool          // whether it has yet to read both clocks after a halt
	noBye    bool
	byes     int  // that are on their way
	closed   bool // whether it has quit, or is about to

	// recalled is the members that it was started with besides its inviter, and linked whether
	// it has ever had a neighbor.
	recalled []Client
	linked   bool

	views []view // by client
	// It has broadcast so many beats, and told its neighbors so many notes other than pulses.
	beats, notes int
	bidder
	pointer
	listener
	keeper
	sitter
}

func (r *Room) newProcess(c Client, verb Verb) *process {
	m := &r.machines[c]
	m.epoch++
	m.version++
	p := &process{
		room: r, self: c, host: m.host, sim: m.host.Start(m.epoch), plain: verb == JoinsPlain, leaf: verb == JoinsLeaf,
		epoch: m.epoch, startedAt: r.net.Now(), wallLead: r.net.Now() - m.host.Now(), views: make([]view, len(r.machines)),
	}
	for i := range p.views {
		p.views[i] = unseen
	}
	if verb == JoinsFlooding {
		p.sim.Features &^= links.Feeds
	}
	if p.leaf {
		p.sim.Features = links.Stamps | links.Feeds | links.Leaf
	}
	p.member = p.sim.Join("room", p.sit(), p)
	config := session.Config[state, document]{
		Self: m.host.Self, Codec: codec{}, State: state{version: m.version, hidden: verb == Observes}, Entered: true,
		Status: ephemeral.Connecting, Timings: ladder, Clients: rosterLimit, Neighbors: true, Plain: p.plain, Leaf: p.leaf,
		Seed: p.member.Seed(), Notary: p.member, Dropped: p.dropped,
	}
	if r.owned {
		config.Seat, config.Remaining = p.ticket.seatAtHome(), p.remaining
	}
	p.machine = session.New(config)
	if r.retains && verb != JoinsFlooding {
		p.startKeeping()
	}
	return p
}

func (p *process) dropped(reason string, cause error) {
	p.room.fail("honesty", "%v dropped something from an honest member: %s (%v)", p.self, reason, cause)
}

func (p *process) awake() bool   { return p != nil && !p.closed && p.host.Halt() == sim.Running }
func (p *process) visible() bool { return p.awake() && !p.unseated && !p.machine.State().hidden }

// now begins a turn, or goes on with it.
func (p *process) now() time.Duration {
	now := p.host.Now()
	if p.woken {
		p.woken = false
		p.machine.Resume(now, p.room.net.Now()-p.wallLead)
	}
	return now
}

// act gives the machine a turn for what its user does.
func (p *process) act(do func(now time.Duration)) {
	do(p.now())
	p.member.WakeUser()
	p.member.Turn()
}

func (p *process) write(change func(*state)) {
	s := p.machine.State()
	change(&s)
	p.room.machines[p.self].version++
	s.version = p.room.machines[p.self].version
	p.machine.Write(s)
}

func (p *process) Linked(neighbor identity.ClientID) {
	p.linked = true
	p.checkLinks()
	p.machine.Linked(p.now(), neighbor)
}

func (p *process) LeafLinked(neighbor identity.ClientID) {
	p.checkLinks()
	p.machine.LeafLinked(p.now(), neighbor)
}

func (p *process) Unlinked(neighbor identity.ClientID) { p.machine.Unlinked(p.now(), neighbor) }
func (p *process) Shed(neighbor identity.ClientID)     { p.machine.Shed(p.now(), neighbor) }

func (p *process) SetStatus(status ephemeral.Status) {
	p.machine.SetStatus(status.State)
	if p.values != nil {
		p.values.SetConnected(p.now(), status.State == ephemeral.Connected)
	}
}

func (p *process) SeatsEnded() {
	p.noteSeats()
	p.machine.SeatsEnded(p.now())
}

func (p *process) Deliver(d ephemeral.Delivery) {
	if !d.Batch.Anonymous {
		p.checkDelivery(d)
	}
	switch d.Batch.Tag {
	case "cursor":
		p.deliverValues(d)
	case "chat":
		p.deliverLine(d)
	default:
		p.deliverResting(d)
	}
}

func (p *process) Heard(r overlay.Record, via identity.ClientID) {
	p.checkNotEnded(r.Seat, "hears a record of", r.From.Client)
	p.machine.Heard(p.now(), r, via)
}

func (p *process) Told(neighbor identity.ClientID, payload []byte) {
	p.machine.Told(p.now(), neighbor, payload)
}

func (p *process) WakeAt() time.Duration {
	if p.closed {
		return timing.Never
	}
	if p.values != nil {
		return min(p.machine.WakeAt(), p.values.WakeAt())
	}
	return p.machine.WakeAt()
}

func (p *process) Advance() {
	if p.closed {
		return
	}
	now := p.now()
	effects, neighbors := p.machine.Advance(now), p.member.Links()
	if p.room.onTurn != nil {
		p.room.onTurn(p, effects)
	}
	p.advanceResting(now, effects)
	for _, flood := range effects.Floods {
		if isBeat(flood.Record.Payload) {
			p.beats++
		}
		switch {
		case !flood.Farewell:
			p.member.Flood(flood.Record)
		case !p.noBye:
			p.byes++
			p.member.Farewell(flood.Record, p.saidBye)
		}
	}
	for _, tell := range effects.Tells {
		if !isPulse(tell.Payload) {
			p.notes++
		}
		neighbors.Tell(tell.To, tell.Payload)
	}
	for _, keep := range effects.Keeps {
		neighbors.Keep(keep.Neighbor, keep.Kept)
	}
	if effects.Probe {
		neighbors.Probe(now)
	}
	for _, event := range effects.Events {
		neighbors.Show(event.From.Client, event.Rung != liveness.Offline)
		p.see(event)
	}
	p.followKeys(effects.Keys)
}

// quit says bye, waits for that to arrive, and then ends the links in good order.
func (p *process) quit() {
	p.byes++
	p.act(func(time.Duration) { p.machine.Leave() })
	p.closed = true
	p.saidBye()
	p.member.Turn()
}

func (p *process) saidBye() {
	if p.byes--; p.byes == 0 && p.closed {
		p.member.Leave(func() { p.sim.Kill(true) })
	}
}
