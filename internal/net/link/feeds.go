package link

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func encodeFeeds(f *feeds.Frame) *wirepb.Feeds {
	message := &wirepb.Feeds{Mute: f.Mute, Unmute: f.Unmute}
	for _, e := range f.Entries {
		parts := e.Value.Content.(*envelope.Parts)
		if e.Whole {
			message.Whole = append(message.Whole, &wirepb.Whole{Alias: e.Alias, Envelope: parts.Envelope})
			continue
		}
		compact := protowire.AppendVarint(make([]byte, 0, e.Value.CompactBytes), e.Alias)
		compact = protowire.AppendVarint(compact, e.Value.Seq)
		message.Compact = append(message.Compact, append(compact, parts.Compact...))
	}
	for _, offer := range f.Offers {
		message.Offers = append(message.Offers, &wirepb.Offer{Alias: offer.Alias, Seq: offer.Seq, Last: offer.Last})
	}
	return message
}

// decodeFeeds unseals the values that come whole, to learn what their aliases stand for.
// It checks no signature.
func decodeFeeds(message *wirepb.Feeds, keys envelope.Keys) *feeds.Frame {
	f := &feeds.Frame{Mute: message.GetMute(), Unmute: message.GetUnmute()}
	// The whole ones come last, since each may end an alias that the frame still uses.
	for _, compact := range message.GetCompact() {
		f.Entries = append(f.Entries, decodeCompact(compact))
	}
	for _, whole := range message.GetWhole() {
		f.Entries = append(f.Entries, feeds.Entry{Alias: whole.GetAlias(), Whole: true, Value: keys.OpenValue(whole.GetEnvelope())})
	}
	for _, offer := range message.GetOffers() {
		f.Offers = append(f.Offers, feeds.Offer{Alias: offer.GetAlias(), Seq: offer.GetSeq(), Last: offer.GetLast()})
	}
	return f
}

func decodeCompact(compact []byte) feeds.Entry {
	alias, aliasSize := protowire.ConsumeVarint(compact)
	if aliasSize < 0 {
		return feeds.Entry{}
	}
	seq, seqSize := protowire.ConsumeVarint(compact[aliasSize:])
	if seqSize < 0 {
		return feeds.Entry{}
	}
	return feeds.Entry{Alias: alias, Value: &feeds.Value{Seq: seq, Content: &envelope.Parts{Compact: compact[aliasSize+seqSize:]}}}
}
