package p2p

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// A connection may make noiseRate units of noise a second. The burst covers
	// what was on its way when a busy dataset was left.
	noiseRate  = 1000
	noiseBurst = 16 << 10
	// noiseBytes is how many bytes make one more unit.
	noiseBytes = 1 << 10

	// banTime is how long a peer that kept sending invalid envelopes is refused.
	banTime = time.Minute
	// directRateFactor, times the inbound rate, is how fast a peer's direct
	// messages are read. They cost no signature check and are not forwarded.
	directRateFactor = 20
)

// A noiseBudget paces what a connection sends that no dataset pays for: new
// streams, subscriptions, gossipsub's control messages, and broadcasts with no
// link. The work is done first, and the connection is then read no further until
// it is paid off. So the pace is the same whether or not a topic is one of ours.
type noiseBudget struct{ limiter *rate.Limiter }

func newNoiseBudget() noiseBudget { return noiseBudget{rate.NewLimiter(noiseRate, noiseBurst)} }

func (b noiseBudget) charge(items, bytes int) {
	if units := items + bytes/noiseBytes; units > 0 {
		b.limiter.ReserveN(time.Now(), min(units, noiseBurst))
	}
}

// await waits until nothing is owed, and reports whether ctx is still live.
func (b noiseBudget) await(ctx context.Context) bool {
	for {
		owed := -b.limiter.Tokens()
		if owed < 1 {
			return true
		}
		if !tasks.Sleep(ctx, time.Duration(owed*float64(time.Second)/noiseRate), nil) {
			return false
		}
	}
}

// An account is what one peer may cost one dataset. It outlasts links and
// connections, so that making a new one buys nothing.
type account struct {
	// strikes is spent by invalid envelopes, newcomers by unknown authors, links
	// by the links that the peer opens, and direct by its direct messages.
	strikes, newcomers, links, direct *rate.Limiter

	// Guarded by room.mu.
	bannedUntil time.Time
	// Until welcomeUntil its broadcasts count though it has no link: they travel
	// beside the link, and can overtake its start or trail its end.
	welcomeUntil time.Time
}

// account needs r.mu.
func (r *room) account(id peer.ID) *account {
	if l := r.links[id]; l != nil {
		return l.account
	}
	a, ok := r.accounts.Get(id)
	if !ok {
		perSecond := r.node.config.InboundRate
		a = &account{
			strikes: rate.NewLimiter(1, 32), newcomers: rate.NewLimiter(50, 1024), links: rate.NewLimiter(4, 32),
			direct: rate.NewLimiter(rate.Limit(directRateFactor*perSecond), perSecond),
		}
		r.accounts.Add(id, a)
	}
	return a
}

func (a *account) banned() bool { return time.Now().Before(a.bannedUntil) }

// welcome lets a peer's broadcasts count for as long as a handshake can take.
func (a *account) welcome() { a.welcomeUntil = time.Now().Add(handshakeTimeout) }

// welcomed returns a peer's account if its broadcasts count, and otherwise nil.
func (r *room) welcomed(id peer.ID) *account {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, ok := r.accounts.Peek(id)
	if l := r.links[id]; l != nil {
		a = l.account
	} else if !ok || time.Now().After(a.welcomeUntil) {
		return nil
	}
	if a.banned() {
		return nil
	}
	return a
}

// strike scores an invalid envelope against the peer that brought it. Members
// check before they forward, so an honest one brings none. A ban ends its link in
// this dataset, and leaves the connection to the others.
func (r *room) strike(id peer.ID, a *account, cause error) {
	r.node.drop("invalid")
	if a.strikes.Allow() {
		return
	}
	r.node.log.Warn("refusing a peer that keeps sending invalid envelopes", "peer", id, "for", banTime, "err", cause.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	a.bannedUntil = time.Now().Add(banTime)
	if l := r.links[id]; l != nil {
		r.tasks.Go(func(context.Context) { _ = l.stream.Reset() })
	}
}
