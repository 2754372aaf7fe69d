// Package rooms is what a client remembers of its rooms: how to get back in, and of an owned
// room also the seat, the removals and the seats that were issued. Messages, rosters and
// focus are never stored.
//
// A [Book] is a folder of a profile with one file for each URI, or for a guest the same in
// memory. Any number of processes may use the folder at once. entry.go decides which room a
// ticket or a URI leads to, keeper.go keeps a record and an open room in step, and owner.go
// has what only an owner can do. The backends of p2p and simnet share all of it.
package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// A Book is one client's rooms. It serves one node at a time, and is safe for concurrent use.
type Book struct {
	id *identity.Identity
	// name is the owner's, unless another is given.
	name string
	// primary is true if the node has the profile's own device key, and so lasting addresses.
	primary bool
	now     func() time.Time

	// mu is never held while a room is called.
	mu    sync.Mutex
	shelf shelf
	node  Node
	open  map[string]*keeper // by URI
}

// A Node is what a book needs of the one that it serves.
type Node struct {
	// Port opens a room that a removal is to be handed to.
	Port ephemeral.Port
	// Listening is the multiaddrs of a host that has chosen its own ports.
	Listening []string
	Log       *slog.Logger
}

// InMemory returns a book that lasts as long as it is held, and goes by the clock now.
func InMemory(id *identity.Identity, now func() time.Time) *Book {
	return &Book{id: id, name: defaultName, primary: true, now: now, shelf: shelf{latest: map[string]shelved{}}}
}

// OfProfile returns a profile's book. It writes nothing until there is a room to remember.
func OfProfile(profile *identity.Profile) *Book {
	b := InMemory(profile.Identity(), time.Now)
	b.primary, b.shelf.folder = !profile.Secondary(), filepath.Join(profile.Dir(), "rooms")
	if name, err := checkName(profile.Name()); err == nil {
		b.name = name
	}
	return b
}

// Identity returns whose book it is.
func (b *Book) Identity() *identity.Identity { return b.id }

// Lasts reports whether the book is a profile's.
func (b *Book) Lasts() bool { return b.shelf.folder != "" }

// Serve has the book serve a node that is starting, in place of any other.
func (b *Book) Serve(node Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.node, b.open = node, map[string]*keeper{}
	b.warn("remembering the ports", b.savePorts())
}

// warn needs the lock.
func (b *Book) warn(doing string, err error) {
	if err != nil && b.node.Log != nil {
		b.node.Log.Warn(doing, "err", err.Error())
	}
}

// A Summary is what is shown of a room that is remembered.
type Summary struct {
	URI     string
	Private bool
	Owner   identity.AgentID
	Member  *ephemeral.Member
	Removed bool
	PageURL string
}

// List returns the rooms in order of URI, and beside them an error for each damaged file.
func (b *Book) List() (list []Summary, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	names, err := b.shelf.names()
	problems := []error{err}
	for _, name := range names {
		r, err := b.shelf.read(name)
		if problems = append(problems, err); r == nil {
			continue
		}
		summary := Summary{URI: r.dataset.URI, Private: len(r.dataset.Secret) > 0, Owner: r.dataset.Owner, PageURL: r.pageURL}
		if summary.Owner != "" {
			roll := r.roll()
			summary.Member, summary.Removed = roll.Own().Vouched(), roll.Ending(b.now()) != ""
		}
		list = append(list, summary)
	}
	slices.SortFunc(list, func(x, y Summary) int { return cmp.Compare(x.URI, y.URI) })
	return list, errors.Join(problems...)
}

// Forget drops a room. Without force it refuses one that this agent owns, or may.
func (b *Book) Forget(uri string, force bool) error {
	uri, err := parseURI(uri)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	name := nameOf(uri)
	switch r, err := b.shelf.read(name); {
	case r == nil && err == nil:
		return notRemembered(uri)
	case force:
	case err != nil:
		return err
	case b.owns(r.dataset):
		return fmt.Errorf("%w: you own %s, and would lose its secret and its list of seats; force it if you mean to", ephemeral.ErrForbidden, uri)
	}
	return b.shelf.locked(func() error { return b.shelf.remove(name) })
}

func (b *Book) owns(d ephemeral.Dataset) bool { return d.Owner == b.id.Agent() }

func notRemembered(uri string) error {
	return fmt.Errorf("%w room %s: this profile does not remember it", ephemeral.ErrInvalid, uri)
}
