package rooms

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/relaytoken"
	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// ticketContacts is how many members a ticket names besides its issuer, and maxContacts how
	// many are remembered. Each is dialled on entering, and one that is away costs 13 kB.
	ticketContacts = 3
	maxContacts    = 8
	maxRelays      = 16

	// An owner's node looks this often for removals that another process has stored.
	watchEvery = 500 * time.Millisecond
	// The node's own addresses change with no notice, and are looked at this often.
	refreshEvery = 10 * time.Second
	// Addresses are written this often at most, after so many at once. Removals always are.
	writeEvery, writesAtOnce = 30 * time.Second, 16
)

// Live is what a book needs of an open room. Its methods are called with no lock held, except
// for Roll, which takes none.
type Live interface {
	Whereabouts() Whereabouts
	// The rest is for an owned room. Roll returns nil in any other.
	Roll() *admission.Roll
	Remove(removals []admission.Removal)
	// ConfirmRemovals returns once another node has acknowledged them all.
	ConfirmRemovals(ctx context.Context) error
}

// Whereabouts is how a room can be entered now.
type Whereabouts struct {
	Own, Relays, RelayTokens []string
	// Members are visible, and mostly neighbors.
	Members []Contact
}

// Addrs returns those of a ticket.
func (w Whereabouts) Addrs() []string {
	return append(slices.Clone(w.Own), addrsOf(cutContacts(w.Members, ticketContacts))...)
}

// cutContacts returns the first limit of them. The last gives way to one that lets browsers in,
// if no other does.
func cutContacts(contacts []Contact, limit int) []Contact {
	if i := slices.IndexFunc(contacts, Contact.letsBrowsersIn); i >= limit {
		return append(slices.Clone(contacts[:limit-1]), contacts[i])
	}
	return contacts[:min(len(contacts), limit)]
}

// A keeper keeps an open room and its record in step, if it has one.
type keeper struct {
	book    *Book
	dataset ephemeral.Dataset
	live    Live
	changed tasks.Signal
	tasks   *tasks.Group

	// turn guards the rest, and is taken before the book's lock.
	turn    sync.Mutex
	running bool
	invited []Contact // by its tickets
	saved   Whereabouts
	writes  *rate.Limiter
	failing bool
}

