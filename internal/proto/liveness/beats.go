package liveness

import (
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// Changes go out at once, up to 10 together and then 20 a second. Those in
	// between are merged, so that a busy loop cannot trip a receiver's rate limit.
	changeCost  = 50 * time.Millisecond
	changeBurst = 10 * changeCost
	// A promise lasts a refresh gap for each member of the room, counting at least
	// smallestShare, so that a small room does not use up the whole of that budget.
	smallestShare = 16
	// maxPromise, with its jitter, still fits in 32 bits of milliseconds.
	maxPromise = 30 * 24 * time.Hour
	// When all must answer, each takes up to answerSlot for each member, but
	// no more than maxSpread.
	answerSlot = 5 * time.Millisecond
	maxSpread  = 700 * time.Millisecond
)

// beats decides when this client beats, and what it promises.
type beats struct {
	env     *env
	own     *own
	out     *outbox
	roster  *roster
	budgets *budgets

	nextAt      time.Duration
	withState   bool          // whether the next beat must have the state
	stateSentAt time.Duration // when a beat last had it
	refreshAt   time.Duration // when the last promise runs out
	changes     timing.Allowance
}

func (b *beats) publish(state []byte) {
	b.own.state = state
	b.own.stateHash = hash(state)
	b.sendStateBy(max(b.env.now, b.changes.ReadyAt(changeCost, changeBurst)))
}

func (b *beats) fallSilent() {
	*b.own = unseen()
	b.nextAt = Never
}

// sendBy has a visible client beat no later than at.
func (b *beats) sendBy(at time.Duration) {
	if b.own.visible() {
		b.nextAt = min(b.nextAt, at)
	}
}

// sendStateBy is sendBy for a beat that has the state.
func (b *beats) sendStateBy(at time.Duration) {
	b.includeState()
	b.sendBy(at)
}

// includeState has a visible client's next beat carry its state.
func (b *beats) includeState() {
	if b.own.visible() {
		b.withState = true
	}
}

// sendSoon has the client beat after delay, but at most once in a heartbeat, so
// that nobody can make it cost more than a plain one.
func (b *beats) sendSoon(delay time.Duration) {
	b.sendBy(max(b.env.now+delay, b.own.beatenAt+b.env.timings.Heartbeat))
}

// draft signs a beat that only gives this client a place in its own summaries, and has
// the real one sent by a time.
func (b *beats) draft(sendBy time.Duration) {
	beat := &pb.Beat{HeartbeatMs: toMillis(b.env.timings.Heartbeat), Body: &pb.Beat_State{State: b.own.state}}
	b.own.latest = b.out.sign(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}})
	b.own.announcedHash = b.own.stateHash
	b.own.drafted = true
	b.withState = true
	b.nextAt = sendBy
}

// send beats now. With watchers the beat makes a promise.
func (b *beats) send(takesPartners bool, watchers []key) {
	now, heartbeat := b.env.now, b.env.timings.Heartbeat
	beat := &pb.Beat{HeartbeatMs: toMillis(heartbeat), Pulses: takesPartners, Watchers: watchers}
	if b.withState {
		beat.Body = &pb.Beat_State{State: b.own.state}
	} else {
		beat.Body = &pb.Beat_StateHash{StateHash: b.own.stateHash}
	}
	b.nextAt = now + heartbeat
	if len(watchers) > 0 {
		beat.PromiseMs = toMillis(b.pickPromise())
		b.nextAt = now + fromMillis(beat.PromiseMs)
		b.refreshAt = b.nextAt
	}

	b.own.latest = b.out.flood(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}})
	b.own.drafted = false
	b.own.beatenAt = now
	b.own.watchers = watchers
	if b.withState {
		b.own.stateBeat = b.own.latest
		b.own.announcedHash = b.own.stateHash
		b.withState = false
		b.stateSentAt = now
		b.changes.Owe(now, changeCost)
	}
}

// pickPromise picks how long to promise. A beat that is not itself a refresh
// picks any phase, so that a room that beat together does not refresh together.
func (b *beats) pickPromise() time.Duration {
	gap := b.env.timings.refreshGap()
	period := min(gap*time.Duration(max(b.roster.size(), smallestShare)), maxPromise)
	if b.env.now >= b.refreshAt {
		return period*3/4 + b.env.upTo(period/2) // a period, give or take a quarter
	}
	return gap + b.env.upTo(period)
}

// spread is the time over which a whole room's answers are spread.
func (b *beats) spread() time.Duration {
	return min(answerSlot*time.Duration(b.roster.size()), maxSpread, b.env.timings.longestAnswerSpread())
}

// answerAsk has the client beat with its state: soon, or within a heartbeat if the
// asker has asked too often.
func (b *beats) answerAsk(asker key, via *neighbor) {
	now, spread := b.env.now, b.spread()
	rest := max(spread, changeCost)
	coming := b.withState && b.nextAt <= max(now+spread, b.stateSentAt+rest)
	if coming || !b.own.visible() {
		return
	}
	if !b.budgets.spendOnAnswer(asker, via) {
		rest = max(rest, b.env.timings.Heartbeat)
	}
	b.sendStateBy(max(now+b.env.upTo(spread), b.stateSentAt+rest))
}
