package liveness

import (
	"maps"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

const (
	// Changes go out at once, up to 10 together and then 20 a second. Those in
	// between are merged, so that a busy loop cannot trip a receiver's rate limit.
	changeCost  = 50 * time.Millisecond
	changeBurst = 10 * changeCost
	// A watched client beats once in this many heartbeats for each member of the
	// room, so that the room as a whole hears one such refresh in four minutes.
	// Each costs a node as much as 20 s of pulses, and is only a last resort.
	refreshBeats = 48
	// smallestShare keeps a small room from using up the whole of that budget.
	smallestShare = 16
	// maxPromise, with its jitter, still fits in 32 bits of milliseconds.
	maxPromise = 30 * 24 * time.Hour
	// When all must answer, each takes up to answerSlot for each member, but
	// no more than maxSpread.
	answerSlot = 5 * time.Millisecond
	maxSpread  = 700 * time.Millisecond
	// maxNamed is how many clients one Ask or Doubt names. More means everyone.
	maxNamed = 256
	// A client asks for missing states up to ownAskBurst times together, and then
	// once a heartbeat, however many beats without a state it is sent.
	ownAskBurst = 16
)

// voice is what this client broadcasts about itself, and asks of others.
type voice struct {
	state     []byte // nil while unseen
	stateHash uint64
	// latest and stateBeat are its records for passing on, and said is the hash
	// of the state that they hold.
	latest, stateBeat overlay.Record
	said              uint64
	beatenAt          time.Duration
	answeredAt        time.Duration // when a beat last had the state
	named             []key         // the watchers that its promise rests on
	refreshAt         time.Duration
	changes           allowance

	beatAt    time.Duration
	withState bool // whether the next beat must have the state

	missing map[key]bool // clients whose state is to be asked for
	askAt   time.Duration
	ownAsks allowance
}

func newVoice() voice {
	return voice{beatenAt: longAgo, answeredAt: longAgo, refreshAt: Never, beatAt: Never, missing: map[key]bool{}, askAt: Never}
}

// Publish sets the client's state, which it keeps, and makes the client visible
// until [Machine.Bye].
func (m *Machine[S]) Publish(now time.Duration, state []byte) {
	m.now = now
	if m.state == nil {
		m.chooseAt = now
		if len(m.entries) > 0 {
			m.departed(m.self) // promises may name it from before it was unseen
		}
	}
	m.state, m.stateHash = state, hash(state)
	m.beatBy(max(now, m.changes.readyAt(changeCost, changeBurst)), true)
}

// Bye makes the client fall silent, and returns its goodbye unless it was unseen.
func (m *Machine[S]) Bye(now time.Duration) (r overlay.Record, owed bool) {
	m.now = now
	if owed = m.said != 0; owed {
		r = m.sign(&pb.Frame{Kind: &pb.Frame_Bye{Bye: &pb.Bye{}}})
		m.departed(m.self)
	}
	m.fallSilent()
	return r, owed
}

func (m *Machine[S]) fallSilent() {
	m.state, m.named, m.beatAt, m.beatenAt = nil, nil, Never, longAgo
	m.latest, m.stateBeat, m.said = overlay.Record{}, overlay.Record{}, 0
	for _, n := range m.neighbors {
		m.part(n)
	}
}

// beatBy has a visible client beat no later than at.
func (m *Machine[S]) beatBy(at time.Duration, withState bool) {
	if m.state != nil {
		m.beatAt, m.withState = min(m.beatAt, at), m.withState || withState
	}
}

// beatSoon has the client beat after delay, but at most once in a heartbeat, so
// that nobody can make it cost more than a plain one.
func (m *Machine[S]) beatSoon(delay time.Duration) {
	m.beatBy(max(m.now+delay, m.beatenAt+m.config.Timings.Heartbeat), false)
}

func (m *Machine[S]) advanceVoice() {
	if m.due(&m.beatAt) && len(m.neighbors) > 0 { // a first link brings a beat
		m.beat()
	}
	if m.due(&m.askAt) && len(m.missing) > 0 {
		m.ownAsks.owe(m.now, m.config.Timings.Heartbeat)
		m.ask(namesOf(m.missing))
	}
}

func (m *Machine[S]) beat() {
	heartbeat := m.config.Timings.Heartbeat
	beat := &pb.Beat{HeartbeatMs: toMillis(heartbeat), Pulses: m.partnering(), Body: &pb.Beat_StateHash{StateHash: m.stateHash}}
	if m.withState {
		beat.Body = &pb.Beat_State{State: m.state}
	}
	m.beatAt = m.now + heartbeat
	if m.named = m.watchers(); len(m.named) > 0 {
		beat.Watchers, beat.PromiseMs = m.named, toMillis(m.nextRefresh())
		m.beatAt = m.now + fromMillis(beat.PromiseMs)
		m.refreshAt = m.beatAt
	}
	m.latest, m.beatenAt = m.flood(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}), m.now
	if m.withState {
		m.stateBeat, m.said, m.answeredAt, m.withState = m.latest, m.stateHash, m.now, false
		m.changes.owe(m.now, changeCost)
	}
}

