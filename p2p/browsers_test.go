package p2p

import (
	"bytes"
	"crypto/rand"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/carrier"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/proto/links"
)

// onLoopback starts a node with a host of its own, in real time.
func (w *world) onLoopback(config Config) *Node {
	config.Loopback = true
	node := must(New(w.Context(), config))
	w.Cleanup(func() { w.check(node.Close()) })
	return node
}

// carrying starts a node that carries, on a simulated host that it treats as its own.
func (w *world) carrying() *member {
	id := identity.Guest()
	node := must(newNode(w.Context(), Config{Identity: id, Host: w.host(id)}, true))
	w.Cleanup(func() { w.check(node.Close()) })
	node.carrier = must(carrier.Start(node.conns, node.host.Addrs))
	return w.join(node)
}

func (h *handmade) reserve() error {
	_, err := circuit.Reserve(h.w.Context(), h.host, peer.AddrInfo{ID: h.to.host.ID()})
	return err
}

func (h *handmade) toldOfCarrying() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.told&links.Carries != 0
}

// behind returns where a peer would be if m carried for it, by the first of m's addresses that has part.
func (m *member) behind(id peer.ID, part string) peer.AddrInfo {
	addrs := m.Addrs()
	through := addrs[slices.IndexFunc(addrs, func(addr string) bool { return strings.Contains(addr, part) })]
	return peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{ma.StringCast(through + "/p2p-circuit")}}
}

func serveEcho(h host.Host) {
	h.SetStreamHandler("/echo", func(s network.Stream) {
		_, _ = io.Copy(s, s)
		_ = s.Close()
	})
}

func (w *world) wantEcho(s network.Stream, size int) {
	w.Helper()
	sent, got := make([]byte, size), make([]byte, size)
	rand.Read(sent)
	go func() { _, _ = s.Write(sent) }()
	_ = s.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadFull(s, got); err != nil || !bytes.Equal(got, sent) {
		w.Fatalf("%d bytes did not come back: %v", size, err)
	}
}

func TestANodeReachesATabThatKnowsItsCarrierOnlyByWebRTC(t *testing.T) {
	t.Parallel()
	w := &world{T: t}
	ana, bo := w.join(w.onLoopback(Config{Browsers: true})), w.onLoopback(Config{Browsers: true})
	// A real WebRTC connection joins the mDNS group on every interface, so only e2e/tabs makes one.
	browser := must(libp2p.New(libp2p.NoListenAddrs, libp2p.EnableRelay(), libp2p.Transport(quic.NewTransport)))
	defer browser.Close()
	serveEcho(browser)
	tab := w.handmadeOn(browser, ana, links.Leaf)
	w.check(tab.reserve())
	if !tab.toldOfCarrying() {
		t.Error("the tab was not told that the node carries")
	}

	must(bo.conns.Dial(t.Context(), ana.behind(browser.ID(), "webrtc-direct")))
	if addr := bo.conns.Best(ana.host.ID()).RemoteMultiaddr(); !strings.HasSuffix(addr.String(), "/quic-v1") {
		t.Errorf("the node dialled the carrier at %s", addr)
	}
	w.wantEcho(must(bo.host.NewStream(t.Context(), browser.ID(), "/echo")), 1<<20)
}

func TestACircuitLastsAsLongAsTheTabsLastLink(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, caller := w.carrying(), w.host(identity.Guest())
		tab := w.handmadeWith(ana, links.Leaf)
		serveEcho(tab.host)
		w.check(tab.reserve())
		w.check(caller.Connect(w.Context(), ana.behind(tab.host.ID(), "")))
		s := must(caller.NewStream(w.Context(), tab.host.ID(), "/echo"))
		w.wantEcho(s, 1)

		// That is beyond libp2p's usual limits, and the time for which a node keeps a stranger's connection.
		inOtherRoom := ana.carrier.Carry(tab.host.ID())
		w.check(tab.link.Reset())
		time.Sleep(3 * time.Minute)
		w.wantEcho(s, 1<<20)

		inOtherRoom()
		time.Sleep(time.Second)
		if !s.Conn().IsClosed() {
			t.Error("the circuit is still open")
		}
		if w.host(identity.Guest()).Connect(w.Context(), ana.behind(tab.host.ID(), "")) == nil || tab.reserve() == nil {
			t.Error("the tab is still carried")
		}
	})
}

