package localapi

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/roomname"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

// Opened is the result of dataset.open.
type Opened struct {
	Dataset string `json:"dataset"`
	Ticket  string `json:"ticket"`
	Access
}

// Access says who can enter a room, and whether its URI will be enough next time.
type Access struct {
	Private    bool `json:"private"`
	Remembered bool `json:"remembered"`
	// Owner and Member, which is the node's own seat, are set if the room is owned.
	Owner  identity.AgentID  `json:"owner,omitempty"`
	Member *ephemeral.Member `json:"member,omitempty"`
	// PageURL is the page that links to the room lead to, if one is known.
	PageURL string `json:"pageUrl,omitempty"`
}

func (s *Server) describe(scope *ephemeral.Scope) (Opened, error) {
	uri := scope.URI()
	t, err := s.node.Ticket(uri)
	opened := Opened{uri, t.String(), Access{Private: len(t.Dataset.Secret) > 0, Remembered: s.book().Remembers(uri), Owner: t.Dataset.Owner}}
	opened.PageURL = s.pageOf(t.Dataset)
	if member, owned := scope.Member(); owned {
		opened.Member = &member
	}
	return opened, err
}

// StatusChanged is the parameters of dataset.statusChanged.
type StatusChanged struct {
	Dataset string `json:"dataset"`
	ephemeral.Status
}

// DatasetStatus is the result of dataset.status.
type DatasetStatus struct {
	ephemeral.Status
	Links  []Link `json:"links"`
	Ticket string `json:"ticket"`
}

// A Link is the way to one neighbor.
type Link struct {
	Client  identity.ClientID `json:"clientId"`
	Addr    string            `json:"addr"`
	Relayed bool              `json:"relayed"`
	RTTMs   float64           `json:"rttMs,omitempty"`
}

// A dataset is what one window holds in a space.
type dataset struct {
	server   *Server
	window   *Window
	space    *space
	siblings *ephemeral.Scope
	ctx      context.Context // ends when the window lets go of the dataset
	cancel   context.CancelFunc

	// Guarded by Window.mu.
	opens      int
	stopStatus context.CancelFunc
	channels   map[string]*channel

	attendance // guarded by Server.mu
}

type openParams struct {
	Dataset, Secret   string
	Private, Remember bool
}

func (p openParams) ticket(nodeSecret []byte) (p2p.Ticket, error) {
	if p.Dataset == "" {
		return p2p.Ticket{}, missing("dataset")
	}
	t, err := p2p.ParseTicket(p.Dataset)
	if err != nil {
		return t, err
	}
	switch {
	case p.Secret != "" && len(t.Dataset.Secret) > 0 && !bytes.Equal(t.Dataset.Secret, []byte(p.Secret)):
		return t, invalidf("secret: the ticket holds another")
	case p.Secret != "":
		t.Dataset.Secret = []byte(p.Secret)
	case roomname.Spells(p.Dataset, t.Dataset.URI):
		t.Dataset.Secret = nodeSecret
	}
	return t, nil
}

// makePrivate gives a ticket the secret of the room that is open or remembered, or else a new
// one. It needs s.mu.
func (s *Server) makePrivate(t *p2p.Ticket) error {
	uri := t.Dataset.URI
	open, _ := s.node.Ticket(uri)
	kept, _, err := s.book().Remembered(uri)
	switch {
	case len(t.Dataset.Secret) > 0:
	case len(t.Addrs)+len(t.Relays) > 0:
		return invalidf("private: the ticket is for a public room; to start a private one, give its URI, %s", uri)
	case len(open.Dataset.Secret) > 0:
		t.Dataset = open.Dataset
	case err != nil:
		return err
	case len(kept.Secret) == 0:
		t.Dataset.Secret = p2p.NewSecret()
	default: // another process may forget the room before it opens, and its URI is then public
		t.Dataset.Secret, t.Dataset.Owner = kept.Secret, kept.Owner
	}
	return nil
}

