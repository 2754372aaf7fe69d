package relay

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/wirepb"
	"github.com/presencenode/presence-node/p2p"
)

const enterProtocol = "/presence-node/enter/1"

func (r *watched) ticket(tokens ...string) p2p.Ticket {
	return p2p.Ticket{Dataset: public.Dataset, Relays: []string{r.addr(quic)}, RelayTokens: tokens}
}

func (m member) awaitReason(t *testing.T, want string) {
	t.Helper()
	for status := range m.scope.WatchStatus(patient(t)) {
		if status.State == ephemeral.Disconnected && strings.Contains(status.Reason, want) {
			return
		}
	}
	t.Fatalf("the status is %+v, want a reason with %q", m.scope.Status(), want)
}

func TestATicketGetsItsHolderIntoAClosedRelay(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{})
	ana := joinWith(t, p2p.Config{Relays: r.Addrs(), RelayTokens: []string{otherToken, token}}, public)
	bo := join(t, check(p2p.ParseTicket(check(ana.Ticket(room))(t).String()))(t))
	exchange(t, ana, bo, []byte("hello"))
	if log := r.log(); strings.Contains(log, "token") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestARefusedNodeSaysWhyAndGetsInWithANewTicket(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{})
	ana, bo := join(t, r.ticket(token)), join(t, r.ticket())
	bo.awaitReason(t, "the relay "+r.host.ID().String()+" wants a token; get a ticket")
	check(bo.OpenTicket(t.Context(), r.ticket(otherToken)))(t)
	bo.awaitReason(t, "wants a token, and does not accept this one")
	check(bo.OpenTicket(t.Context(), r.ticket(token)))(t)
	exchange(t, ana, bo, []byte("at last"))
}

func TestAStrangerCannotReserveRelayOrMeet(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{})
	ana, mal := visit(t, r.addr(quic)).settle(room), visit(t, r.addr(quic))
	var attempts errgroup.Group
	for name, attempt := range map[string]func() error{
		"PERMISSION_DENIED: reserve": mal.reserve,
		"PERMISSION_DENIED: relay":   func() error { return mal.dial(ana.host.ID()) },
		"wants a token: meet": func() error {
			others, err := mal.meet(room)
			if len(others) > 0 {
				t.Errorf("it is told of %v", others)
			}
			return err
		},
	} {
		attempts.Go(func() error {
			if want, _, _ := strings.Cut(name, ":"); !strings.Contains(errors.Join(attempt(), io.EOF).Error(), want) {
				return errors.New("want " + name)
			}
			return nil
		})
	}
	check(0, attempts.Wait())(t)
	if others := check(ana.meet(room))(t); len(others) > 0 || ana.dial(mal.host.ID()) == nil || r.metric("bytes_total") > 0 {
		t.Errorf("a member meets %v, or reaches the stranger", others)
	}
}

func TestARelayLearnsNothingThatOpensAnother(t *testing.T) {
	t.Parallel()
	// A relay that has not got the token listens to what a node says.
	impostor, heard := newHost(t, identity.Guest()), make(chan []byte, 1)
	check(0, impostor.Network().Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))(t)
	impostor.SetStreamHandler(enterProtocol, func(s network.Stream) {
		var request wirepb.Enter
		_ = wire.Framed(s).Receive(&request, 1<<20)
		if _ = s.Close(); strings.Contains(request.String(), token) {
			t.Error("the token is sent in clear")
		}
		heard <- bytes.Join(request.GetProofs(), nil)
	})
	id := identity.Guest()
	ana := visitAs(t, id, wire.Strings(peer.AddrInfo{ID: impostor.ID(), Addrs: impostor.Addrs()})[0])
	_ = ana.enter(token)

	r := startClosed(t, Config{})
	mal, anaHere := visit(t, r.addr(quic)), visitAs(t, id, r.addr(quic))
	overheard, anasOwn := <-heard, envelope.RelayProof(token, string(ana.host.ID()), string(r.host.ID()))
	for i, try := range []struct {
		visitor
		proof []byte
		want  slots.Reason
	}{{mal, overheard, slots.WrongToken}, {mal, anasOwn, slots.WrongToken}, {mal, []byte(token), slots.WrongToken}, {anaHere, overheard, slots.WrongToken}, {anaHere, anasOwn, ""}} {
		s, answer := wire.Framed(try.open(enterProtocol)), &wirepb.RelayAnswer{}
		check(0, errors.Join(s.Send(&wirepb.Enter{Proofs: [][]byte{try.proof}}), s.Receive(answer, 1<<10)))(t)
		if answer.GetRefusal() != string(try.want) || len(try.proof) == 0 {
			t.Errorf("try %d is answered with %v, want %q", i, answer, try.want)
		}
	}
}

func TestRetiringATokenEndsOnlyTheLinksOfThoseWhoHaveNoOther(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{})
	old, both := visit(t, r.addr(quic)).settle(room), visit(t, r.addr(quic))
	write(t, r.config.TokenFile, otherToken+"\n"+token)
	r.awaitLine("reloaded the tokens")
	check(0, errors.Join(both.enter(token, otherToken), both.dial(old.host.ID())))(t)

	write(t, r.config.TokenFile, otherToken+"\n# "+token)
	r.awaitMetric("circuits", 0)
	eventually(t, "the end of the connection", old.conn.IsClosed)
	if others := check(both.meet(room))(t); len(others) > 0 {
		t.Errorf("%v is still registered", others)
	}
}

func TestALostTokenFileLeavesTheRelayClosed(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{})
	check(0, os.Remove(r.config.TokenFile))(t)
	r.awaitLine("keeping the tokens from before")
	r.awaitMetric("unreadable_files", 1)
	if v := visit(t, r.addr(quic)); v.enter() == nil || v.enter(token) != nil {
		t.Error("it does not keep to the token from before")
	}
}

// letNodesSettle moves the relay's clock on, so that those with no room count as idle.
func (r *watched) letNodesSettle() {
	r.door.mu.Lock()
	defer r.door.mu.Unlock()
	r.door.started = r.door.started.Add(-time.Minute)
}

func TestIdleStrangersCannotFillTheSlots(t *testing.T) {
	t.Parallel()
	const size = 4
	for _, r := range []*watched{startRelay(t, Config{MaxNodes: size}), startClosed(t, Config{MaxNodes: size})} {
		for range size {
			if stranger := visit(t, r.addr(quic)); stranger.enter() == nil {
				check(0, stranger.reserve())(t)
			}
			visit(t, r.addr(tcp))
			dialSilently(t, r.addr(webSocket))
		}
		r.letNodesSettle()
		exchange(t, join(t, r.ticket(token)), join(t, r.ticket(token)), []byte("hello"))
	}
}

func TestAFullRelaySaysSoInTheStatus(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{MaxNodes: 1})
	visit(t, r.addr(quic)).settle("elsewhere")
	r.letNodesSettle()
	join(t, r.ticket()).awaitReason(t, "is full: its limit is 1 nodes")
}

func TestANodeThatComesBackIsReachedAtItsNewConnection(t *testing.T) {
	t.Parallel()
	r, id := startClosed(t, Config{MaxNodes: 2}), identity.Guest()
	before, bo := visitAs(t, id, r.addr(quic)).settle(room), visit(t, r.addr(quic)).settle(room)
	ana := visitAs(t, id, r.addr(tcp)).settle(room) // which takes no second slot
	_ = before.host.Close()
	eventually(t, "one connection", func() bool { return len(r.host.Network().ConnsToPeer(ana.host.ID())) == 1 })
	check(0, bo.dial(ana.host.ID()))(t)
}
