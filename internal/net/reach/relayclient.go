package reach

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/multiformats/go-multistream"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/meeting"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// relayCheck is how often a dataset with no neighbor asks a relay for members.
	relayCheck = 10 * time.Second
	// reservationRenewal is well within the hour that a reservation lasts.
	reservationRenewal = 10 * time.Minute
	// entryRenewal is how often the node asks for its slot again. A relay that was killed and
	// is back then ends the old connection at once; it ignores QUIC's smaller keep-alives.
	entryRenewal = 15 * time.Second
	// entryRetry takes its place after no answer. QUIC drops such requests when they come in a
	// burst, and hardly resends on a connection that has long been silent.
	entryRetry = 7 * time.Second
	// The longest waits before trying a relay again, if it did not answer and if it refused.
	afterSilence, afterRefusal = links.RedialEvery / 2, 15 * time.Second
)

// A relayClient keeps the node reachable through one relay, and met there in the
// datasets that the relay serves. It ends when it serves none.
type relayClient struct {
	service *Service
	id      peer.ID
	wake    tasks.Signal
	// named is raised when a ticket names the relay, perhaps with a new address or token.
	named tasks.Signal

	// Written by run, under service.mu.
	err    error // why there is no reservation, or nil
	visits map[*Dataset]visit
	// forBrowsers is where the relay has said that those reach it.
	forBrowsers []ma.Multiaddr

	// Owned by run.
	conn    *conns.Conn
	release func()
	// When the slot and the reservation on conn are next renewed.
	enterAt, reserveAt time.Time
}

// A visit is a dataset's latest registration at the meeting point.
type visit struct {
	at  time.Time
	err error
}

func (c *relayClient) run(ctx context.Context) {
	defer c.hangUp()
	for retry := links.FirstRetry; ctx.Err() == nil; {
		relay, datasets, wanted := c.duties()
		err := c.withdraw(ctx, datasets)
		if !wanted {
			return
		}
		if err == nil {
			err = c.connect(ctx, relay)
		}
		if err == nil {
			err = c.enter(ctx, datasets)
		}
		if err == nil {
			err = c.reserve(ctx)
		}
		if err == nil {
			c.report(nil)
			err = c.meet(ctx, datasets)
		}
		if err == nil {
			retry = links.FirstRetry
			tasks.Sleep(ctx, min(relayCheck, time.Until(c.enterAt)), c.wake)
			continue
		}
		if c.conn != nil && ctx.Err() == nil {
			c.conn.Discard(ctx) // it may be dead, and would be offered again
		}
		c.hangUp()
		c.report(conns.BriefCause(err))
		if !isRefusal(err) {
			retry = min(retry, afterSilence)
		}
		tasks.Sleep(ctx, spread(retry), c.named)
		retry = min(2*retry, afterRefusal)
	}
}

// spread takes up to a quarter off a wait. All the nodes of a relay lose it at once, and should
// not stay in step.
func spread(wait time.Duration) time.Duration { return wait - rand.N(wait/4) }

// duties returns the relay's addresses and the datasets that it serves. If nobody
// wants it any more, it takes the client off the node's list.
func (c *relayClient) duties() (relay peer.AddrInfo, datasets []*Dataset, wanted bool) {
	s := c.service
	s.mu.Lock()
	defer s.mu.Unlock()
	configured, everywhere := s.relays[c.id]
	relay = peer.AddrInfo{ID: c.id, Addrs: slices.Clone(configured)}
	for d := range s.datasets {
		if addrs, named := d.relays[c.id]; named || everywhere {
			relay.Addrs, datasets = append(relay.Addrs, addrs...), append(datasets, d)
		}
	}
	if wanted = everywhere || len(datasets) > 0; !wanted {
		delete(s.relayClients, c.id)
	}
	return relay, datasets, wanted
}

func (c *relayClient) hangUp() {
	if c.conn != nil {
		c.release()
		c.conn = nil
	}
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	clear(c.visits)
}

// connect dials the relay, unless the connection still holds.
func (c *relayClient) connect(ctx context.Context, relay peer.AddrInfo) error {
	if c.conn != nil && c.conn.Life().Err() == nil {
		return nil
	}
	c.hangUp()
	conn, err := c.service.conns.Dial(ctx, relay)
	if err != nil {
		return err
	}
	release, stopWatching := conn.Hold(), context.AfterFunc(conn.Life(), c.wake.Raise)
	c.conn, c.enterAt, c.reserveAt = conn, time.Time{}, time.Time{}
	c.release = func() {
		stopWatching()
		release()
	}
	return nil
}

// enter asks for a slot if that is due. Only a refusal is an error: a relay of the first
// release does not know the question, and a late answer is no reason to end the links.
func (c *relayClient) enter(ctx context.Context, datasets []*Dataset) error {
	asked := time.Now()
	if asked.Before(c.enterAt) {
		return nil
	}
	switch err := meeting.Enter(ctx, c.conn.Conn, c.tokens(datasets)); {
	case isRefusal(err):
		return err
	case err == nil || errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}):
		c.enterAt = asked.Add(spread(entryRenewal))
	default:
		c.enterAt = asked.Add(spread(entryRetry))
	}
	return nil
}

