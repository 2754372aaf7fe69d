package relay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	pb "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	circuitv2 "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/util"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/proto/slots"
)

func wantRefusal(t *testing.T, err error, reason slots.Reason, limit int) {
	t.Helper()
	if want := (slots.Refusal{Reason: reason, Limit: limit}); !errors.Is(err, want) {
		t.Errorf("the node is told %v, want %v", err, want)
	}
}

// askForCircuit returns the stream on which the relay will answer.
func (v visitor) askForCircuit(to visitor) network.Stream {
	v.t.Helper()
	s := v.open(circuitv2.ProtoIDv2Hop)
	request := &pb.HopMessage{Type: pb.HopMessage_CONNECT.Enum(), Peer: util.PeerInfoToPeerV2(peer.AddrInfo{ID: to.host.ID()})}
	check(0, util.NewDelimitedWriter(s).WriteMsg(request))(v.t)
	return s
}

func wantStatus(t *testing.T, s network.Stream, want pb.Status) {
	t.Helper()
	var answer pb.HopMessage
	if err := util.NewDelimitedReader(s, maxHopBytes).ReadMsg(&answer); err != nil || answer.GetStatus() != want {
		t.Fatalf("the answer is %v and %v, want %v", answer.GetStatus(), err, want)
	}
}

// asIfFromAfar takes loopback for a public address, so its test cannot be parallel.
func asIfFromAfar(t *testing.T) {
	defer func(before []netip.Prefix) { t.Cleanup(func() { nearby = before }) }(nearby)
	nearby = nil
}

// provocations each start a relay, and have it refuse for one reason.
var provocations = map[slots.Reason]func(*testing.T) *watched{
	slots.NoToken: func(t *testing.T) *watched {
		r := startClosed(t, Config{})
		wantRefusal(t, visit(t, r.addr(quic)).enter(), slots.NoToken, 0)
		return r
	},
	slots.WrongToken: func(t *testing.T) *watched {
		r := startClosed(t, Config{})
		wantRefusal(t, visit(t, r.addr(quic)).enter(otherToken), slots.WrongToken, 0)
		return r
	},
	slots.RetiredToken: func(t *testing.T) *watched {
		r := startClosed(t, Config{})
		visit(t, r.addr(quic)).settle(room)
		r.door.setTokens([]string{otherToken})
		return r
	},
	slots.Nodes: func(t *testing.T) *watched {
		r := startRelay(t, Config{MaxNodes: 1})
		visit(t, r.addr(quic)).settle(room)
		wantRefusal(t, visit(t, r.addr(quic)).enter(), slots.Nodes, 1)
		return r
	},
	slots.NodesPerAddress: func(t *testing.T) *watched {
		asIfFromAfar(t)
		r := startRelay(t, Config{})
		r.door.mu.Lock()
		for i := range slots.PerAddress { // which never come to count as idle
			_, _, _ = r.door.table.Take(time.Hour, strconv.Itoa(i), originOf(ma.StringCast(r.addr(quic))))
		}
		r.door.mu.Unlock()
		wantRefusal(t, visit(t, r.addr(quic)).enter(), slots.NodesPerAddress, slots.PerAddress)
		return r
	},
	slots.Displaced: func(t *testing.T) *watched {
		r := startRelay(t, Config{MaxNodes: 1})
		idler := visit(t, r.addr(quic))
		check(0, idler.reserve())(t)
		r.letNodesSettle()
		visit(t, r.addr(quic)).settle(room)
		eventually(t, "the end of the idle connection", idler.conn.IsClosed)
		return r
	},
	slots.Rooms: func(t *testing.T) *watched {
		r := startRelay(t, Config{})
		v := visit(t, r.addr(quic))
		for i := range 256 {
			check(v.meet(strconv.Itoa(i)))(t)
		}
		_, err := v.meet(room)
		wantRefusal(t, err, slots.Rooms, 256)
		return r
	},
	slots.AddressBytes: func(t *testing.T) *watched {
		r := startRelay(t, Config{})
		var addrs []ma.Multiaddr
		for i := range 8 {
			addrs = append(addrs, ma.StringCast(fmt.Sprintf("/dns/%s.example/tcp/%d", strings.Repeat("x", 200), i+1)))
		}
		for v, i := visit(t, r.addr(quic)), 0; i < 100; i++ {
			check(v.meet(strconv.Itoa(i), addrs...))(t)
		}
		return r
	},
	slots.BadRequest: func(t *testing.T) *watched {
		r := startRelay(t, Config{})
		v := visit(t, r.addr(quic))
		_, err := v.meet(strings.Repeat("x", 65))
		wantRefusal(t, err, slots.BadRequest, 64)
		s := v.open(circuitv2.ProtoIDv2Hop)
		check(s.Write([]byte{2, 0xff, 0xff}))(t)
		wantStatus(t, s, pb.Status_MALFORMED_MESSAGE)
		return r
	},
	slots.TooManyCircuits: func(t *testing.T) *watched {
		r := startRelay(t, Config{})
		ana, bo := visit(t, r.addr(tcp)).settle(room), visit(t, r.addr(tcp)).settle(room)
		bo.host.SetStreamHandler(circuitv2.ProtoIDv2Stop, func(s network.Stream) {
			_ = util.NewDelimitedWriter(s).WriteMsg(&pb.StopMessage{Type: pb.StopMessage_STATUS.Enum(), Status: pb.Status_OK.Enum()})
		})
		for range slots.MaxCircuits {
			wantStatus(t, ana.askForCircuit(bo), pb.Status_OK)
		}
		wantStatus(t, ana.askForCircuit(bo), pb.Status_RESOURCE_LIMIT_EXCEEDED)
		return r
	},
	slots.Busy: func(t *testing.T) *watched {
		t.Parallel()
		r := startRelay(t, Config{})
		r.door.mu.Lock()
		for range slots.MaxOpening { // whose turns never end
			check(r.door.circuits.Ask(&slots.Slot{}, &slots.Slot{}))(t)
			r.door.circuits.Next()
		}
		r.door.mu.Unlock()
		ana, bo := visit(t, r.addr(quic)).settle(room), visit(t, r.addr(quic)).settle(room)
		wantStatus(t, ana.askForCircuit(bo), pb.Status_RESOURCE_LIMIT_EXCEEDED)
		return r
	},
	slots.Idle: func(t *testing.T) *watched {
		r := startClosed(t, Config{})
		ana := visit(t, r.addr(tcp)).settle(room)
		strangers := []visitor{visit(t, r.addr(quic)), visit(t, r.addr(tcp)), visit(t, r.addr(webSocket))}
		sockets := []io.Reader{dialSilently(t, r.addr(tcp)), dialSilently(t, r.addr(webSocket))}
		r.awaitMetric("waiting", 5)
		r.door.lobby.mu.Lock()
		for _, g := range r.door.lobby.bySockets {
			g.timer.Reset(0)
		}
		r.door.lobby.mu.Unlock()
		r.awaitMetric(`refusals_total{reason="idle"}`, 5)
		for _, stranger := range strangers {
			eventually(t, "the end of a connection", stranger.conn.IsClosed)
		}
		for _, socket := range sockets {
			_, _ = io.Copy(io.Discard, socket) // it ends when the relay hangs up
		}
		check(ana.meet(room))(t)
		return r
	},
	slots.Waiting: func(t *testing.T) *watched {
		r := startClosed(t, Config{})
		for i := range slots.LobbySize + 20 {
			dialSilently(t, r.addr([]announce.Kind{tcp, webSocket}[i%2]))
		}
		for _, transport := range []announce.Kind{quic, tcp, webSocket} {
			visit(t, r.addr(transport)).settle(room)
		}
		return r
	},
	slots.ConnectionRate: func(t *testing.T) *watched {
		asIfFromAfar(t)
		r := startClosed(t, Config{})
		for range 600 {
			dialSilently(t, r.addr(tcp))
		}
		return r
	},
	slots.Streams: func(t *testing.T) *watched {
		r := startClosed(t, Config{})
		for v, i := visit(t, r.addr(tcp)), 0; i <= strangerStreams; i++ {
			check(v.conn.NewStream(t.Context()))(t)
		}
		return r
	},
	slots.Resources: func(t *testing.T) *watched {
		r, id := startRelay(t, Config{}), identity.Guest()
		for range connsPerPeer {
			check(0, visitAs(t, id, r.addr(quic)).enter())(t)
		}
		_ = newHost(t, id).Connect(patient(t), *check(peer.AddrInfoFromString(r.addr(quic)))(t))
		return r
	},
}

