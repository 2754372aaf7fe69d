package rooms

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/ticket"
)

// fixture returns a copy of the profiles in testdata/v1, which the commands wrote. Every
// release must open them, so they are never edited or made again.
func fixture(t testing.TB) identity.Home {
	home := t.TempDir()
	if err := os.CopyFS(home, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	return identity.Home(home)
}

const (
	fixedOwner = "did:key:z6MkjtvBAgUaUWHsE6einDBrjWvvYCavHS1VAf4gpPfKffKu"
	fixedAna   = "/p2p/12D3KooWGQcQJyPmq6NmrZqUg1nNczeWdqZChe6ZrCSGaXHJLzg3"
	fixedBo    = "/p2p/12D3KooWMAEQnZjxDbA7CSg3MCdDe3f5r3VAqaf9bExbnq5Zsmyj"
	fixedRelay = "/ip4/127.0.0.1/tcp/37463/ws/p2p/12D3KooWKUwCeE4XYmTYLdCSLQ4bdChvspCCQtZgpobpJoNjqk3p"

	anaTCP, anaQUIC = "/ip4/127.0.0.1/tcp/38211", "/ip4/127.0.0.1/udp/45083/quic-v1"
	boTCP, boQUIC   = "/ip4/127.0.0.1/tcp/39769", "/ip4/127.0.0.1/udp/41990/quic-v1"
)

var fixedSeats = []Seat{
	{Member: ephemeral.Member{Seat: "0000000000000000", Name: "Ana", Role: ephemeral.RoleOwner}, For: fixedOwner},
	{Member: ephemeral.Member{Seat: "1213bde923f32fdf", Name: "Bo", Role: ephemeral.RoleMember}},
	{
		Member: ephemeral.Member{Seat: "195294ffb727200f", Name: "陈", Role: ephemeral.RoleViewer},
		For:    "did:key:z6MksHkNADjDypdtVpoyB4d2bhnhZS6bxuSViMVpcziWcVFm", Expires: time.Date(2122, 10, 28, 6, 24, 16, 271e6, time.UTC),
	},
	{Member: ephemeral.Member{Seat: "4833d603de208cbe", Name: "Di", Role: ephemeral.RoleMember}, Removed: true},
}

func TestRoomsOfVersion1OpenWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := fixture(t)
		ana, bo := startIn(t, home, "Ana"), startIn(t, home, "Bo")
		wantEqual(t, must(ana.Members(design)), fixedSeats)
		wantEqual(t, must(ana.LastPorts()), []string{anaTCP, anaQUIC})
		wantEqual(t, must(bo.List()), []Summary{
			{URI: design, Private: true, Owner: fixedOwner, Member: &fixedSeats[1].Member},
			{URI: "team://acme/notes", Private: true},
		})

		anas, bos := ana.visit(byURI(design)), bo.visit(byURI(design))
		wantEqual(t, anas.way, Way{Members: []string{anaTCP + fixedAna, anaQUIC + fixedAna, boTCP + fixedBo, boQUIC + fixedBo}, Relays: []string{fixedRelay}})
		wantEqual(t, bos.way, Way{
			Members: []string{boTCP + fixedBo, boQUIC + fixedBo, anaQUIC + fixedAna, anaTCP + fixedAna, fixedRelay + "/p2p-circuit" + fixedAna},
			Relays:  []string{fixedRelay},
		})
		wantEqual(t, bos.dataset, must(ticket.Parse(string(must(os.ReadFile("testdata/v1/bo-ticket.txt"))))).Dataset)
		wantEqual(t, anas.dataset.SameRoom(bos.dataset), true)
		for i, room := range []*openRoom{anas, bos} {
			_, removed := room.Roll().RemovalOf(fixedSeats[3].Seat)
			wantEqual(t, removed, true)
			wantEqual(t, room.Roll().Own().Member, fixedSeats[i].Member)
		}

		secret := bo.visit(byURI("team://acme/notes")).dataset.Secret
		wantEqual(t, base64.StdEncoding.EncodeToString(secret), "18FnBaAKgBm8fbkBvcrGgFKv1UjcvRz/2DYlQFyMQR0=")
	})
}

func fixedRoomFiles() (texts [][]byte) {
	for _, path := range must(filepath.Glob("testdata/v1/*/rooms/*.json")) {
		if filepath.Base(path) != portsFile {
			texts = append(texts, must(os.ReadFile(path)))
		}
	}
	return texts
}

func TestRewritingARoomFileLosesNothing(t *testing.T) {
	texts := fixedRoomFiles()
	wantEqual(t, len(texts), 3)
	for _, text := range texts {
		wantEqual(t, string(must(decodeRecord(text)).encode()), string(text))
	}
}

// Whatever is taken for a room file can be used, and is still one when it is written back.
func FuzzRoomFile(f *testing.F) {
	for _, text := range fixedRoomFiles() {
		f.Add(text)
	}
	f.Add([]byte(`{"version":1,"uri":"team://acme/notes","secret":"18FnBaAKgBm8fbkBvcrGgFKv1UjcvRz/2DYlQFyMQR0=",` +
		`"topic":"66650c0c40d691654c5a5774","removals":[""],"seat":"AA==","members":[{"addrs":[""]}]}`))
	id := must(fixture(f).OpenSecondary("Ana")).Identity()
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := decodeRecord(text)
		if err != nil {
			return
		}
		uri := r.dataset.URI
		p := &process{Book: InMemory(id, time.Now), t: t}
		p.Serve(Node{})
		check(t, p.shelf.take(nameOf(uri), text))
		wantEqual(t, len(must(p.List())), 1)
		if room, err := p.tryToEnter(byURI(uri)); err == nil {
			room.close()
			wantEqual(t, room.dataset.SameRoom(r.dataset), true)
		}
		if _, seat, err := p.Invite(uri, Invitation{Name: "Bo"}); err == nil {
			check(t, errorOf(p.Remove(uri, seat.Seat)))
		}
		again, err := decodeRecord(p.shelf.latest[nameOf(uri)].text)
		check(t, err)
		wantEqual(t, again.dataset, r.dataset)
		if len(again.removals) < len(r.removals) || len(again.issued) < len(r.issued) {
			t.Errorf("it was %+v, and is %+v", r, again)
		}
	})
}
