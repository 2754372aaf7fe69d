package reach

import (
	"cmp"
	"context"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/net/conns"
	"github.com/presencenode/presence-node/internal/net/link"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/relaytoken"
	"github.com/presencenode/presence-node/internal/tasks"
)

// A Seeker is a client that looks for the members of one dataset. Its methods are
// called from any goroutine with no lock held, and must not wait.
type Seeker interface {
	// Learn takes peers that may be members.
	Learn(from links.Source, peers ...peer.AddrInfo)
	// Lonely reports whether it has no neighbor but leaves, in which case searches come sooner.
	Lonely() bool
}

// A Dataset is the search for the members of one. It is safe for concurrent use.
type Dataset struct {
	service    *Service
	uri, token string
	seeker     Seeker
	tasks      *tasks.Group
	changed    tasks.Signal
	// Of its tickets, and guarded by service.mu.
	relays      relaySet
	relayTokens []string
}

// Join starts a search, and tells seeker at once of the peers at hand. The URI is
// only for the log.
func (s *Service) Join(uri string, keys envelope.Keys, seeker Seeker) *Dataset {
	d := &Dataset{
		service: s, uri: uri, token: keys.Token, seeker: seeker,
		tasks: tasks.NewGroup(), changed: tasks.NewSignal(), relays: relaySet{},
	}
	var pinned []peer.AddrInfo
	s.mu.Lock()
	s.datasets[d] = true
	for id, addrs := range s.pinned {
		pinned = append(pinned, peer.AddrInfo{ID: id, Addrs: addrs})
	}
	s.mu.Unlock()

	seeker.Learn(links.Configured, pinned...)
	seeker.Learn(links.Hearsay, s.conns.Acquaintances(keys.Topic, link.Protocol)...)
	if s.lan != nil {
		seeker.Learn(links.Hearsay, s.lan.peers()...)
	}
	s.wakeRelays()
	if s.discovery != nil {
		d.tasks.Go(d.advertise)
		d.tasks.Go(d.discover)
	}
	return d
}

// Close ends the search, and gives up the relays that served only d.
func (d *Dataset) Close() {
	s := d.service
	s.mu.Lock()
	delete(s.datasets, d)
	s.mu.Unlock()
	s.wakeRelays()
	d.tasks.Stop()
}

// AddRelays takes those of a ticket and their tokens, which serve d alone.
func (d *Dataset) AddRelays(relays []peer.AddrInfo, tokens []string) {
	d.service.mu.Lock()
	d.relayTokens = relaytoken.Merge(tokens, d.relayTokens)
	d.service.mu.Unlock()
	d.service.addRelays(d.relays, relays)
	d.changed.Raise()
}

// Dial returns a connection to p, making one if there is none: to p's addresses, or
// through the relays that serve d.
func (d *Dataset) Dial(ctx context.Context, p peer.AddrInfo) (*conns.Conn, error) {
	return d.service.dial(ctx, d.relays, p)
}

// Self returns the addresses to give to members.
func (d *Dataset) Self() peer.AddrInfo { return d.service.selfWith(d.relays) }

// Invitation returns what goes into a ticket: the node's likeliest addresses, and the
// relays that serve d with their tokens.
func (d *Dataset) Invitation() (self peer.AddrInfo, relays []peer.AddrInfo, tokens []string) {
	s := d.service
	direct, relayed := s.hostAddrs()
	self = s.addrInfo(s.ranker.Shortlist(direct), relayed)
	s.mu.Lock()
	defer s.mu.Unlock()
	if relays = s.relaysOf(d.relays); len(relays) > 0 {
		tokens = relaytoken.Merge(s.relayTokens, d.relayTokens)
	}
	return self, relays, tokens
}

// Outlook says whether members can turn up unasked, and if not why.
func (d *Dataset) Outlook() links.Outlook {
	s := d.service
	o := links.Outlook{
		Discovers: s.lan != nil || s.discovery != nil || len(s.relayAddrs(d.relays)) > 0,
		Problem:   s.relayProblem(d),
	}
	if s.lan != nil {
		o.Problem = cmp.Or(o.Problem, s.lan.problem())
	}
	return o
}

// Changed wakes one goroutine when the Outlook may have changed.
func (d *Dataset) Changed() <-chan struct{} { return d.changed }