func TestEveryRefusalIsLoggedAndCountedByName(t *testing.T) {
	for _, reason := range slots.Reasons {
		t.Run(string(reason), func(t *testing.T) {
			r := provocations[reason](t)
			r.awaitLine(`msg="refused: ` + string(reason) + `"`)
			if r.metric(`refusals_total{reason="`+string(reason)+`"}`) == 0 || strings.Contains(r.log(), token) {
				t.Errorf("it is not counted, or the log has the token:\n%s", r.log())
			}
		})
	}
}

func TestAFloodOfOneRefusalIsLoggedAtABoundedRateAndHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		r := newReport(slog.New(slog.NewTextHandler(&log, nil)))
		for range 10 {
			for range 1000 {
				r.refused(slots.Refusal{Reason: slots.NoToken})
			}
			r.refused(slots.Refusal{Reason: slots.Nodes, Limit: 7})
			time.Sleep(time.Second)
		}
		for part, want := range map[string]int{"refused: no-token": linesAtOnce + 9, "unlogged=999": 8, `refused: nodes" limit=7`: 10} {
			if got := strings.Count(log.String(), part); got != want {
				t.Errorf("%d lines have %q, want %d", got, part, want)
			}
		}
	})
}

func TestAnAddressIsAMachineOrACustomersNetwork(t *testing.T) {
	for addr, want := range map[string]slots.Origin{
		"/ip4/203.0.113.9/tcp/1":                {Address: "203.0.113.9/32"},
		"/ip6/::ffff:203.0.113.9/udp/1/quic-v1": {Address: "203.0.113.9/32"},
		"/ip6/2001:db8:0:1234::9/tcp/1/ws":      {Address: "2001:db8:0:1200::/56"},
		"/ip4/172.17.0.1/tcp/1/ws":              {Address: "172.17.0.1/32", Trusted: true},
	} {
		if got := originOf(ma.StringCast(addr)); got != want {
			t.Errorf("%s is from %+v, want %+v", addr, got, want)
		}
	}
}
