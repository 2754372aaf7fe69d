// Package meeting is the relay's meeting point: a node registers under a token
// and is told who else has. The token says nothing of the dataset behind it.
package meeting

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	protocolID protocol.ID = "/presence-node/meet/1"
	timeout                = 5 * time.Second
	// answerSize is how many peers one answer names at most.
	answerSize      = 32
	maxRequestBytes = 2 << 10
	maxAnswerBytes  = answerSize * maxRequestBytes
	// answerSlack is read too, from a relay that does not count its peers' ids.
	answerSlack = answerSize * 128
)

// Meet registers addrs, or as many of the first as fit, under token for as long
// as conn lasts, and returns a random sample of the others there.
func Meet(ctx context.Context, conn network.Conn, token string, addrs []ma.Multiaddr) ([]peer.AddrInfo, error) {
	request := &wirepb.Meet{Token: token, Addrs: wire.EncodeAddrs(addrs)}
	for len(request.Addrs) > 0 && proto.Size(request) > maxRequestBytes {
		request.Addrs = request.Addrs[:len(request.Addrs)-1]
	}
	return call(ctx, conn, request)
}

// Leave withdraws a registration.
func Leave(ctx context.Context, conn network.Conn, token string) error {
	_, err := call(ctx, conn, &wirepb.Meet{Token: token, Leave: true})
	return err
}

func call(ctx context.Context, conn network.Conn, request *wirepb.Meet) ([]peer.AddrInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := wire.Open(ctx, conn, protocolID)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = raw.Reset() })
	s := wire.Framed(raw)
	if err := s.Send(request); err != nil {
		return nil, err
	}
	var answer wirepb.Peers
	if err := s.Receive(&answer, maxAnswerBytes+answerSlack); err != nil {
		return nil, err
	}
	return wire.DecodePeers(answer.GetPeers()), nil
}
