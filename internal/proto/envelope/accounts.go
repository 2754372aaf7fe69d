package envelope

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// BanTime is how long a peer that kept sending invalid envelopes is refused.
	BanTime = time.Minute
	// welcomeTime is as long as a handshake can take.
	welcomeTime = 5 * time.Second
	// maxAccounts bounds those of peers that have no link.
	maxAccounts = 384
	// directRateFactor, times the rate of broadcasts, is how fast a peer's direct
	// messages are read. They cost no signature check and are not forwarded.
	directRateFactor = 20
)

var (
	strikePace   = perSecond(1, 32)
	newcomerPace = perSecond(50, 1024)
	linkPace     = perSecond(4, 32)
)

// An account is what one peer may cost one dataset. It outlasts links and
// connections, so that making a new one buys nothing.
type account struct {
	// strikes is spent by invalid envelopes, newcomers by unknown authors, links
	// by the links that the peer opens, and direct by its direct messages.
	strikes, newcomers, links, direct timing.Allowance

	bannedUntil time.Duration
	// Until welcomeUntil its broadcasts count though it has no link: they travel
	// beside the link, and can overtake its start or trail its end.
	welcomeUntil time.Duration
}

func (g *Gate) account(peer string) *account {
	if a := g.neighbors[peer]; a != nil {
		return a
	}
	a, ok := g.others.Get(peer)
	if !ok {
		a = &account{welcomeUntil: timing.LongAgo}
		g.others.Add(peer, a)
	}
	return a
}

// Welcome lets a peer's broadcasts count while a handshake with it is under way.
// It reports false if the peer is banned, and may have no link.
func (g *Gate) Welcome(now time.Duration, peer string) bool {
	g.account(peer).welcomeUntil = now + welcomeTime
	return !g.Banned(now, peer)
}

// Banned is Welcome's answer alone, for a peer that has yet to show its seat.
func (g *Gate) Banned(now time.Duration, peer string) bool { return now < g.account(peer).bannedUntil }

// Shun ends the welcome of a peer whose seat has ended, with no grace for what is on its way.
func (g *Gate) Shun(peer string) { g.account(peer).welcomeUntil = timing.LongAgo }

// Linked notes that a peer is a neighbor. It can be called again for a new link.
func (g *Gate) Linked(now time.Duration, peer string) {
	if len(g.neighbors) == 0 {
		g.linkedAt = now
	}
	g.neighbors[peer] = g.account(peer)
	g.others.Remove(peer)
	g.membership++
}

// Unlinked notes that a peer is a neighbor no longer.
func (g *Gate) Unlinked(now time.Duration, peer string) {
	if a := g.neighbors[peer]; a != nil {
		delete(g.neighbors, peer)
		a.welcomeUntil = now + welcomeTime
		g.others.Add(peer, a)
	}
}

// Welcomes reports whether the broadcasts that a peer brings count.
func (g *Gate) Welcomes(now time.Duration, peer string) bool {
	if a := g.neighbors[peer]; a != nil {
		return now >= a.bannedUntil
	}
	a, ok := g.others.Peek(peer)
	return ok && now <= a.welcomeUntil && now >= a.bannedUntil
}

// Strike scores an invalid envelope against the peer that brought it. Members check
// before they forward, so an honest one brings none. If that bans the peer, the
// driver ends its link in this dataset, and leaves the connection to the others.
func (g *Gate) Strike(now time.Duration, peer string) (banned bool) {
	g.drop("invalid")
	a := g.account(peer)
	if strikePace.spend(now, &a.strikes) {
		return false
	}
	a.bannedUntil = now + BanTime
	return true
}

// PaceLink charges a peer for a link that it opens, and returns how long to wait
// before answering. It refuses the link if that would be over patience.
func (g *Gate) PaceLink(now time.Duration, peer string, patience time.Duration) (wait time.Duration, ok bool) {
	links := &g.account(peer).links
	if wait = linkPace.wait(now, links); wait > patience {
		g.drop("link-rate")
		return 0, false
	}
	links.Owe(now, linkPace.cost)
	return wait, true
}

// PaceDirect charges a peer for a direct message, and returns how long to wait
// before reading its next.
func (g *Gate) PaceDirect(now time.Duration, peer string) time.Duration {
	direct := &g.account(peer).direct
	wait := g.direct.wait(now, direct)
	direct.Owe(now, g.direct.cost)
	return wait
}