func (w *Window) openDataset(p openParams) (any, error) {
	s := w.server
	ticket, err := p.ticket(s.secret)
	if err != nil {
		return nil, err
	}
	s.lockSettled(ticket.Dataset.URI)
	defer s.mu.Unlock()
	if p.Private {
		if err := s.makePrivate(&ticket); err != nil {
			return nil, err
		}
	}
	// Even in an open dataset, this checks the secret and dials the addresses.
	scope, err := s.node.OpenTicket(w.ctx, ticket)
	if err != nil {
		return nil, err
	}
	uri := scope.URI()
	var opened Opened
	if p.Remember {
		err = s.node.Rooms().Remember(uri)
	}
	if err == nil {
		opened, err = s.describe(scope)
	}
	if err == nil && w.datasets[uri] == nil {
		err = w.hold(scope)
	}
	if sp := s.spaces[uri]; sp == nil || sp.scope != scope {
		err = errors.Join(err, scope.Close())
	}
	if err != nil {
		return nil, err
	}
	w.datasets[uri].opens++
	w.datasets[uri].restartStatus()
	w.warnOfOtherRoom(p, uri)
	return opened, nil
}

// warnOfOtherRoom follows an open that may not have led where the caller thinks.
func (w *Window) warnOfOtherRoom(p openParams, uri string) {
	if !roomname.Spells(p.Dataset, uri) {
		return // a ticket leads to its issuer's room, however that is spelled
	}
	if warning := roomname.Warning(uri); warning != "" {
		w.warn(warning)
	}
	if p.Secret != "" || len(w.server.secret) == 0 {
		return
	}
	if differs := w.server.book().Differs(uri); differs != "" {
		w.warn(differs + ": the node's --secret-file wins over that")
	}
}

// hold adds a dataset to the window, and keeps scope if no window has it open.
// It needs Server.mu.
func (w *Window) hold(scope *ephemeral.Scope) error {
	s, uri := w.server, scope.URI()
	siblings, err := w.siblings.Open(w.ctx, ephemeral.Dataset{URI: uri})
	if err != nil {
		return err
	}
	sp := s.spaces[uri]
	if sp == nil {
		sp = &space{server: s, uri: uri, scope: scope, opened: s.tick(), channels: map[string]*sharedChannel{}}
		s.spaces[uri] = sp
		s.wakeWatchers()
		sp.conceal(s.settings.Availability == presence.Invisible)
	}
	d := &dataset{server: s, window: w, space: sp, siblings: siblings, channels: map[string]*channel{}}
	d.ctx, d.cancel = context.WithCancel(w.ctx)
	sp.holders = append(sp.holders, d)
	w.datasets[uri] = d
	return nil
}

// restartStatus feeds the window the status, and its changes from there on. Each open gets it, since
// one may be for a part of the program that has not heard the earlier ones.
func (d *dataset) restartStatus() {
	if d.stopStatus != nil {
		d.stopStatus()
	}
	ctx, cancel := context.WithCancel(d.ctx)
	d.stopStatus = cancel
	d.window.feeds.Go(func() {
		for status := range d.space.scope.WatchStatus(ctx) {
			d.window.notify(ctx, "dataset.statusChanged", StatusChanged{d.space.uri, status})
		}
	})
}

func (d *dataset) status(noParams) (any, error) {
	ticket, err := d.server.node.Ticket(d.space.uri)
	if err != nil {
		return nil, err
	}
	status := DatasetStatus{Status: d.space.scope.Status(), Links: []Link{}, Ticket: ticket.String()}
	for _, n := range d.server.node.Neighbors(d.space.uri) {
		status.Links = append(status.Links, Link{n.Client, n.Addr, n.Relayed, float64(n.RTT) / float64(time.Millisecond)})
	}
	return status, nil
}

func (d *dataset) close(noParams) (any, error) {
	if d.opens--; d.opens > 0 {
		return nil, nil
	}
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	return d.release(), nil
}

// release needs Window.mu and Server.mu.
func (d *dataset) release() pending {
	s, sp := d.server, d.space
	d.cancel()
	delete(d.window.datasets, sp.uri)
	for tag := range d.channels {
		d.releaseChannel(tag)
	}
	_ = d.siblings.Close() // in memory, it neither waits nor fails
	left := d.reduce(0, 0)
	sp.holders = slices.DeleteFunc(sp.holders, func(other *dataset) bool { return other == d })
	if len(sp.holders) > 0 {
		return left
	}
	delete(s.spaces, sp.uri)
	s.wakeWatchers()
	sp.conceal(false) // it has no channel left
	return s.tearDown(sp.uri, func() {
		if err := sp.scope.Close(); err != nil {
			s.log.Warn("closing a dataset", "dataset", sp.uri, "err", err)
		}
	})
}
