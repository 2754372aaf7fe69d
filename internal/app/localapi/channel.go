package localapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
)

// ChannelMessage is the parameters of channel.message. It has a Payload or a
// PayloadBase64.
type ChannelMessage struct {
	Dataset       string            `json:"dataset"`
	Tag           string            `json:"tag"`
	From          ephemeral.Sender  `json:"from"`
	Member        *ephemeral.Member `json:"member,omitempty"`
	Direct        bool              `json:"direct"`
	Key           string            `json:"key,omitempty"`
	Payload       json.RawMessage   `json:"payload,omitempty"`
	PayloadBase64 []byte            `json:"payloadBase64,omitzero"`
}

// ChannelLagged is the parameters of channel.lagged.
type ChannelLagged struct {
	Dataset string `json:"dataset"`
	Tag     string `json:"tag"`
	Missed  int    `json:"missed"`
}

// NewChannelMessage returns m as a notification has it. With binary, even a
// payload that is JSON comes as bytes.
func NewChannelMessage(dataset, tag string, m ephemeral.Message, binary bool) ChannelMessage {
	out := ChannelMessage{Dataset: dataset, Tag: tag, From: m.From, Member: m.Member, Direct: m.Direct, Key: m.Key}
	if !binary && json.Valid(m.Payload) && utf8.Valid(m.Payload) {
		out.Payload = m.Payload
	} else {
		out.PayloadBase64 = append([]byte{}, m.Payload...) // not nil, so that an empty one shows
	}
	return out
}

// A sharedChannel is a tag that at least one window has open.
type sharedChannel struct {
	// The channel that carries the messages is a hidden one.
	*ephemeral.Channel
	options ephemeral.ChannelOptions // without Hidden

	// Guarded by Server.mu.
	windows int
	// unhidden keeps the tag answering for the agent while unhiddenOpens is above zero.
	unhidden      *ephemeral.Channel
	unhiddenOpens int
}

// releaseUnhidden undoes so many opens that were not hidden.
func (c *sharedChannel) releaseUnhidden(opens int) {
	if c.unhiddenOpens -= opens; c.unhiddenOpens == 0 && c.unhidden != nil {
		c.unhidden.Close()
		c.unhidden = nil
	}
}

// A channel is one window's hold on a tag.
type channel struct {
	shared        *sharedChannel
	siblings      *ephemeral.Channel
	opens         int
	unhiddenOpens int // among opens
	binary        atomic.Bool
	stop          func()
}

type tagParams struct{ Tag string }

func (p tagParams) check() error {
	if p.Tag == "" {
		return missing("tag")
	}
	if strings.HasPrefix(p.Tag, "$") {
		return invalidf("tag %.80q: tags that start with $ are reserved", p.Tag)
	}
	return nil
}

type channelParams struct {
	tagParams
	Coalesce      *bool
	MinIntervalMs *float64
	Binary        bool
	Hidden        bool
}

// options returns what p asks for, or open if it asks for nothing.
func (p channelParams) options(open *sharedChannel) (o ephemeral.ChannelOptions, err error) {
	if open != nil && p.Coalesce == nil && p.MinIntervalMs == nil {
		return open.options, nil
	}
	if p.MinIntervalMs != nil {
		o.MinInterval, err = milliseconds("minIntervalMs", *p.MinIntervalMs)
	}
	o.Coalesce = p.Coalesce != nil && *p.Coalesce
	return o, err
}

func (d *dataset) openChannel(p channelParams) (any, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	options, err := p.options(d.space.channels[p.Tag])
	if err != nil {
		return nil, err
	}
	hidden := options
	hidden.Hidden = true
	network, err := d.space.scope.Channel(p.Tag, hidden)
	if err != nil {
		return nil, err
	}
	c := d.channels[p.Tag]
	if c == nil {
		if c, err = d.holdChannel(p, network, options); err != nil {
			return nil, err
		}
	}
	c.opens++
	c.binary.CompareAndSwap(false, p.Binary)
	if p.Hidden {
		return nil, nil
	}
	c.unhiddenOpens++
	c.shared.unhiddenOpens++
	c.shared.unhidden, err = d.space.scope.Channel(p.Tag, options) // it fails only if the node has closed
	return nil, err
}

// holdChannel starts feeding the window a tag's messages. It needs Server.mu.
func (d *dataset) holdChannel(p channelParams, network *ephemeral.Channel, options ephemeral.ChannelOptions) (*channel, error) {
	siblings, err := d.siblings.Channel(p.Tag, options)
	if err != nil {
		return nil, err
	}
	shared := d.space.channels[p.Tag]
	if shared == nil {
		shared = &sharedChannel{Channel: network, options: options}
		d.space.channels[p.Tag] = shared
	}
	shared.windows++

	ctx, cancel := context.WithCancel(d.ctx)
	remote, local := network.Subscribe(), siblings.Subscribe()
	c := &channel{shared: shared, siblings: siblings, stop: cancel}
	c.binary.Store(p.Binary)
	d.channels[p.Tag] = c
	d.window.feeds.Go(func() { d.feedMessages(ctx, p.Tag, c, remote, false) })
	d.window.feeds.Go(func() { d.feedMessages(ctx, p.Tag, c, local, true) })
	return c, nil
}

