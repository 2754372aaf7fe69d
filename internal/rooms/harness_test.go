package rooms

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/tasks"
	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
)

const design = "team://acme/design"

// A process is one run on a profile. It stands in for a node, and has no network.
type process struct {
	*Book
	t       *testing.T
	home    identity.Home
	profile *identity.Profile
	log     *strings.Builder // guarded by the book's lock
	rooms   []*openRoom
}

// start makes a profile, in a home of its own.
func start(t *testing.T, name string) *process { return startIn(t, identity.Home(t.TempDir()), name) }

func startIn(t *testing.T, home identity.Home, name string) *process {
	p := &process{t: t, home: home, profile: must(home.Open(name)), log: &strings.Builder{}}
	p.Book = OfProfile(p.profile)
	p.listen()
	t.Cleanup(p.stop)
	return p
}

func (p *process) listen(addrs ...string) {
	p.Serve(Node{Listening: addrs, Log: slog.New(slog.NewTextHandler(p.log, nil))})
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// beside starts a second process on the profile.
func (p *process) beside() *process { return startIn(p.t, p.home, p.profile.Name()) }

func (p *process) restart() *process {
	p.stop()
	return p.beside()
}

func (p *process) stop() {
	for _, room := range p.rooms {
		room.close()
	}
	check(p.t, p.profile.Close())
}

// An openRoom is a [Live] whose news the test makes up.
type openRoom struct {
	dataset ephemeral.Dataset
	way     Way
	close   func()
	changed tasks.Signal
	roll    atomic.Pointer[admission.Roll]
	where   atomic.Pointer[Whereabouts]
}

func (r *openRoom) Whereabouts() Whereabouts              { return *r.where.Load() }
func (r *openRoom) Roll() *admission.Roll                 { return r.roll.Load() }
func (r *openRoom) ConfirmRemovals(context.Context) error { return nil }

func (r *openRoom) Remove(removals []admission.Removal) {
	roll := r.Roll()
	r.roll.Store(admission.NewRoll(roll.Own(), admission.Union(roll.Removals(), removals)))
}

// moves and hears need virtual time, and return once the book has done what it will.
func (r *openRoom) moves(where Whereabouts) {
	r.where.Store(&where)
	r.changed.Raise()
	synctest.Wait()
}

func (r *openRoom) hears(removals []admission.Removal) {
	r.Remove(removals)
	r.changed.Raise()
	synctest.Wait()
}

func (p *process) tryToEnter(t ticket.Ticket) (*openRoom, error) {
	room := &openRoom{changed: tasks.NewSignal()}
	room.where.Store(&Whereabouts{})
	_, err := p.Open(t, func(d ephemeral.Dataset, way Way) (*ephemeral.Scope, error) {
		if d.Owner != "" {
			held, removals, err := p.SeatIn(d)
			if err != nil {
				return nil, err
			}
			room.roll.Store(admission.NewRoll(held.Seat, removals))
		}
		room.dataset, room.way, room.close = d, way, sync.OnceFunc(p.Attach(d, room, room.changed))
		p.rooms = append(p.rooms, room)
		return nil, nil
	})
	return room, err
}

func (p *process) enter(t ticket.Ticket) *openRoom {
	p.t.Helper()
	room, err := p.tryToEnter(t)
	check(p.t, err)
	return room
}

func (p *process) remember(t ticket.Ticket) *openRoom {
	p.t.Helper()
	room := p.enter(t)
	check(p.t, p.Remember(t.Dataset.URI))
	return room
}

// visit returns the room that a ticket leads to, closed again.
func (p *process) visit(t ticket.Ticket) *openRoom {
	p.t.Helper()
	room := p.enter(t)
	room.close()
	return room
}

// owner returns Ana, who has made the room, and its ticket with no seat.
func owner(t *testing.T) (*process, ticket.Ticket) {
	ana := start(t, "Ana")
	return ana, must(ana.Create(NewRoom{URI: design}))
}

func (p *process) invite(invitation Invitation) (ticket.Ticket, Seat) {
	p.t.Helper()
	t, seat, err := p.Invite(design, invitation)
	check(p.t, err)
	return t, seat
}

func (p *process) ticketFor(name string) ticket.Ticket {
	p.t.Helper()
	t, _ := p.invite(Invitation{Name: name})
	return t
}

func (p *process) remove(nameOrSeat string) Seat {
	p.t.Helper()
	seat, _, err := p.Remove(design, nameOrSeat)
	check(p.t, err)
	return seat
}

// record returns what is stored of the room.
func (p *process) record() *record { return must(decodeRecord(must(os.ReadFile(p.file())))) }

func (p *process) file() string { return p.shelf.path(nameOf(design)) }

func (p *process) overwrite(r *record) { check(p.t, os.WriteFile(p.file(), r.encode(), 0o600)) }

// files returns the text of each file of the book, but for its lock.
func (p *process) files() map[string]string {
	texts := map[string]string{}
	entries, err := os.ReadDir(p.shelf.folder)
	if !errors.Is(err, fs.ErrNotExist) {
		check(p.t, err)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".lock" {
			texts[entry.Name()] = string(must(os.ReadFile(p.shelf.path(entry.Name()))))
		}
	}
	return texts
}

// unchanged returns a function that fails the test if a file has been written meanwhile.
func (p *process) unchanged() func() {
	before := p.files()
	return func() {
		p.t.Helper()
		wantEqual(p.t, p.files(), before)
	}
}

func byURI(uri string) ticket.Ticket { return ticket.Ticket{Dataset: ephemeral.Dataset{URI: uri}} }

func withSecret(secret string) ticket.Ticket {
	return ticket.Ticket{Dataset: ephemeral.Dataset{URI: design, Secret: []byte(secret + ", and long enough")}}
}

// addr returns that of the nth made-up client, which nothing dials.
func addr(n int) string {
	return fmt.Sprintf("/ip4/127.0.0.1/tcp/%d/p2p/%s", 4000+n, identity.FromSeed([32]byte{byte(n)}).Client())
}

func contacts(clients ...int) (list []Contact) {
	for _, n := range clients {
		list = append(list, Contact{Addrs: []string{addr(n)}})
	}
	return list
}

func addrs(clients ...int) []string { return addrsOf(contacts(clients...)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got the error %v, want %v", err, kind)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q lacks %q", err, word)
		}
	}
}

// errorOf returns the last of a call's results.
func errorOf(results ...any) error {
	err, _ := results[len(results)-1].(error)
	return err
}
