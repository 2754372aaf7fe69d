package carrier

import (
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	pb "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/util"

	"github.com/presencenode/presence-node/internal/net/conns"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// ask sends a request to the carrier, and returns its answer and the stream.
func ask(t *testing.T, from, carrier host.Host, request *pb.HopMessage) (pb.Status, network.Stream) {
	s := must(from.NewStream(t.Context(), carrier.ID(), proto.ProtoIDv2Hop))
	var answer pb.HopMessage
	must(0, util.NewDelimitedWriter(s).WriteMsg(request))
	must(0, util.NewDelimitedReader(s, 4096).ReadMsg(&answer))
	return answer.GetStatus(), s
}

func acceptCircuit(s network.Stream) {
	_ = util.NewDelimitedReader(s, 4096).ReadMsg(&pb.StopMessage{})
	_ = util.NewDelimitedWriter(s).WriteMsg(&pb.StopMessage{Type: pb.StopMessage_STATUS.Enum(), Status: pb.Status_OK.Enum()})
	_, _ = io.Copy(io.Discard, s)
	_ = s.Close()
}

func TestCircuitsAreBoundedAndSharedAmongLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pairs = maxCircuits/circuitsPerPeer + 1
		net := must(mocknet.FullMeshLinked(1 + 2*pairs))
		defer net.Close()
		hosts := net.Hosts()
		node, tabs, callers := hosts[0], hosts[1:1+pairs], hosts[1+pairs:]
		table := conns.NewTable(conns.Config{Host: node, OwnsHost: true})
		defer table.Close()
		s := must(Start(table, node.Addrs))
		defer s.Close()
		var stops []func()
		for _, tab := range tabs {
			tab.SetStreamHandler(proto.ProtoIDv2Stop, acceptCircuit)
			stops = append(stops, s.Carry(tab.ID()))
			ask(t, tab, node, &pb.HopMessage{Type: pb.HopMessage_RESERVE.Enum()})
		}
		// fill opens circuits within a pair until one is refused.
		fill := func(pair, want int) (open []network.Stream) {
			t.Helper()
			request := &pb.HopMessage{Type: pb.HopMessage_CONNECT.Enum(), Peer: util.PeerInfoToPeerV2(peer.AddrInfo{ID: tabs[pair].ID()})}
			for synctest.Wait(); len(open) <= want; {
				status, circuit := ask(t, callers[pair], node, request)
				if status != pb.Status_OK {
					break
				}
				open = append(open, circuit)
			}
			if len(open) != want {
				t.Fatalf("pair %d got %d circuits, want %d", pair, len(open), want)
			}
			return open
		}
		var crowd []network.Stream
		for pair := range pairs - 1 {
			crowd = append(crowd, fill(pair, circuitsPerPeer)...)
		}
		const share = maxCircuits / pairs
		last := fill(pairs-1, share)
		var cut atomic.Int64
		for _, circuit := range crowd {
			go func() {
				_, _ = io.Copy(io.Discard, circuit)
				cut.Add(1)
			}()
		}
		if synctest.Wait(); cut.Load() != share {
			t.Errorf("%d circuits have given way to %d", cut.Load(), share)
		}
		_, _ = last[0].Close(), last[1].Reset()
		fill(pairs-1, 2)
		stops[1]()
		fill(1, 0)
		fill(pairs-1, circuitsPerPeer-share)
		for _, stop := range stops {
			stop()
		}
		if synctest.Wait(); int(cut.Load()) != len(crowd) || len(s.leaves) != 0 {
			t.Errorf("%d circuits and %d leaves are left", len(crowd)-int(cut.Load()), len(s.leaves))
		}
	})
}
