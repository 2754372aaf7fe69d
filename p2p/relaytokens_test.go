package p2p

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const nodesToken, lobbysToken, vaultsToken = "the token of the node", "the token of the lobby", "the token of the vault"

// listeningRelay returns its address, and a check of which tokens have been proved to it.
func (w *world) listeningRelay() (addrs []string, wantProved func(...string)) {
	var mu sync.Mutex
	relay, proved := w.relay(), map[string]bool{}
	relay.SetStreamHandler("/presence-node/enter/1", func(raw network.Stream) {
		s, request := wire.Framed(raw), &wirepb.Enter{}
		defer s.Close()
		_ = s.Receive(request, 1<<20)
		mu.Lock()
		defer mu.Unlock()
		for _, token := range []string{nodesToken, lobbysToken, vaultsToken} {
			proof := envelope.RelayProof(token, string(raw.Conn().RemotePeer()), string(relay.ID()))
			proved[token] = proved[token] || slices.ContainsFunc(request.GetProofs(), func(p []byte) bool { return slices.Equal(p, proof) })
		}
	})
	return wire.Strings(addrsOf(relay)), func(want ...string) {
		w.Helper()
		mu.Lock()
		defer mu.Unlock()
		for _, token := range []string{nodesToken, lobbysToken, vaultsToken} {
			if proved[token] != slices.Contains(want, token) {
				w.Errorf("a relay has been shown %v, want %q", proved, want)
			}
		}
	}
}

func TestATicketsRelayTokenStaysWithItsRoomAndItsRelay(t *testing.T) {
	inWorld(t, func(w *world) {
		own, wantAtOwn := w.listeningRelay()
		lobbys, wantAtLobbys := w.listeningRelay()
		vaults, wantAtVaults := w.listeningRelay()
		node := w.start(Config{Relays: own, RelayTokens: []string{nodesToken}})
		must(node.OpenTicket(w.Context(), Ticket{Dataset: lobby, Relays: lobbys, RelayTokens: []string{lobbysToken}}))
		must(node.OpenTicket(w.Context(), Ticket{Dataset: vault, Relays: vaults, RelayTokens: []string{vaultsToken}}))
		time.Sleep(time.Minute)
		wantAtOwn(nodesToken)
		wantAtLobbys(lobbysToken)
		wantAtVaults(vaultsToken)
		if got := must(node.Ticket(lobby.URI)).RelayTokens; !slices.Equal(got, []string{nodesToken, lobbysToken}) {
			w.Errorf("the lobby's ticket has %q", got)
		}
	})
}

func TestTokensWithNoRelayAreForThoseOfTickets(t *testing.T) {
	inWorld(t, func(w *world) {
		relay, wantProved := w.listeningRelay()
		node := w.start(Config{RelayTokens: []string{nodesToken}})
		must(node.OpenTicket(w.Context(), Ticket{Dataset: vault, Relays: relay}))
		w.join(node)
		time.Sleep(time.Second)
		wantProved(nodesToken)
		if got := must(node.Ticket(lobby.URI)).RelayTokens; len(got) > 0 {
			w.Errorf("the ticket of a room with no relay has %q", got)
		}
	})
}

func TestABadRelayTokenIsRefusedWhereverItIsGiven(t *testing.T) {
	inWorld(t, func(w *world) {
		node, short, relays := w.start(Config{}), []string{"short"}, wire.Strings(addrsOf(w.relay()))
		_, inConfig := New(w.Context(), Config{Loopback: true, RelayTokens: short})
		_, inTicket := node.OpenTicket(w.Context(), Ticket{Dataset: lobby, RelayTokens: short})
		_, inRoom := node.Rooms().Create(RoomConfig{URI: teamURI, Name: "Ana", Relays: relays, RelayTokens: short})
		_, noRelay := node.Rooms().Create(RoomConfig{URI: teamURI, Name: "Ana", RelayTokens: []string{nodesToken}})
		for i, err := range []error{inConfig, inTicket, inRoom, noRelay} {
			if !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), "relay token") {
				w.Errorf("case %d gives %v", i, err)
			}
		}
	})
}

// A relay that has restarted ends an old connection only if the request for it gets through.
func TestANodeAsksARelayAgainSoonOnlyIfItDidNotAnswer(t *testing.T) {
	inWorld(t, func(w *world) {
		var answered, ignored atomic.Int32
		answering, silent := w.relay(), w.relay()
		answering.SetStreamHandler("/presence-node/enter/1", func(s network.Stream) {
			defer s.Close()
			answered.Add(1)
			_ = wire.Framed(s).Send(&wirepb.RelayAnswer{})
		})
		silent.SetStreamHandler("/presence-node/enter/1", func(s network.Stream) {
			defer s.Close()
			ignored.Add(1)
			_, _ = io.Copy(io.Discard, s)
		})
		w.open(w.start(Config{Relays: wire.Strings(addrsOf(answering), addrsOf(silent))}), lobby)
		time.Sleep(58 * time.Second)
		if seldom, often := answered.Load(), ignored.Load(); seldom < 4 || seldom > 6 || often < 9 || often > 12 {
			w.Errorf("in a minute it asked one that answers %d times and one that does not %d, want 4 to 6 and 9 to 12", seldom, often)
		}
		if w.registered(silent, lobby) != 1 {
			w.Error("it has left the relay that is late")
		}
	})
}
