package presence_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

// An absence takes a member out of the room until its result is called.
type absence func(c *crowd, m *member) (comeBack func())

// asleep has the network come back a little later than the process.
func asleep(suspended bool) absence {
	return func(_ *crowd, m *member) func() {
		m.Pause()
		thaw := m.room.Freeze(suspended)
		return func() {
			thaw()
			time.Sleep(500 * time.Millisecond)
			m.Resume()
		}
	}
}

func cutOff(c *crowd, m *member) func() {
	c.Partition(m.Node)
	return c.Heal
}

var absences = map[string]absence{"stopped": asleep(false), "suspended": asleep(true), "cut off": cutOff}

// inEachAbsence runs story for each absence, in a room of two and in larger ones.
func inEachAbsence(t *testing.T, story func(*crowd, absence)) {
	for name, absent := range absences {
		for _, size := range []int{2, 3, 10} {
			t.Run(fmt.Sprintf("%s/peers=%d", name, size), func(t *testing.T) {
				inCrowd(t, size, simnet.Config{}, func(c *crowd) { story(c, absent) })
			})
		}
	}
}

// claim queues for a key, waits until that has settled, and counts its losses.
func (c *crowd) claim(m *member) (claim *presence.Claim, losses *atomic.Int64) {
	claim, losses = must(m.room.Claim("job")), new(atomic.Int64)
	go func() {
		for held := range claim.Watch(c.Context()) {
			if !held {
				losses.Add(1)
			}
		}
	}()
	time.Sleep(10 * time.Second)
	return claim, losses
}

func TestClientThatWakesAsksBeforeItTimesAnyoneOut(t *testing.T) {
	for name, config := range map[string]presence.Config{"watched": {}, "plain": {BroadcastHeartbeats: true}} {
		for _, nap := range []time.Duration{20 * time.Second, 70 * time.Second, time.Hour} {
			t.Run(fmt.Sprint(name, "/", nap), func(t *testing.T) {
				inCrowd(t, 1, simnet.Config{}, func(c *crowd) {
					for range 4 {
						c.join(config)
					}
					time.Sleep(30 * time.Second)
					start, sleeper, crasher := time.Now(), c.members[0], c.members[4]
					c.members = c.members[:4]
					wake := asleep(false)(c, sleeper)
					crasher.Crash()
					time.Sleep(nap)
					wake()
					c.agreeWithin(time.Minute, c.members)
					for _, rung := range []presence.Liveness{presence.Idle, presence.Stale, presence.Offline} {
						for _, m := range c.members {
							if at := sleeper.fellAt(m, rung); at.After(start) {
								c.Fatalf("it showed %v %s after %v", m, rung, at.Sub(start))
							}
						}
					}
				})
			})
		}
	}
}

func (m *member) fellAt(subject *member, rung presence.Liveness) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fell[fall{subject.Self().Client, rung}]
}

func TestClientThatWasSuspendedAsksAtOnce(t *testing.T) {
	onStage(t, func(s *stage) {
		w, ana := s.wire(), s.join(presence.Config{Availability: presence.Invisible})
		time.Sleep(time.Minute)
		w.read()
		thaw := ana.Freeze(true)
		time.Sleep(time.Hour)
		thaw()
		sent := w.read()
		wantEqual(s, "it asked, and only that", len(sent) == 1 && frameOf(sent[0]).GetAsk() != nil, true)
	})
}

func TestWaiterThatWasAwayLeavesTheKeyWithItsHolder(t *testing.T) {
	inEachAbsence(t, func(c *crowd, absent absence) {
		holder, losses := c.claim(c.members[0])
		waiter, _ := c.claim(c.members[1])
		for _, away := range []time.Duration{58 * time.Second, 62 * time.Second, 70 * time.Second, 10 * time.Minute} {
			comeBack := absent(c, c.members[1])
			time.Sleep(away)
			comeBack()
			time.Sleep(20 * time.Second)
			wantEqual(c, fmt.Sprint("held after ", away), held(holder, waiter), []bool{true, false})
			wantEqual(c, "the holder's losses", losses.Load(), 0)
		}
	})
}

func TestHolderThatWasAwayYieldsToItsSuccessor(t *testing.T) {
	inEachAbsence(t, func(c *crowd, absent absence) {
		if len(c.members) == 2 && strings.Contains(c.Name(), "cut_off") {
			c.Skip("each has lost every link, so the holder keeps the key")
		}
		holder, _ := c.claim(c.members[0])
		waiter, losses := c.claim(c.members[1])
		comeBack := absent(c, c.members[0])
		time.Sleep(70 * time.Second)
		comeBack()
		time.Sleep(20 * time.Second)
		wantEqual(c, "held", held(holder, waiter), []bool{false, true})
		wantEqual(c, "the successor's losses", losses.Load(), 0)
	})
}

func TestHolderKeepsTheKeyThroughAnAbsenceThatNobodyTookItIn(t *testing.T) {
	inEachAbsence(t, func(c *crowd, absent absence) {
		holder, losses := c.claim(c.members[0])
		waiter, _ := c.claim(c.members[1])
		comeBack := absent(c, c.members[0])
		time.Sleep(35 * time.Second)
		comeBack()
		time.Sleep(2 * time.Minute)
		wantEqual(c, "held", held(holder, waiter), []bool{true, false})
		wantEqual(c, "the holder's losses", losses.Load(), 0)
	})
}

func TestKeyPassesOnWhenItsHolderCrashes(t *testing.T) {
	for _, size := range []int{2, 3} {
		inCrowd(t, size, simnet.Config{}, func(c *crowd) {
			c.claim(c.members[0])
			waiter, _ := c.claim(c.members[1])
			c.members[0].Crash()
			time.Sleep(54 * time.Second)
			wantEqual(c, "held while the holder decays", held(waiter), []bool{false})
			time.Sleep(7 * time.Second)
			wantEqual(c, "held once it is offline", held(waiter), []bool{true})
		})
	}
}

func TestWaiterSettlesAnewAfterSleeping(t *testing.T) {
	for _, suspended := range []bool{false, true} {
		inCrowd(t, 3, simnet.Config{}, func(c *crowd) {
			sleeper := must(c.members[0].room.Claim("job"))
			wake := asleep(suspended)(c, c.members[0])
			time.Sleep(70 * time.Second)
			holder, _ := c.claim(c.members[1])
			wake()
			for range 200 {
				wantEqual(c, "held", held(holder, sleeper), []bool{true, false})
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}

// The first release yields to any greater number, and its holders have at least 2.
func TestKeyTakenOutOfTouchHasANumberBelowAnyOtherHolders(t *testing.T) {
	onStage(t, func(s *stage) {
		const holding = `{"activities":[{"type":"claim","id":"job","held":true,"number":2}]}`
		ana, w := s.join(presence.Config{}), s.wire()
		w.write(beatWith(holding))
		claim := must(ana.Claim("job"))
		time.Sleep(5 * time.Minute)
		wantEqual(s, "held in its absence", held(claim), []bool{true})
		shown := ana.sees(ana.id).Activities[0].Fields["number"]
		wantEqual(s, "number", fmt.Sprint(shown), "1")
		w.write(beatWith(holding))
		wantEqual(s, "held on its return", held(claim), []bool{false})
	})
}
