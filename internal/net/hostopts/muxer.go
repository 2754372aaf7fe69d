package hostopts

import (
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
)

// muxer is libp2p's yamux, changed for a connection through a relay, where what is sent may wait
// in a queue for any time. A keep-alive that waited there would end the connection, and is not
// needed, since the relay watches both ends. A window would take the wait for distance, and grow
// the queue further.
type muxer struct{}

func (muxer) NewConn(conn net.Conn, isServer bool, scope network.PeerScope) (network.MuxedConn, error) {
	config := *yamux.DefaultTransport
	if _, relayed := conn.RemoteAddr().(*circuit.NetAddr); relayed {
		config.EnableKeepAlive, config.MaxStreamWindowSize = false, config.InitialStreamWindowSize
		config.MeasureRTTInterval = 24 * time.Hour // only a window needs it
	}
	return config.NewConn(conn, isServer, scope)
}
