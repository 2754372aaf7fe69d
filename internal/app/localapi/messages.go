package localapi

import (
	"github.com/presencenode/presence-node/ephemeral"
)

// ChannelMessage is the parameters of channel.message.
type ChannelMessage struct {
	Dataset  string            `json:"dataset"`
	Tag      string            `json:"tag"`
	From     ephemeral.Sender  `json:"from"`
	Member   *ephemeral.Member `json:"member,omitempty"`
	Direct   bool              `json:"direct"`
	Key      string            `json:"key,omitempty"`
	Retained bool              `json:"retained,omitempty"`
	Content
}

// ChannelCleared is the parameters of channel.cleared.
type ChannelCleared struct {
	Dataset string           `json:"dataset"`
	Tag     string           `json:"tag"`
	From    ephemeral.Sender `json:"from"`
	Key     string           `json:"key"`
}

// ChannelLagged is the parameters of channel.lagged.
type ChannelLagged struct {
	Dataset string `json:"dataset"`
	Tag     string `json:"tag"`
	Missed  int    `json:"missed"`
}

// NotificationOf returns m as a window is told of it. With binary, even a payload
// that is JSON comes as bytes.
func NotificationOf(dataset, tag string, m ephemeral.Message, binary bool) Notification {
	if m.Cleared {
		return Notification{"channel.cleared", ChannelCleared{dataset, tag, m.From, m.Key}}
	}
	return Notification{"channel.message", ChannelMessage{
		Dataset: dataset, Tag: tag, From: m.From, Member: m.Member, Direct: m.Direct, Key: m.Key, Retained: m.Retained,
		Content: contentOf(m.Payload, binary),
	}}
}

func (c *channel) feedMessages(sub *ephemeral.Subscription) {
	defer sub.Close()
	ctx, d, tag := c.ctx, c.dataset, c.tag
	values := siblingValues{}
	for m := range sub.Messages(ctx) {
		if m.Missed > 0 {
			d.window.notify(ctx, "channel.lagged", ChannelLagged{d.space.uri, tag, m.Missed})
		}
		if sub == c.local {
			if m.Retained || m.Cleared {
				var news bool
				if m, news = values.take(m); !news {
					continue
				}
			}
			m.From, m.Member = d.self()
		}
		n := NotificationOf(d.space.uri, tag, m, c.binary.Load())
		d.window.notify(ctx, n.Method, n.Params)
	}
}

// self returns how the node's other windows are shown to this one.
func (d *dataset) self() (ephemeral.Sender, *ephemeral.Member) {
	if member, owned := d.space.scope.Member(); owned {
		return d.server.node.Self(), &member
	}
	return d.server.node.Self(), nil
}
