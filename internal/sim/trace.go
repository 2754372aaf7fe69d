package sim

import (
	"fmt"
	"strings"

	"github.com/presencenode/presence-node/internal/proto/feeds"
	"github.com/presencenode/presence-node/internal/proto/links"
)

func (m *Member) traceFlood(what string, f *flood) {
	switch n := m.host.net; {
	case !n.Tracing():
	case f.batch != nil:
		m.host.Tracef("%s %s %d.%d on %s", what, f.From.Client, f.Epoch, f.Seq, f.batch.Tag)
	default:
		m.host.Tracef("%s %s %d.%d: %s", what, f.From.Client, f.Epoch, f.Seq, n.config.Describe(f.Payload, true))
	}
}

func (m *Member) traceFrame(from *end, f *links.Frame) {
	if n := m.host.net; n.Tracing() {
		m.host.Tracef("gets from %s: %s", from.link.Peer, n.describeFrame(f))
	}
}

func (n *Network) describeFrame(f *links.Frame) string {
	switch f.Kind {
	case links.TellFrame:
		return n.config.Describe(f.Tell, false)
	case links.PeersFrame:
		names := []string{"contacts"}
		for _, p := range f.Peers {
			names = append(names, string(p.ID))
		}
		return strings.Join(names, " ")
	case links.PingFrame:
		return fmt.Sprintf("ping %+v", f.Ping)
	case links.PongFrame:
		return fmt.Sprint("pong ", f.Ping.ID)
	case links.GoodbyeFrame:
		return "goodbye, " + [...]string{links.Left: "left", links.Surplus: "surplus", links.Replaced: "replaced"}[f.Goodbye.Reason]
	case links.FeedsFrame:
		return describeFeeds(f.Feeds)
	case links.RemovalsFrame:
		words := []string{"removals"}
		for _, removal := range f.Removals {
			words = append(words, removal.Seat)
		}
		return strings.Join(words, " ")
	case links.WantPeersFrame:
		return "a request for contacts"
	default:
		return "crowded"
	}
}

func describeFeeds(f *feeds.Frame) string {
	words := []string{"feeds:"}
	for _, e := range f.Entries {
		words = append(words, fmt.Sprintf("#%d is %s %d.%d", e.Alias, e.Value.Feed.Author, e.Value.Feed.Epoch, e.Value.Seq))
	}
	for _, offer := range f.Offers {
		words = append(words, fmt.Sprintf("#%d offers %d", offer.Alias, offer.Seq))
	}
	for _, alias := range f.Mute {
		words = append(words, fmt.Sprintf("mute #%d", alias))
	}
	for _, alias := range f.Unmute {
		words = append(words, fmt.Sprintf("unmute #%d", alias))
	}
	return strings.Join(words, " ")
}
