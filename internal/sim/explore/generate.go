package explore

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/sim"
)

// eventful is how long a history has steps for. With quietTime it lasts five minutes.
const eventful = 3 * time.Minute

// An author makes up one history. It keeps a rough idea of who is running, so that
// most steps do something.
type author struct {
	dice    *rand.Rand
	steps   []Step
	now     time.Duration
	size    int
	running []Client
}

// Generate returns the history of a seed, in a room of smallest to largest clients.
func Generate(seed uint64, smallest, largest int) History {
	a := &author{dice: rand.New(rand.NewPCG(seed, 0))}
	a.size = smallest + a.dice.IntN(largest-smallest+1)
	h := History{Seed: seed, Quality: a.quality()}
	a.gather()
	if a.oneIn(4) {
		a.claim() // so that troubles find a holder and waiters
	}
	// A history has only some kinds of trouble, which therefore pile up.
	troubles := slices.DeleteFunc(slices.Clone(allTroubles), func(func(*author)) bool { return a.oneIn(2) })
	pace := a.dice.IntN(len(paces))
	for a.pause(pace); len(troubles) > 0 && a.now < eventful; a.pause(pace) {
		pick(a, troubles...)(a)
	}
	a.addTraffic()
	// With dice of its own, an owner only adds to the history that the seed has without one.
	a.dice = rand.New(rand.NewPCG(seed, 1))
	if h.Owned = a.oneIn(3); h.Owned {
		a.addOwner()
	}
	a.dice = rand.New(rand.NewPCG(seed, 2))
	a.addResting()
	a.dice = rand.New(rand.NewPCG(seed, 3))
	a.addLeaves()
	h.Steps = slices.DeleteFunc(a.steps, func(s Step) bool { return s.At >= eventful })
	slices.SortStableFunc(h.Steps, func(x, y Step) int { return int(x.At - y.At) })
	return h
}

func pick[T any](a *author, choices ...T) T { return choices[a.dice.IntN(len(choices))] }

func (a *author) oneIn(n int) bool { return a.dice.IntN(n) == 0 }

func (a *author) upTo(most time.Duration) time.Duration {
	return time.Duration(a.dice.Int64N(int64(most))).Truncate(time.Millisecond)
}

func (a *author) quality() sim.Quality {
	const ms = time.Millisecond
	return sim.Quality{
		Latency: pick(a, ms, 20*ms, 20*ms, 60*ms), Jitter: pick(a, 0, 10*ms),
		Loss: pick(a, 0, 0, 0.01), Reorder: pick(a, 0, 0.1), Miss: pick(a, 0, 0.01, 0.05),
	}
}

// paces has the longest gaps between troubles to pick from: some come in one breath,
// some while the last is being noticed, and some in a room that is calm again.
var paces = [][]time.Duration{
	{100 * time.Millisecond, 5 * time.Second, 20 * time.Second, time.Minute},
	{5 * time.Second, 20 * time.Second, 2 * time.Minute},
	{2 * time.Minute},
}

func (a *author) pause(pace int) { a.now += a.upTo(pick(a, paces[pace]...)) }

// later picks when a trouble ends: before it is noticed, before links time out, or after.
func (a *author) later() time.Duration {
	return a.now + a.upTo(pick(a, 12*time.Second, 40*time.Second, 150*time.Second))
}

func (a *author) add(at time.Duration, verb Verb, who ...Client) *Step {
	a.steps = append(a.steps, Step{At: at, Who: who, Verb: verb, Other: Nobody})
	return &a.steps[len(a.steps)-1]
}

// some returns up to count clients that are running, and one if none is.
func (a *author) some(count int) []Client {
	if len(a.running) == 0 {
		return []Client{0}
	}
	all := slices.Clone(a.running)
	a.dice.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return slices.Sorted(slices.Values(all[:min(count, len(all))]))
}

func (a *author) one() Client { return a.some(1)[0] }

// few is mostly one client, and else up to a third of the room.
func (a *author) few() []Client {
	if a.oneIn(4) {
		return a.some(1 + a.dice.IntN(a.size/3+1))
	}
	return a.some(1)
}

// gather starts the room, by one client's ticket or by anyone's.
func (a *author) gather() {
	span, star := pick(a, time.Second, 10*time.Second), a.oneIn(2)
	a.add(0, Joins, 0)
	a.running = []Client{0}
	for c := Client(1); int(c) < a.size; c++ {
		a.now += a.upTo(2 * span / time.Duration(a.size))
		inviter := Client(0)
		if !star {
			inviter = a.one()
		}
		a.start(a.now, c, inviter)
		a.running = append(a.running, c)
	}
}

func (a *author) start(at time.Duration, c, inviter Client) {
	verb := pick(a, Joins, Joins, Joins, Joins, Joins, Joins, Joins, JoinsConfigured, JoinsPlain, Observes)
	if step := a.add(at, verb, c); inviter != c {
		step.Other = inviter
	}
}

var allTroubles = []func(*author){
	(*author).end, (*author).exodus, (*author).restart, (*author).halt, (*author).hide,
	(*author).partition, (*author).cut, (*author).move, (*author).claim,
}

func (a *author) end() {
	who := a.few()
	a.add(a.now, pick(a, Quits, Quits, Crashes, Crashes, Resets), who...)
	a.running = slices.DeleteFunc(a.running, func(c Client) bool { return slices.Contains(who, c) })
}

// exodus has clients go one after another, each before the last has been missed.
func (a *author) exodus() {
	at := a.now
	for range 2 + a.dice.IntN(2) {
		c := a.one()
		a.add(at, pick(a, Quits, Crashes, Hides, Vanishes, Vanishes), c)
		a.running = slices.DeleteFunc(a.running, func(other Client) bool { return other == c })
		at += a.upTo(8 * time.Second)
	}
}

// restart starts any client again, whether or not it has ended.
func (a *author) restart() {
	c := Client(a.dice.IntN(a.size))
	a.start(a.now, c, a.one())
	if !slices.Contains(a.running, c) {
		a.running = append(a.running, c)
	}
}

func (a *author) halt() {
	who := a.few()
	a.add(a.now, pick(a, Pauses, Sleeps), who...)
	a.add(a.later(), Wakes, who...)
}

func (a *author) hide() {
	who := a.few()
	a.add(a.now, pick(a, Hides, Vanishes), who...)
	if a.oneIn(2) {
		a.add(a.later(), Shows, who...)
	}
}

func (a *author) partition() {
	a.add(a.now, Parts, a.some(pick(a, 1, 1+a.dice.IntN(a.size/2+1)))...)
	a.add(a.later(), Heals)
}

func (a *author) cut() {
	a.add(a.now, pick(a, Mutes, Cuts), a.few()...).Other = a.one()
	a.add(a.later(), Heals)
}

// move changes a state several times, so quickly that the changes can overtake each other.
func (a *author) move() {
	who, at := a.few(), a.now
	for range 1 + a.dice.IntN(4) {
		a.add(at, pick(a, Moves, Moves, Moves, Types), who...)
		at += a.upTo(40 * time.Millisecond)
	}
}

func (a *author) claim() {
	key := pick(a, "job", "job", "lock")
	for _, c := range a.some(1 + a.dice.IntN(3)) {
		a.add(a.now+a.upTo(3*time.Second), Claims, c).Key = key
		if a.oneIn(4) {
			a.add(a.later(), Releases, c).Key = key
		}
	}
}
