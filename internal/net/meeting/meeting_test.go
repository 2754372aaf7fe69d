package meeting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// newPoint starts a meeting point, and returns a way to connect new peers to it.
func newPoint(t *testing.T) (visit func() network.Conn) {
	t.Helper()
	net := mocknet.New()
	t.Cleanup(func() { _ = net.Close() })
	newPeer := func() peer.ID {
		h, err := net.GenPeer()
		if err != nil {
			t.Fatal(err)
		}
		return h.ID()
	}
	server := newPeer()
	NewPoint().Serve(net.Host(server), nil)
	return func() network.Conn {
		visitor := newPeer()
		if _, err := net.LinkPeers(visitor, server); err != nil {
			t.Fatal(err)
		}
		conn, err := net.ConnectPeers(visitor, server)
		if err != nil {
			t.Fatal(err)
		}
		return conn
	}
}

func meet(t *testing.T, conn network.Conn, token string, addrs ...ma.Multiaddr) []peer.AddrInfo {
	t.Helper()
	others, err := Meet(t.Context(), conn, token, addrs)
	if err != nil {
		t.Fatal(err)
	}
	return others.Full
}

func wantMet(t *testing.T, conn network.Conn, token string, want ...network.Conn) {
	t.Helper()
	got := peer.AddrInfosToIDs(meet(t, conn, token))
	if len(got) != len(want) || slices.ContainsFunc(want, func(c network.Conn) bool { return !slices.Contains(got, c.LocalPeer()) }) {
		t.Errorf("under %q met %v, want %d others", token, got, len(want))
	}
}

func TestOnlyPeersWithOneTokenMeet(t *testing.T) {
	visit := newPoint(t)
	ana, bo, cy := visit(), visit(), visit()
	wantMet(t, ana, "a")
	wantMet(t, cy, "b")
	wantMet(t, bo, "a", ana)
	wantMet(t, ana, "a", bo)
	wantMet(t, ana, "b", cy)
	wantMet(t, cy, "a", ana, bo)
}

func TestLatestAddressesAreGivenOut(t *testing.T) {
	visit := newPoint(t)
	ana, bo := visit(), visit()
	moved := ma.StringCast("/ip4/127.0.0.1/tcp/2")
	meet(t, ana, "a", ma.StringCast("/ip4/127.0.0.1/tcp/1"))
	meet(t, ana, "a", moved)
	if got := meet(t, bo, "a"); len(got) != 1 || !slices.EqualFunc(got[0].Addrs, []ma.Multiaddr{moved}, ma.Multiaddr.Equal) {
		t.Errorf("met %v, want one peer at %s", got, moved)
	}
}

func TestPeerIsForgottenWhenItLeavesOrDisconnects(t *testing.T) {
	visit := newPoint(t)
	ana, bo := visit(), visit()
	meet(t, ana, "a")
	meet(t, ana, "b")
	if err := Leave(t.Context(), ana, "a"); err != nil {
		t.Fatal(err)
	}
	wantMet(t, bo, "a")
	wantMet(t, bo, "b", ana)

	_ = ana.Close()
	for start := time.Now(); len(meet(t, bo, "b")) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("a peer that disconnected is still given out")
		}
	}
}

func TestAnswersAndRegistrationsAreBounded(t *testing.T) {
	visit := newPoint(t)
	for range answerSize + 1 {
		meet(t, visit(), "crowd")
	}
	ana, bo := visit(), visit()
	if got := len(meet(t, bo, "crowd")); got != answerSize {
		t.Errorf("an answer names %d peers, want %d", got, answerSize)
	}

	for i := range maxTokensPerPeer {
		meet(t, ana, fmt.Sprint(i))
	}
	if _, err := Meet(t.Context(), ana, fmt.Sprint(maxTokensPerPeer), nil); !errors.Is(err, slots.Refusal{Reason: slots.Rooms, Limit: maxTokensPerPeer}) {
		t.Errorf("one room too many gives %v", err)
	}
	wantMet(t, bo, fmt.Sprint(maxTokensPerPeer-1), ana)
	wantMet(t, bo, fmt.Sprint(maxTokensPerPeer))
	if _, err := Meet(t.Context(), bo, strings.Repeat("x", maxTokenBytes+1), nil); err == nil {
		t.Error("a token past the limit was accepted")
	}
	wantMet(t, bo, "0", ana)
}

// longAddrs returns as many addresses as a registration can hold, at their longest.
func longAddrs(count int) (addrs []ma.Multiaddr) {
	for i := range count {
		addrs = append(addrs, ma.StringCast(fmt.Sprintf("/dns/%0330d/tcp/1", i)))
	}
	return addrs
}

func TestAnswerFitsItsReaderWhateverIsRegistered(t *testing.T) {
	visit := newPoint(t)
	for range answerSize {
		meet(t, visit(), "crowd", longAddrs(6)...)
	}
	if got := len(meet(t, visit(), "crowd")); got < answerSize-2 {
		t.Errorf("an answer names %d peers, want nearly %d", got, answerSize)
	}
	meet(t, visit(), "many", longAddrs(16)...)
	if got := meet(t, visit(), "many"); len(got) != 1 || !slices.EqualFunc(got[0].Addrs, longAddrs(6), ma.Multiaddr.Equal) {
		t.Errorf("met %v, want one peer with the addresses that fit", got)
	}
}

func TestAddressesUnderOneTokenDoNotShowUnderAnother(t *testing.T) {
	visit := newPoint(t)
	ana, public := visit(), ma.StringCast("/ip4/127.0.0.1/tcp/1")
	meet(t, ana, "a", public)
	meet(t, ana, "b", ma.StringCast("/dns/private.example/tcp/1"))
	if got := meet(t, visit(), "a"); len(got) != 1 || !slices.EqualFunc(got[0].Addrs, []ma.Multiaddr{public}, ma.Multiaddr.Equal) {
		t.Errorf("met %v, want one peer at %s", got, public)
	}
}

func TestLeavesAreMarkedAndListedAfterAllOthers(t *testing.T) {
	const nodes = 3
	visit := newPoint(t)
	for range 2 * answerSize {
		if _, err := call(t.Context(), visit(), meetProtocol, &wirepb.Meet{Token: "a", Leaf: true}); err != nil {
			t.Fatal(err)
		}
	}
	for range nodes {
		meet(t, visit(), "a")
	}
	got, err := Meet(t.Context(), visit(), "a", nil)
	if err != nil || len(got.Full) != nodes || len(got.Leaves) != answerSize-nodes {
		t.Errorf("met %d nodes and %d leaves (%v), want %d and %d", len(got.Full), len(got.Leaves), err, nodes, answerSize-nodes)
	}
}
