package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/internal/sim"
)

// A Failure is a promise that was broken.
type Failure struct {
	// Check names the promise.
	Check  string
	At     time.Duration
	Detail string
}

func (f *Failure) Error() string { return fmt.Sprintf("%s, at %v: %s", f.Check, f.At, f.Detail) }

// Play runs a history until its room is quiet, and returns the first failure or
// nil. Trace, unless nil, is given a line for everything that happens.
func Play(h History, trace func(line string)) *Failure {
	r := newRoom(h.Seed, h.Quality, clientsIn(h.Steps), trace)
	r.retains = slices.ContainsFunc(h.Steps, func(s Step) bool { return s.Verb == Retains })
	if h.Owned {
		r.seatEveryone()
	}
	for _, step := range h.Steps {
		r.runUntil(step.At)
		r.take(step)
	}
	r.runUntil(eventful)
	r.settle()
	return r.failure
}

// clientsIn counts the clients up to the last that a step names.
func clientsIn(steps []Step) (size int) {
	for _, step := range steps {
		size = max(size, int(step.Other)+1)
		for _, c := range step.Who {
			size = max(size, int(c)+1)
		}
	}
	return size
}

// A Room is clients on a simulated network, and the checks on them.
type Room struct {
	net      *sim.Network
	quality  sim.Quality
	machines []machine // by client
	failure  *Failure
	truth
	contest contest
	owned   bool
	retains bool // whether its clients have retained values
	// unsettled is true while the end of a seat has yet to be noted as a disturbance.
	unsettled bool
	// messages numbers all that is sent on channels, and stamps has those of ordered ones.
	messages  uint64
	stamps    map[uint64]order.Stamp
	lastMoves []lastMove
	// onTurn, unless nil, is shown what a process is about to do.
	onTurn func(*process, *session.Effects[document])
}

// A machine is what outlasts a client's processes.
type machine struct {
	host           *sim.Host
	process        *process // nil unless one is running
	epoch, version uint64
	profile
}

func newRoom(seed uint64, quality sim.Quality, size int, trace func(string)) *Room {
	r := &Room{quality: quality, machines: make([]machine, size), truth: newTruth(), stamps: map[uint64]order.Stamp{}}
	r.net = sim.New(sim.Config{
		Seed: seed, Quality: quality, Clients: rosterLimit, SpareValues: true, Trace: trace, Describe: r.describe, Origin: origin,
		Faulted: func(receiver, sender *sim.Host) {
			r.fail("honesty", "%s holds a frame against %s", receiver.Self.Client, sender.Self.Client)
		},
	})
	for c := range r.machines {
		name := Client(c).String()
		r.machines[c].host = r.net.AddHost(ephemeral.Sender{Agent: identity.AgentID(name), Client: identity.ClientID(name)})
	}
	return r
}

func (r *Room) fail(check, format string, args ...any) {
	if r.failure == nil {
		r.failure = &Failure{Check: check, At: r.net.Now(), Detail: fmt.Sprintf(format, args...)}
	}
}

// processes visits those that are running or halted.
func (r *Room) processes(visit func(*process) bool) {
	for i := range r.machines {
		if p := r.machines[i].process; p != nil && !visit(p) {
			return
		}
	}
}

// runUntil stops within a second of a failure.
func (r *Room) runUntil(end time.Duration) {
	for r.failure == nil && r.net.Now() < end {
		r.net.RunUntil(min(end, r.net.Now()+time.Second))
		r.watchContest()
		r.checkLastValues()
		r.checkDoors()
	}
}

// take plays a step now, whatever its time.
func (r *Room) take(step Step) {
	if r.failure != nil {
		return
	}
	if r.net.Tracing() {
		step.At = r.net.Now()
		r.net.Trace("step: " + step.String())
	}
	if !step.Verb.disturbs() {
		r.act(step)
		return
	}
	r.checkAllShownInTime()
	r.beforeDisturbance()
	switch step.Verb {
	case Parts, Mutes, Cuts, Heals:
		r.rewire(step)
	default:
		r.act(step)
	}
	if step.Verb != Removes {
		r.steppedAt = r.net.Now()
	}
	r.afterDisturbance(step)
}

func (r *Room) rewire(step Step) {
	var hosts []*sim.Host
	for _, c := range step.Who {
		hosts = append(hosts, r.machines[c].host)
	}
	switch step.Verb {
	case Heals:
		r.net.Heal()
	case Parts:
		r.net.Partition(hosts...)
	default:
		other := r.machines[step.Other].host
		for _, host := range slices.DeleteFunc(hosts, func(h *sim.Host) bool { return h == other }) {
			if r.net.Cut(sim.Path{From: host, To: other}); step.Verb == Cuts {
				r.net.Cut(sim.Path{From: other, To: host})
			}
		}
	}
}

func (r *Room) act(step Step) {
	for _, c := range step.Who {
		switch p := r.machines[c].process; {
		case step.Verb.starts():
			r.start(c, step)
		case step.Verb.needsOwner():
			r.editProfile(c, step)
		case p == nil:
		case step.Verb == Crashes, step.Verb == Resets:
			p.sim.Kill(step.Verb == Resets)
			r.machines[c].process = nil
		case p.awake():
			r.actAwake(p, step)
		case step.Verb == Wakes:
			p.woken = true
			p.host.SetHalt(sim.Running)
		}
	}
}

func (r *Room) start(c Client, step Step) {
	m := &r.machines[c]
	m.host.Kill()
	var inviter *machine
	if step.Other != Nobody && step.Other != c {
		inviter = &r.machines[step.Other]
	}
	if m.host.Given = nil; inviter != nil && step.Verb == JoinsConfigured {
		m.host.Given = []*sim.Host{inviter.host}
	}
	m.host.Skew = m.skew
	m.process = r.newProcess(c, step.Verb)
	if inviter != nil {
		if step.Verb != JoinsConfigured {
			m.process.member.Invite(inviter.host)
		}
		m.process.views[step.Other].known = inviter.process
	}
	m.process.recall(step)
	m.process.member.Turn()
}

func (r *Room) actAwake(p *process, step Step) {
	switch step.Verb {
	case Quits:
		p.noBye = false
		p.quit()
		r.machines[p.self].process = nil
	case Pauses:
		p.host.SetHalt(sim.Stopped)
	case Sleeps:
		p.host.SetHalt(sim.Suspended)
	case Hides, Vanishes, Shows:
		p.noBye = step.Verb == Vanishes
		p.act(func(time.Duration) { p.write(func(s *state) { s.hidden = step.Verb != Shows }) })
	case Moves:
		p.act(func(time.Duration) { p.write(func(*state) {}) })
	case Types:
		p.act(func(now time.Duration) {
			p.write(func(s *state) { s.typing = true })
			p.machine.ExpireActivity(now, typing, 0)
			p.machine.ReportInput(now, awayAfter)
		})
	case Claims:
		p.claim(step.Key)
	case Releases:
		p.release(step.Key)
	case Points:
		p.point(step.Key, strokeMoves)
	case Retains:
		p.retain(step.Key)
	case Clears:
		p.clear(step.Key)
	case Says:
		p.say()
	case Withholds:
		p.member.Withhold(sim.Silent)
	case Teases:
		p.member.Withhold(sim.Teasing)
	}
}