// tokens returns those that are meant for this relay.
func (c *relayClient) tokens(datasets []*Dataset) (tokens []string) {
	s := c.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, configured := s.relays[c.id]; configured || len(s.relays) == 0 {
		tokens = slices.Clone(s.relayTokens)
	}
	for _, d := range datasets {
		if _, named := d.relays[c.id]; named {
			tokens = append(tokens, d.relayTokens...)
		}
	}
	return tokens
}

// reserve has the relay accept circuits to the node, if that is due.
func (c *relayClient) reserve(ctx context.Context) error {
	if time.Now().Before(c.reserveAt) {
		return nil
	}
	// A new connection would have no slot.
	ctx, cancel := context.WithTimeout(network.WithNoDial(ctx, "reservation"), conns.HandshakeTimeout)
	defer cancel()
	if reservation, err := circuit.Reserve(ctx, c.service.host, peer.AddrInfo{ID: c.id}); err == nil {
		c.noteAddrs(reservation.Addrs)
	} else if !expiredByOurClock(err) {
		return err
	}
	c.reserveAt = time.Now().Add(reservationRenewal)
	return nil
}

// noteAddrs keeps a few of the relay's addresses for browsers, which whoever named it may have
// left out. It skips those of a narrower network than the one in which the node reaches it.
func (c *relayClient) noteAddrs(addrs []ma.Multiaddr) {
	var found []ma.Multiaddr
	reachedAt := c.conn.RemoteMultiaddr()
	for _, full := range wire.DecodeAddrs(wire.EncodeAddrs(addrs)) { // which bounds their size
		addr, _ := peer.SplitAddr(full)
		narrower := hostopts.IsLoopback(addr) && !hostopts.IsLoopback(reachedAt) || manet.IsPrivateAddr(addr) && manet.IsPublicAddr(reachedAt)
		if hostopts.ForBrowsers(addr) && !hostopts.IsRelayed(addr) && !narrower {
			found = append(found, addr)
		}
	}
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	c.forBrowsers = hostopts.Cut(found, FirstAddrs)
}

// expiredByOurClock reports whether err is libp2p refusing a reservation that the
// relay has granted, because this machine's clock is ahead. The relay's decides.
func expiredByOurClock(err error) bool {
	refusal, ok := errors.AsType[circuit.ReservationError](err)
	return ok && strings.Contains(refusal.Reason, "expiration date in the past")
}

func (c *relayClient) report(err error) {
	s := c.service
	s.mu.Lock()
	before := c.err
	c.err = err
	s.mu.Unlock()
	switch {
	case err == nil || s.tasks.Context().Err() != nil:
	case isRefusal(err) && !errors.Is(before, err):
		s.log.Warn("the relay "+err.Error(), "relay", c.id)
	case before == nil:
		s.log.Warn("lost the relay; redialling", "relay", c.id, "err", err)
	}
	s.outlooksChanged()
}

// isGone reports whether a request has failed because the connection is dead. It is patient, since
// to leave a relay that is only busy would end every link through it, and make it busier.
func (c *relayClient) isGone(ctx context.Context, err error) bool {
	return err != nil && !isRefusal(err) && conns.IsSilentFor(ctx, c.conn.Conn, conns.HandshakeTimeout)
}

// withdraw ends the registrations of datasets that have closed.
func (c *relayClient) withdraw(ctx context.Context, open []*Dataset) error {
	for _, d := range slices.Collect(maps.Keys(c.visits)) {
		if slices.Contains(open, d) {
			continue
		}
		c.service.mu.Lock()
		delete(c.visits, d)
		c.service.mu.Unlock()
		if err := meeting.Leave(ctx, c.conn.Conn, d.token); c.isGone(ctx, err) {
			return err
		}
	}
	return nil
}

// meet registers the datasets that are due. A failure is that dataset's alone, unless
// the connection has died.
func (c *relayClient) meet(ctx context.Context, datasets []*Dataset) error {
	for _, d := range datasets {
		if last := c.visits[d]; time.Since(last.at) < relayCheck || last.err == nil && !d.wantsSearch(last.at) {
			continue
		}
		addrs := d.Self().Addrs
		if !hostopts.IsLoopback(c.conn.RemoteMultiaddr()) {
			addrs = slices.DeleteFunc(addrs, hostopts.IsLoopback)
		}
		listing, err := meeting.Meet(ctx, c.conn.Conn, d.token, addrs)
		if c.isGone(ctx, err) {
			return err
		}
		c.service.mu.Lock()
		c.visits[d] = visit{time.Now(), err}
		c.service.mu.Unlock()
		d.seeker.Learn(links.Discovered, listing.Full...)
		d.seeker.Learn(links.ListedLeaf, listing.Leaves...)
		d.changed.Raise()
	}
	return nil
}
