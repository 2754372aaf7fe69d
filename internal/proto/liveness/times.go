package liveness

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// Times are durations since any fixed moment.
const (
	// Never is later than every time.
	Never   = timing.Never
	longAgo = timing.LongAgo
)

// With the default timings a unit is a second, and a crash goes like this,
// counted from the client's last pulse:
//
//	 5 s  Heartbeat       the next pulse is due
//	 7 s  pulseLateAfter  its partners check their links
//	10 s  inquireAfter    they ask their neighbors for a newer beat
//	11 s  doubtAfter      they broadcast a doubt
//	12 s  lostAfter       with another client lost too, a roll call follows
//	15 s  IdleAfter       everyone shows it idle

// unit is a tenth of the time between a missed heartbeat and idle, into which
// all checking must fit. It is taken to be enough for a message to cross the room.
func (t Timings) unit() time.Duration { return max((t.IdleAfter-t.Heartbeat)/10, time.Microsecond) }

// The ladder.

// inquireAfter is the silence after which neighbors are asked for newer records.
// It leaves them a unit to spare the room a doubt.
func (t Timings) inquireAfter() time.Duration { return t.doubtAfter() - t.unit() }

// inquiryGap is how often that is repeated, since any one inquiry may be too early.
func (t Timings) inquiryGap() time.Duration { return t.unit() }

// doubtAfter is the silence that a doubt stands for.
func (t Timings) doubtAfter() time.Duration { return t.IdleAfter - t.answerTime() }

// answerTime is how long a live client has to answer for its silence: enough for
// a doubt to go out, a beat to come back, and either to be missed and repaired.
func (t Timings) answerTime() time.Duration { return 4 * t.unit() }

// Pulses and polls.

// roundTrip is how long a neighbor has to answer a poll before its link is suspect.
func (t Timings) roundTrip() time.Duration { return 2 * t.unit() }

// pulseLateAfter is the gap between a partner's pulses that makes its link suspect.
func (t Timings) pulseLateAfter() time.Duration { return t.Heartbeat + t.roundTrip() }

// pulseFreshFor is how long a pulse shows that its sender is still pulsing: until
// the next has had time to arrive.
func (t Timings) pulseFreshFor() time.Duration { return t.Heartbeat + t.unit() }

// Doubts.

// watcherDoubtSpread is the longest that a watcher holds back a doubt. A client's
// few watchers miss it together, and the first to speak saves the others the trouble.
func (t Timings) watcherDoubtSpread() time.Duration { return t.unit() * 3 / 10 }

// roomDoubtSpread is the same for a promise that ran out, which the whole room
// notices together.
func (t Timings) roomDoubtSpread() time.Duration { return t.unit() }

// crossingTime is how soon after a beat a doubt is taken to have crossed it, and
// is ignored.
func (t Timings) crossingTime() time.Duration { return t.unit() }

// ownCrossingTime is the same for the beat's author. It is shorter, so that the
// author answers every doubt that a receiver may have counted.
func (t Timings) ownCrossingTime() time.Duration { return t.crossingTime() / 2 }

// longestToldSilence is the most silence that a neighbor's doubt counts for. It
// has been on its way for a unit at most, whatever is claimed.
func (t Timings) longestToldSilence() time.Duration { return t.doubtAfter() + t.unit() }

// doubtPassingGap is how often a neighbor's doubt of one client is passed on: often
// enough for each round of their inquiries, but not once for each of them.
func (t Timings) doubtPassingGap() time.Duration { return t.inquiryGap() / 2 }

// Roll calls.

// lostAfter is the silence at which a doubted client has had time to answer.
func (t Timings) lostAfter() time.Duration { return t.doubtAfter() + t.unit() }

// lostUntil is the silence past which it no longer counts towards a roll call. It
// counts for long enough to outlast the wait for the next one.
func (t Timings) lostUntil() time.Duration { return t.lostAfter() + t.rollCallGap() }

// rollCallGap is the least time between roll calls for lost clients, since each
// makes the whole room beat.
func (t Timings) rollCallGap() time.Duration { return 2 * t.Heartbeat }

// rollCallDelay leaves time for neighbors to pass on answers that were missed.
func (t Timings) rollCallDelay() time.Duration { return t.unit() / 5 }

// rollCallSpread is the most that is added at random, so that one client calls first.
func (t Timings) rollCallSpread() time.Duration { return t.unit() / 5 }

// rollCallEcho is how close together roll calls count as one, since each visits
// the whole roster.
func (t Timings) rollCallEcho() time.Duration { return t.unit() / 10 }

// Beats and promises.

// debutTime is how long a first beat waits for partners. A client that has restarted
// may be on the ladder meanwhile, so it is a small part of answerTime.
func (t Timings) debutTime() time.Duration { return min(t.unit()/2, longestDebut) }

// longestAnswerSpread bounds the time over which a room spreads its answers, so
// that the last is on its way before a doubted client counts as lost.
func (t Timings) longestAnswerSpread() time.Duration { return t.unit() * 7 / 10 }

// refreshGap is how often the room as a whole hears a beat that only renews a
// promise: every four minutes by default. Each costs a node as much as 20 s of
// pulses, and is only a last resort.
func (t Timings) refreshGap() time.Duration { return 48 * t.Heartbeat }

// newWatchersTime is how long a client that has lost its watchers has to name
// others. It notices at its next pulse, and its beat must then arrive.
func (t Timings) newWatchersTime() time.Duration { return t.Heartbeat + t.unit() }

// retraceGap is how often chains are traced for unvouched clients, since each
// trace visits the whole roster.
func (t Timings) retraceGap() time.Duration { return t.unit() / 2 }

// Repair.

// compareGap is the least time between comparisons of rosters. It is just under a
// heartbeat, so that a pulse that comes a little early does not lose its turn.
func (t Timings) compareGap() time.Duration { return t.Heartbeat * 9 / 10 }

// sameNeighborCompareGap keeps one neighbor that always differs from taking every turn.
func (t Timings) sameNeighborCompareGap() time.Duration { return 2 * t.compareGap() }

// offerGap is how long news gathers into one note. It is paid at each hop.
func (t Timings) offerGap() time.Duration { return t.unit() / 20 }

// repairTime is how long neighbors have to bring a missed state before the whole
// room is made to hear an ask.
func (t Timings) repairTime() time.Duration { return t.unit() }

// requestTimeout is how long a neighbor has to send a record that it offered. A
// short heartbeat makes the network no faster, so it has a floor.
func (t Timings) requestTimeout() time.Duration { return max(t.roundTrip(), greetingWait) }

// unreliableFor is how long one that failed to is not relied on, and so how rarely
// it can hold up a repair.
func (t Timings) unreliableFor() time.Duration { return 12 * t.Heartbeat }

// Sleep.

// shortestSleep is how late a timer must be to show a sleep. The floor keeps a
// busy machine with a very short heartbeat from taking every late timer for one.
func (t Timings) shortestSleep() time.Duration { return max(2*t.unit(), 100*time.Millisecond) }