// nextRefresh picks how long to promise. A beat that is not itself a refresh
// picks any phase, so that a room that beat together does not refresh together.
func (m *Machine[S]) nextRefresh() time.Duration {
	heartbeat := m.config.Timings.Heartbeat
	period := min(refreshBeats*heartbeat*time.Duration(max(m.size(), smallestShare)), maxPromise)
	if m.now >= m.refreshAt {
		return period*3/4 + m.upTo(period/2)
	}
	return refreshBeats*heartbeat + m.upTo(period)
}

// spread is the time over which a whole room's answers are spread.
func (m *Machine[S]) spread() time.Duration {
	return min(answerSlot*time.Duration(m.size()), maxSpread, m.config.Timings.unit()*7/10)
}

func (m *Machine[S]) heardAsk(clients []key, asker key, via *neighbor) {
	if len(clients) == 0 {
		clear(m.missing)
	}
	for _, client := range clients {
		delete(m.missing, client)
	}
	if len(clients) == 0 || slices.Contains(clients, m.self) {
		m.answer(asker, via)
	}
}

// answer has the client beat with its state: soon, or within a heartbeat if the
// asker has asked too often.
func (m *Machine[S]) answer(asker key, via *neighbor) {
	rest := max(m.spread(), changeCost)
	if coming := m.withState && m.beatAt <= max(m.now+m.spread(), m.answeredAt+rest); coming || m.state == nil {
		return
	}
	if !m.mayAnswer(asker, via) {
		rest = max(rest, m.config.Timings.Heartbeat)
	}
	m.beatBy(max(m.now+m.upTo(m.spread()), m.answeredAt+rest), true)
}

// miss sets about getting a client's state: from neighbors, or else from itself.
func (m *Machine[S]) miss(client key) {
	wait := m.backOff(m.spread())
	if slices.ContainsFunc(m.neighbors, (*neighbor).speaks) {
		m.offer(client)
		wait += m.config.Timings.unit()
	}
	heartbeat := m.config.Timings.Heartbeat
	at := max(m.now+wait, m.ownAsks.readyAt(heartbeat, ownAskBurst*heartbeat))
	m.missing[client], m.askAt = true, min(m.askAt, at)
}

func (m *Machine[S]) ask(clients []key) {
	m.flood(&pb.Frame{Kind: &pb.Frame_Ask{Ask: &pb.Ask{Clients: clients}}})
	clear(m.missing)
}

// namesOf lists a set for an Ask or a Doubt, where none means everyone.
func namesOf(set map[key]bool) []key {
	if len(set) > maxNamed {
		return nil
	}
	return slices.Sorted(maps.Keys(set))
}