func (d *dataset) feedMessages(ctx context.Context, tag string, c *channel, sub *ephemeral.Subscription, fromSibling bool) {
	defer sub.Close()
	for m := range sub.Messages(ctx) {
		if m.Missed > 0 {
			d.window.notify(ctx, "channel.lagged", ChannelLagged{d.space.uri, tag, m.Missed})
		}
		if fromSibling {
			m.From = d.server.node.Self()
			if member, owned := d.space.scope.Member(); owned {
				m.Member = &member
			}
		}
		d.window.notify(ctx, "channel.message", NewChannelMessage(d.space.uri, tag, m, c.binary.Load()))
	}
}

type closeChannelParams struct {
	tagParams
	// Hidden says which open to undo, in a window that has both kinds.
	Hidden bool
}

func (d *dataset) closeChannel(p closeChannelParams) (any, error) {
	c := d.channels[p.Tag]
	if err := p.check(); err != nil || c == nil {
		return nil, err
	}
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	if hasHidden := c.opens > c.unhiddenOpens; !hasHidden || !p.Hidden && c.unhiddenOpens > 0 {
		c.unhiddenOpens--
		c.shared.releaseUnhidden(1)
	}
	if c.opens--; c.opens == 0 {
		d.releaseChannel(p.Tag)
	}
	return nil, nil
}

// releaseChannel needs Server.mu.
func (d *dataset) releaseChannel(tag string) {
	c := d.channels[tag]
	delete(d.channels, tag)
	c.stop()
	c.siblings.Close()
	c.shared.releaseUnhidden(c.unhiddenOpens)
	if c.shared.windows--; c.shared.windows == 0 {
		delete(d.space.channels, tag)
		c.shared.Close()
	}
}

type publishParams struct {
	tagParams
	Payload       json.RawMessage
	PayloadBase64 *string
	Key           string
	To            *ephemeral.Recipient
}

func (p publishParams) outgoing() (out ephemeral.Outgoing, err error) {
	out = ephemeral.Outgoing{Payload: p.Payload, Key: p.Key}
	if (p.Payload == nil) == (p.PayloadBase64 == nil) {
		return out, invalidf(`params: give either "payload" or "payloadBase64"`)
	}
	if p.To != nil {
		// An empty recipient would mean everyone.
		if out.To = *p.To; (out.To.Agent == "") == (out.To.Client == "") {
			return out, invalidf(`to: give either "agentId" or "clientId"`)
		}
	}
	if p.Payload != nil {
		out.Payload, err = encode(p.Payload) // without the space between its tokens
	} else if out.Payload, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(*p.PayloadBase64, "=\r\n")); err != nil {
		err = invalidf("payloadBase64: %w", err)
	}
	return out, err
}

type sent struct {
	Delivered int `json:"delivered"`
}

func (d *dataset) publish(p publishParams) (any, error) {
	out, err := p.outgoing()
	if err := cmp.Or(p.check(), err); err != nil {
		return nil, err
	}
	c := d.channels[p.Tag]
	if c == nil {
		return nil, fmt.Errorf("channel %.80q is %w in this window: call channel.open first", p.Tag, errNotOpen)
	}
	if err := CheckRole(d.space.scope, p.Tag); err != nil { // the port does not see what goes to a sibling
		return nil, err
	}
	self, direct := d.server.node.Self(), p.To != nil
	d.server.mu.Lock()
	toSiblings := c.shared.windows > 1 && (!direct || out.To.Matches(self))
	d.server.mu.Unlock()

	// Waiting for room in a full queue would hold up the window's other channels.
	noWait, cancel := context.WithCancel(d.ctx)
	cancel()
	var receipt *ephemeral.Receipt
	if out.To.Client != self.Client {
		if receipt, err = c.shared.Post(noWait, out); err != nil {
			return nil, err
		}
	} else if !toSiblings {
		return nil, fmt.Errorf("%w: that is this node, and no other window has channel %q open", ephemeral.ErrUnreachable, p.Tag)
	}
	if toSiblings {
		if direct {
			out.To = ephemeral.Recipient{Client: d.server.sibling.Client()}
		}
		if _, err := c.siblings.Post(noWait, out); err != nil {
			return nil, err
		}
	}
	if receipt == nil {
		return sent{1}, nil
	}
	return pending(func(ctx context.Context) (any, error) {
		delivered, err := receipt.Wait(ctx)
		if toSiblings {
			delivered++
			if errors.Is(err, ephemeral.ErrUnreachable) && (direct || d.space.scope.Status().State == ephemeral.Alone) {
				err = nil
			}
		}
		if err != nil || !direct {
			return nil, err
		}
		return sent{delivered}, nil
	}), nil
}
