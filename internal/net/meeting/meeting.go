// Package meeting is both ends of what a node asks of a relay besides circuits. It
// enters, which gets it a slot. Then at the meeting point it registers under a dataset's
// token, which says nothing of the dataset, and is told who else has.
//
// An error from a relay that has said no is a [slots.Refusal].
package meeting

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const (
	enterProtocol protocol.ID = "/presence-node/enter/1"
	meetProtocol  protocol.ID = "/presence-node/meet/1"
	timeout                   = 5 * time.Second
	// answerSize is how many peers one answer names at most.
	answerSize      = 32
	maxRequestBytes = 2 << 10
	// maxProofs is as many as a request holds.
	maxProofs      = 60
	maxAnswerBytes = answerSize * maxRequestBytes
	// answerSlack is read too, from a relay that does not count its peers' ids.
	answerSlack = answerSize * 128
)

// Enter asks for a slot, for as long as conn lasts, with a proof of each relay token.
func Enter(ctx context.Context, conn network.Conn, tokens []string) error {
	request := &wirepb.Enter{}
	for i, token := range tokens {
		if len(request.Proofs) < maxProofs && !slices.Contains(tokens[:i], token) {
			request.Proofs = append(request.Proofs, envelope.RelayProof(token, string(conn.LocalPeer()), string(conn.RemotePeer())))
		}
	}
	_, err := call(ctx, conn, enterProtocol, request)
	return err
}

// A Listing is a random sample of the others under a token.
type Listing struct {
	// Full is those that forward, and Leaves those that wait for one of them.
	Full, Leaves []peer.AddrInfo
}

// Meet registers addrs, or as many of the first as fit, under token for as long
// as conn lasts, and returns others there.
func Meet(ctx context.Context, conn network.Conn, token string, addrs []ma.Multiaddr) (Listing, error) {
	request := &wirepb.Meet{Token: token, Addrs: wire.EncodeAddrs(addrs)}
	for len(request.Addrs) > 0 && proto.Size(request) > maxRequestBytes {
		request.Addrs = request.Addrs[:len(request.Addrs)-1]
	}
	return call(ctx, conn, meetProtocol, request)
}

// Leave withdraws a registration.
func Leave(ctx context.Context, conn network.Conn, token string) error {
	_, err := call(ctx, conn, meetProtocol, &wirepb.Meet{Token: token, Leave: true})
	return err
}

func call(ctx context.Context, conn network.Conn, id protocol.ID, request proto.Message) (listing Listing, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := wire.Open(ctx, conn, id)
	if err != nil {
		return listing, err
	}
	context.AfterFunc(ctx, func() { _ = raw.Reset() })
	s := wire.Framed(raw)
	if err := s.Send(request); err != nil {
		return listing, err
	}
	var answer wirepb.RelayAnswer
	if err := s.Receive(&answer, maxAnswerBytes+answerSlack); err != nil {
		return listing, err
	}
	if reason := answer.GetRefusal(); reason != "" {
		err = slots.Refusal{Reason: slots.Reason(reason), Limit: int(answer.GetLimit())}
	}
	var full, leaves []*wirepb.Peer
	for _, p := range answer.GetPeers() {
		if p.GetLeaf() {
			leaves = append(leaves, p)
		} else {
			full = append(full, p)
		}
	}
	return Listing{wire.DecodePeers(full), wire.DecodePeers(leaves)}, err
}
