package link

import (
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func encodeFeeds(f *feeds.Frame) *wirepb.Feeds {
	message := &wirepb.Feeds{Mute: f.Mute, Unmute: f.Unmute}
	for _, e := range f.Entries {
		value, parts := &wirepb.Value{Alias: e.Alias}, e.Value.Content.(*envelope.Parts)
		if e.Whole {
			value.Envelope = parts.Envelope
		} else {
			value.Seq, value.Proof, value.Payloads = e.Value.Seq, parts.Proof, parts.Payloads
		}
		message.Values = append(message.Values, value)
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
	for _, value := range message.GetValues() {
		e := feeds.Entry{Alias: value.GetAlias(), Whole: len(value.GetEnvelope()) > 0}
		if e.Whole {
			e.Value = keys.OpenValue(value.GetEnvelope())
		} else {
			e.Value = &feeds.Value{Seq: value.GetSeq(), Content: &envelope.Parts{Proof: value.GetProof(), Payloads: value.GetPayloads()}}
		}
		f.Entries = append(f.Entries, e)
	}
	for _, offer := range message.GetOffers() {
		f.Offers = append(f.Offers, feeds.Offer{Alias: offer.GetAlias(), Seq: offer.GetSeq(), Last: offer.GetLast()})
	}
	return f
}
