package hostopts

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/test"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	overWebRTC = "/udp/1/webrtc-direct/certhash/uEiALhKyzdNshfQ_2j8-g8XQYDp7gJgugRYx2Cs0GWvb2pg"
	viaRelay   = "/p2p/12D3KooWH9UDjbcoZytP1c493ZZYo9c5ep3mepff5LTu2wYtPQHM/p2p-circuit"
)

func addrsOf(texts string) (addrs []ma.Multiaddr) {
	for text := range strings.FieldsSeq(texts) {
		addrs = append(addrs, ma.StringCast(text))
	}
	return addrs
}

func TestWhatBrowsersAndNodesDial(t *testing.T) {
	for text, want := range map[string]struct {
		browsers bool
		nodes    string
	}{
		"/ip4/10.0.0.1" + overWebRTC:               {true, "/ip4/10.0.0.1/udp/1/quic-v1"},
		"/ip6/::1" + overWebRTC + viaRelay:         {true, "/ip6/::1/udp/1/quic-v1" + viaRelay},
		"/dns/a.example" + overWebRTC:              {false, "/dns/a.example/udp/1/quic-v1"},
		"/ip4/10.0.0.1/udp/1/webrtc-direct":        {false, "/ip4/10.0.0.1/udp/1/quic-v1"},
		"/dns/a.example/tcp/1/wss":                 {true, ""},
		"/ip4/10.0.0.1/tcp/1/tls/sni/a.example/ws": {true, ""},
		"/ip4/10.0.0.1/tcp/1/ws":                   {false, ""},
		"/webrtc-direct":                           {false, ""},
	} {
		if want.nodes == "" {
			want.nodes = text
		}
		if addr := ma.StringCast(text); ForBrowsers(addr) != want.browsers || ForNodes(addr).String() != want.nodes {
			t.Errorf("%s gives %t and %s, want %v", text, ForBrowsers(addr), ForNodes(addr), want)
		}
	}
}

func TestACutKeepsAnAddressOfEachKindForBrowsers(t *testing.T) {
	addrs := addrsOf("/ip6/::1/tcp/1 /ip6/::1/tcp/2 /ip6/::1" + overWebRTC + " /ip6/::2" + overWebRTC + " /ip4/10.0.0.1" + overWebRTC + " /dns/a.example/tcp/1/wss")
	for limit, indices := range map[int][]int{6: {0, 1, 2, 3, 4, 5}, 5: {0, 1, 2, 4, 5}, 4: {0, 2, 4, 5}, 1: {2}} {
		if got := Cut(addrs, limit); !slices.EqualFunc(got, indices, func(addr ma.Multiaddr, i int) bool { return addr.Equal(addrs[i]) }) {
			t.Errorf("the first %d are %s, want those at %d", limit, got, indices)
		}
	}
}

func TestBrowsersTakeNoPlaceInATicketFromNodes(t *testing.T) {
	m := newMachine()
	for i := range 2 * fewAddrs {
		ip := fmt.Sprintf("10.0.%d.2", i)
		m.plug(fmt.Sprint("eth", i), ip)
		m.addrs = append(m.addrs, ma.StringCast("/ip4/"+ip+overWebRTC))
	}
	short := m.shortlist(m.rank(m.addrs))
	if forNodes := len(slices.DeleteFunc(slices.Clone(short), ForBrowsers)); forNodes != fewAddrs+1 || len(short)-forNodes != fewWebRTC {
		t.Errorf("a ticket has %s", short)
	}
}

func TestWebRTCSharesThePortOfQUIC(t *testing.T) {
	const quic, webRTC = "/ip4/127.0.0.1/udp/0/quic-v1", "/ip4/127.0.0.1/udp/0/webrtc-direct"
	for name, config := range map[string]Config{
		"by default":     {Browsers: true, Defaults: []string{quic}},
		"beside Listen":  {Browsers: true, Listen: []string{quic, "/ip4/127.0.0.1/tcp/0"}},
		"if named first": {Listen: []string{webRTC, quic}},
	} {
		t.Run(name, func(t *testing.T) {
			_, config.Key, _ = ed25519.GenerateKey(nil)
			config.Loopback = true
			h, err := New(config)
			if err != nil {
				t.Fatal(err)
			}
			defer h.Close()
			all := h.Network().ListenAddresses()
			doors := slices.DeleteFunc(slices.Clone(all), func(addr ma.Multiaddr) bool { return !ForBrowsers(addr) })
			if len(doors) != 1 || !ma.Contains(all, ForNodes(doors[0])) {
				t.Fatalf("it listens on %s", all)
			}
			if h.Network().(*swarm.Swarm).TransportForDialing(doors[0]) != nil {
				t.Error("it would dial webrtc-direct")
			}
			if remembered := Listening(h); strings.Contains(fmt.Sprint(remembered), "webrtc") {
				t.Errorf("it would remember %s", remembered)
			}
		})
	}
}

func TestANodeHasRoomForItsTabs(t *testing.T) {
	manager, err := resourceManager(true)
	if err != nil {
		t.Fatal(err)
	}
	defer manager.Close()
	for i := range maxTabs {
		// As libp2p's listener does.
		scope, err := manager.OpenConnection(network.DirInbound, false, ma.StringCast("/ip4/127.0.0.1/udp/1"))
		if err == nil {
			defer scope.Done()
			err = scope.ReserveMemory(10*257<<10, network.ReservationPriorityMedium)
		}
		if err == nil && i < maxTabs-maxArrivingTabs {
			err = scope.SetPeer(test.RandPeerIDFatal(t))
		}
		if err != nil {
			t.Fatalf("tab %d: %v", i, err)
		}
	}
}