func TestOnlyLeavesAreCarried(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, stranger := w.carrying(), w.host(identity.Guest())
		full := w.handmade(ana)
		w.check(stranger.Connect(w.Context(), ana.reach.Self()))
		if _, err := circuit.Reserve(w.Context(), stranger, ana.reach.Self()); err == nil || full.reserve() == nil {
			t.Error("a stranger or a full node has a reservation")
		}
		tab := w.handmadeWith(ana, links.Leaf)
		for _, from := range []host.Host{stranger, tab.host} {
			if from.Connect(w.Context(), ana.behind(full.host.ID(), "")) == nil {
				t.Error("a circuit leads to a full node")
			}
		}
		if drops := ana.Stats().Drops["not-carried"]; drops != 4 {
			t.Errorf("it counts %d refusals, want 4", drops)
		}

		plain := w.handmadeWith(w.join(w.start(Config{})), links.Leaf)
		if plain.toldOfCarrying() || plain.reserve() == nil {
			t.Error("a node carries without being asked to")
		}
	})
}

func TestAReservationWaitsForItsLink(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, tab := w.carrying(), w.host(identity.Guest())
		w.check(tab.Connect(w.Context(), ana.reach.Self()))
		time.AfterFunc(time.Second, func() { ana.carrier.Carry(tab.ID()) })
		must(circuit.Reserve(w.Context(), tab, ana.reach.Self()))
	})
}

func TestATicketLeadsBrowsersToAMemberThatIsNoNeighbor(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.room(5)[0]
		far := identity.Guest().Client()
		const door = "/ip4/10.9.9.9/udp/4001/webrtc-direct/certhash/uEiALhKyzdNshfQ_2j8-g8XQYDp7gJgugRYx2Cs0GWvb2pg"
		var addrs []ma.Multiaddr
		for _, text := range strings.Fields("/ip4/10.9.9.9/tcp/1 /ip4/10.9.9.9/tcp/2 /ip4/10.9.9.9/tcp/3 /ip4/10.9.9.9/tcp/4 " + door) {
			addrs = append(addrs, ma.StringCast(text))
		}
		ana.room.Learn(links.FirstHand, peer.AddrInfo{ID: must(peer.Decode(string(far))), Addrs: addrs})
		if ticket.ForBrowsers(must(ana.Ticket(lobby.URI)).Addrs) {
			t.Error("the ticket names a member that is not visible")
		}
		ana.room.lock()
		for _, l := range ana.room.links.Neighbors() {
			ana.room.links.Show(l.Peer, true)
		}
		ana.room.links.Show(far, true)
		ana.room.unlock()
		if got := must(ParseTicket(must(ana.Ticket(lobby.URI)).String())).Addrs; !slices.Contains(got, door+"/p2p/"+string(far)) {
			t.Errorf("the ticket has %q", got)
		}
	})
}

func TestTheAddressForBrowsersOutlastsARestart(t *testing.T) {
	t.Parallel()
	w, profile := &world{T: t}, must(identity.Home(t.TempDir()).Open("Ana"))
	defer profile.Close()
	must(RoomsOf(profile).Create(RoomConfig{URI: "team://acme/design"}))
	first := w.onLoopback(Config{Rooms: RoomsOf(profile), Browsers: true})
	before := first.Addrs()
	w.check(first.Close())
	after := w.onLoopback(Config{Rooms: RoomsOf(profile), Browsers: true}).Addrs()
	if !slices.Equal(after, before) || !ticket.ForBrowsers(after) {
		t.Errorf("it was at %q, and is at %q", before, after)
	}
}

func TestANodeGivesOutWhatIsAnnouncedBeforeItsOwn(t *testing.T) {
	t.Parallel()
	addrs := (&world{T: t}).onLoopback(Config{Browsers: true, Announce: []string{"/ip4/127.0.0.2"}}).reach.Self().Addrs
	door := addrs[slices.IndexFunc(addrs, hostopts.ForBrowsers)]
	if len(addrs) != 6 || addrs[0][0].Value() != "127.0.0.2" || door[0].Value() != "127.0.0.2" {
		t.Errorf("it gives out %s", addrs)
	}
}

func TestANodeBehindATLSProxyCarries(t *testing.T) {
	t.Parallel()
	w, listen := &world{T: t}, []string{"/ip4/127.0.0.1/tcp/0/ws"}
	if w.onLoopback(Config{Listen: listen, Announce: []string{"/ip4/127.0.0.1/tcp/443/tls/ws"}}).carrier == nil {
		t.Error("tabs can link to it, and it carries nothing to them")
	}
	if w.onLoopback(Config{Listen: listen}).carrier != nil {
		t.Error("it carries without being asked to")
	}
}