// Attach tells the book of a room that is being opened. The room raises changed when it may
// have more to remember, and calls stop while it still has its links.
func (b *Book) Attach(d ephemeral.Dataset, live Live, changed tasks.Signal) (stop func()) {
	k := &keeper{
		book: b, dataset: d, live: live, changed: changed, tasks: tasks.NewGroup(),
		writes: rate.NewLimiter(rate.Every(writeEvery), writesAtOnce),
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open[d.URI] = k
	return func() {
		k.tasks.Stop()
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.open[d.URI] == k {
			delete(b.open, d.URI)
		}
	}
}

func (b *Book) keeperOf(uri string) *keeper {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.open[uri]
}

// opened follows each opening of the room, by a ticket with those addresses.
func (k *keeper) opened(addrs []string) {
	peers, _ := wire.ParsePeers("", addrs, false) // the node has checked them
	var invited []Contact
	for _, p := range peers {
		if p.ID.String() != string(k.book.id.Client()) {
			invited = append(invited, Contact{Addrs: wire.Strings(p)})
		}
	}
	k.turn.Lock()
	k.invited = mergeContacts(invited, k.invited)
	k.turn.Unlock()
	if k.dataset.Owner == "" {
		if kept, _, _ := k.book.Remembered(k.dataset.URI); !kept.SameRoom(k.dataset) {
			return
		}
	}
	k.report(k.keep(false))
}

// keep makes a record of the room, or brings it up to date, and goes on doing so. Only with
// replace does it take the place of another room, or of a seat that is still good.
func (k *keeper) keep(replace bool) error {
	k.turn.Lock()
	defer k.turn.Unlock()
	b, d, where := k.book, k.dataset, k.live.Whereabouts()
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.shelf.update(d.URI, func(r *record) (*record, error) {
		switch {
		case r.is(d):
		case r != nil && !replace:
			return nil, nil
		case r != nil && b.owns(r.dataset):
			return nil, fmt.Errorf("%w: you own another room with the URI %s, which would be lost; forget that one first", ephemeral.ErrForbidden, d.URI)
		default:
			r = &record{dataset: d}
		}
		if replace {
			r.dataset = d
		}
		unknown := slices.DeleteFunc(slices.Clone(k.invited), func(c Contact) bool { return hasClient(r.members, c) })
		r.members = mergeContacts(unknown, r.members)
		k.fill(r, where)
		return r, nil
	})
	if err != nil {
		return err
	}
	b.warn("remembering the ports", b.savePorts())
	if k.saved = where; !k.running {
		k.running = k.tasks.Go(k.run)
	}
	return nil
}

// fill brings a record of the room up to date.
func (k *keeper) fill(r *record, where Whereabouts) {
	if k.book.primary {
		r.own = where.Own
	}
	r.members = mergeContacts(where.Members, r.members)
	if len(r.own) > 0 { // a second process on the profile meets the first as a member
		r.members = slices.DeleteFunc(r.members, func(c Contact) bool { return c.client() == Contact{Addrs: r.own}.client() })
	}
	relays := slices.DeleteFunc(slices.Clone(r.relays), func(addr string) bool { return slices.Contains(where.Relays, addr) })
	r.relays = slices.Concat(where.Relays, relays[:min(len(relays), maxRelays)])
	r.relayTokens = relaytoken.Merge(where.RelayTokens, r.relayTokens)
	if roll := k.live.Roll(); roll != nil {
		r.addRemovals(roll.Removals()...)
		if now := k.book.now(); r.roll().Ending(now) != "" && roll.Ending(now) == "" {
			r.dataset.Seat = k.dataset.Seat
		}
	}
}

// mergeContacts returns a new list of up to maxContacts different clients.
func mergeContacts(first, rest []Contact) []Contact {
	merged := slices.Clone(first)
	for _, c := range rest {
		if !hasClient(merged, c) {
			merged = append(merged, c)
		}
	}
	return cutContacts(merged, maxContacts)
}

func hasClient(contacts []Contact, c Contact) bool {
	return slices.ContainsFunc(contacts, func(other Contact) bool { return other.client() == c.client() })
}

func (k *keeper) run(ctx context.Context) {
	shelf, name := &k.book.shelf, nameOf(k.dataset.URI)
	var watch, refresh <-chan time.Time
	if shelf.folder != "" {
		refresh = time.Tick(refreshEvery)
		if k.book.owns(k.dataset) {
			watch = time.Tick(watchEvery)
		}
	}
	for seen := (stamp{}); ; {
		select {
		case <-watch:
			now := shelf.stamp(name)
			if now == seen {
				continue
			}
			seen = now
		case <-refresh:
		case <-k.changed:
		case <-ctx.Done():
			k.report(k.sync(true))
			return
		}
		k.report(k.sync(false))
	}
}

// sync gives the room and its record each other's news. A room that has been forgotten or
// replaced meanwhile stays so.
func (k *keeper) sync(closing bool) error {
	k.turn.Lock()
	defer k.turn.Unlock()
	b, d := k.book, k.dataset
	b.mu.Lock()
	kept, err := b.shelf.read(nameOf(d.URI))
	b.mu.Unlock()
	if !kept.is(d) {
		return err
	}
	urgent := false
	if k.live.Roll() != nil {
		k.live.Remove(kept.removals)
		urgent = slices.ContainsFunc(k.live.Roll().Removals(), func(removal admission.Removal) bool { return !kept.removed(removal.Seat) })
	}
	where := k.live.Whereabouts()
	if !urgent && (reflect.DeepEqual(where, k.saved) || !closing && !k.writes.Allow()) {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	err = b.shelf.update(d.URI, func(r *record) (*record, error) {
		if !r.is(d) {
			return nil, nil
		}
		k.fill(r, where)
		return r, nil
	})
	if err == nil {
		k.saved = where
	}
	return err
}

// report logs the first of a run of failures. The room works on, and only the next run loses.
func (k *keeper) report(err error) {
	k.turn.Lock()
	defer k.turn.Unlock()
	k.book.mu.Lock()
	defer k.book.mu.Unlock()
	if !k.failing {
		k.book.warn("cannot remember "+k.dataset.URI, err)
	}
	k.failing = err != nil
}
