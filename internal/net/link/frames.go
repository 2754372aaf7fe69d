package link

import (
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// encode returns the wire form of f. That of an unknown kind is empty.
func encode(f links.Frame) *wirepb.LinkFrame {
	frame := &wirepb.LinkFrame{}
	switch f.Kind {
	case links.PeersFrame:
		frame.Kind = &wirepb.LinkFrame_Peers{Peers: encodePeers(f.Peers)}
	case links.TellFrame:
		frame.Kind = &wirepb.LinkFrame_Tell{Tell: f.Tell}
	case links.PingFrame:
		frame.Kind = &wirepb.LinkFrame_Ping{Ping: &wirepb.Ping{Id: f.Ping.ID, AfterSeq: f.Ping.AfterSeq}}
	case links.PongFrame:
		frame.Kind = &wirepb.LinkFrame_Pong{Pong: &wirepb.Pong{Id: f.Ping.ID}}
	case links.GoodbyeFrame:
		g := f.Goodbye
		frame.Kind = &wirepb.LinkFrame_Goodbye{Goodbye: &wirepb.Goodbye{
			Reason: wirepb.Goodbye_Reason(g.Reason), SeenSeq: g.SeenSeq, SeenValue: g.SeenValue, Turn: g.Turn, Turns: g.Turns,
			Limit: g.Limit,
		}}
	case links.WantPeersFrame:
		frame.Kind = &wirepb.LinkFrame_WantPeers{WantPeers: &wirepb.Empty{}}
	case links.CrowdedFrame:
		frame.Kind = &wirepb.LinkFrame_Crowded{Crowded: &wirepb.Empty{}}
	case links.FeedsFrame:
		frame.Kind = &wirepb.LinkFrame_Feeds{Feeds: encodeFeeds(f.Feeds)}
	case links.RemovalsFrame:
		removals := &wirepb.Removals{}
		for _, removal := range f.Removals {
			removals.Removals = append(removals.Removals, envelope.EncodeRemoval(removal))
		}
		frame.Kind = &wirepb.LinkFrame_Removals{Removals: removals}
	}
	return frame
}

func decode(frame *wirepb.LinkFrame, keys envelope.Keys) links.Frame {
	switch kind := frame.GetKind().(type) {
	case *wirepb.LinkFrame_Peers:
		return links.Frame{Kind: links.PeersFrame, Peers: decodePeers(kind.Peers.GetPeers())}
	case *wirepb.LinkFrame_Tell:
		return links.Frame{Kind: links.TellFrame, Tell: kind.Tell}
	case *wirepb.LinkFrame_Ping:
		return links.Frame{Kind: links.PingFrame, Ping: links.Ping{ID: kind.Ping.GetId(), AfterSeq: kind.Ping.GetAfterSeq()}}
	case *wirepb.LinkFrame_Pong:
		return links.Frame{Kind: links.PongFrame, Ping: links.Ping{ID: kind.Pong.GetId()}}
	case *wirepb.LinkFrame_Goodbye:
		g := kind.Goodbye
		return links.Frame{Kind: links.GoodbyeFrame, Goodbye: links.Goodbye{
			Reason: links.Reason(g.GetReason()), SeenSeq: g.GetSeenSeq(), SeenValue: g.GetSeenValue(),
			Turn: g.GetTurn(), Turns: g.GetTurns(), Limit: g.GetLimit(),
		}}
	case *wirepb.LinkFrame_WantPeers:
		return links.Frame{Kind: links.WantPeersFrame}
	case *wirepb.LinkFrame_Crowded:
		return links.Frame{Kind: links.CrowdedFrame}
	case *wirepb.LinkFrame_Feeds:
		return links.Frame{Kind: links.FeedsFrame, Feeds: decodeFeeds(kind.Feeds, keys)}
	case *wirepb.LinkFrame_Removals:
		f, all := links.Frame{Kind: links.RemovalsFrame}, kind.Removals.GetRemovals()
		for _, raw := range all[:min(len(all), admission.MaxRemovals)] {
			f.Removals = append(f.Removals, envelope.DecodeRemoval(raw))
		}
		return f
	}
	return links.Frame{Kind: links.UnknownFrame}
}

func encodePeers(contacts []links.Peer) *wirepb.Peers {
	peers := make([]peer.AddrInfo, len(contacts))
	for i, contact := range contacts {
		peers[i] = wire.AddrInfo(contact)
	}
	return &wirepb.Peers{Peers: wire.EncodePeers(peers)}
}

// decodePeers reads no more than the machine takes, which is the sender and a sample.
// It skips those whose kind of key cannot be a member's.
func decodePeers(raw []*wirepb.Peer) (contacts []links.Peer) {
	for _, p := range wire.DecodePeers(raw[:min(len(raw), 1+links.SampleSize)]) {
		if _, ok := wire.DeviceOf(p.ID); ok {
			contacts = append(contacts, wire.Contact(p))
		}
	}
	return contacts
}
