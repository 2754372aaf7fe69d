package relay

import (
	"math"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/proto/slots"
)

const (
	// strangerStreams is how many a peer with no slot may have open, which is enough to enter
	// while it dials a few members.
	strangerStreams = 16
	connsPerPeer    = 8
	// typicalStreams is allowed for each slot, on average. Over TCP and WebSocket libp2p sets
	// streamBytes aside for each, and uses them only while the stream is not being read.
	typicalStreams, streamBytes = 64, 288 << 10
)

// resources is libp2p's resource manager, with limits that lie beyond those of the lobby and the
// slots. It would refuse whoever comes last, where those make the idle give way.
type resources struct {
	network.ResourceManager
	door *door
}

func newResources(maxNodes int, d *door) (network.ResourceManager, error) {
	allow := func(conns, streams int) rcmgr.ResourceLimits {
		c, s := rcmgr.LimitVal(conns), rcmgr.LimitVal(streams)
		return rcmgr.ResourceLimits{
			Conns: c, ConnsInbound: c, ConnsOutbound: c, FD: c,
			Streams: s, StreamsInbound: s, StreamsOutbound: s, Memory: rcmgr.LimitVal64(streams) * streamBytes,
		}
	}
	whole := allow(connsPerPeer*maxNodes+2*slots.LobbySize, typicalStreams*maxNodes+strangerStreams*slots.LobbySize)
	perPeer := allow(connsPerPeer, 2*slots.MaxCircuits)
	limits := rcmgr.PartialLimitConfig{
		System: whole, Transient: whole, ServiceDefault: whole, ProtocolDefault: whole,
		PeerDefault: perPeer, ProtocolPeerDefault: perPeer, ServicePeerDefault: perPeer,
	}.Build(rcmgr.DefaultLimits.Scale(0, 0))
	r := &resources{door: d}
	var err error
	r.ResourceManager, err = hostopts.NewResourceManager(limits, math.MaxInt, nearby, rcmgr.WithTraceReporter(r))
	return r, err
}

func (r *resources) OpenConnection(dir network.Direction, useFD bool, addr ma.Multiaddr) (network.ConnManagementScope, error) {
	scope, err := r.ResourceManager.OpenConnection(dir, useFD, addr)
	if err != nil && err.Error() == "rate limit exceeded" { // it comes only as text, and is not traced
		r.door.report.refused(slots.Refusal{Reason: slots.ConnectionRate, Limit: hostopts.ConnsPerSecond}, "from", addr)
	}
	return scope, err
}

func (r *resources) OpenStream(id peer.ID, dir network.Direction) (network.StreamManagementScope, error) {
	open := 0
	if dir == network.DirInbound && r.door.node(id) == nil {
		_ = r.ViewPeer(id, func(scope network.PeerScope) error {
			open = scope.Stat().NumStreamsInbound
			return nil
		})
	}
	if open >= strangerStreams {
		r.door.report.refused(slots.Refusal{Reason: slots.Streams, Limit: strangerStreams}, "node", id)
		return nil, network.ErrResourceLimitExceeded
	}
	return r.ResourceManager.OpenStream(id, dir)
}

// ConsumeEvent implements [rcmgr.TraceReporter]. Memory of low priority is for a window that
// would grow, which carries on without it.
func (r *resources) ConsumeEvent(e rcmgr.TraceEvt) {
	if e.Type == rcmgr.TraceBlockAddConnEvt || e.Type == rcmgr.TraceBlockAddStreamEvt ||
		e.Type == rcmgr.TraceBlockReserveMemoryEvt && e.Priority >= network.ReservationPriorityHigh {
		r.door.report.refused(slots.Refusal{Reason: slots.Resources}, "what", e.Type, "scope", e.Name)
	}
}
