package localapi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/presencenode/presence-node/ephemeral"
)

// A sharedChannel is a tag that at least one window has open.
type sharedChannel struct {
	// The channel that carries the messages is a hidden one.
	*ephemeral.Channel
	options ephemeral.ChannelOptions // without Hidden

	// Guarded by Server.mu.
	holds []*channel
	// unhidden keeps the tag answering for the agent while unhiddenOpens is above zero.
	unhidden      *ephemeral.Channel
	unhiddenOpens int
}

// releaseUnhidden undoes an open that was not hidden.
func (c *sharedChannel) releaseUnhidden() {
	if c.unhiddenOpens--; c.unhiddenOpens == 0 && c.unhidden != nil {
		c.unhidden.Close()
		c.unhidden = nil
	}
}

// A channel is one window's hold on a tag.
type channel struct {
	dataset  *dataset
	tag      string
	ctx      context.Context // ends with the hold
	shared   *sharedChannel
	siblings *ephemeral.Channel
	// remote has the network's messages, and local those of the other windows.
	remote, local *ephemeral.Subscription
	opens         []manner
	retained      retained
	binary        atomic.Bool
	stop          func()
}

// A manner is what one open of a channel chooses for itself.
type manner struct{ Hidden, Retain bool }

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
	manner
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
	c.opens = append(c.opens, p.manner)
	c.binary.CompareAndSwap(false, p.Binary)
	if !p.Hidden {
		c.shared.unhiddenOpens++
		if network, err = d.space.scope.Channel(p.Tag, options); err != nil { // only if the node has closed
			return nil, err
		}
		c.shared.unhidden = network
	}
	if p.Retain {
		c.startRetaining(p.manner, network)
	}
	if p.Retain || len(c.opens) == 1 {
		c.remote.Recall()
		c.local.Recall()
	}
	return nil, nil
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
		network.Handle(func(ctx context.Context, request ephemeral.Message) ([]byte, error) {
			return d.server.inquire(ctx, shared, request, nil)
		})
	}

	ctx, cancel := context.WithCancel(d.ctx)
	c := &channel{
		dataset: d, tag: p.Tag, ctx: ctx, shared: shared, siblings: siblings, remote: network.Subscribe(), local: siblings.Subscribe(),
		stop: cancel,
	}
	c.binary.Store(p.Binary)
	d.channels[p.Tag], shared.holds = c, append(shared.holds, c)
	context.AfterFunc(ctx, network.OnProgress(d.reportProgress(p.Tag, "")))
	d.window.feeds.Go(func() { c.feedMessages(c.remote) })
	d.window.feeds.Go(func() { c.feedMessages(c.local) })
	return c, nil
}

// channel returns a tag that the window has open.
func (d *dataset) channel(p tagParams) (*channel, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	c := d.channels[p.Tag]
	if c == nil {
		return nil, fmt.Errorf("channel %.80q is %w in this window: call channel.open first", p.Tag, errNotOpen)
	}
	return c, nil
}

type closeChannelParams struct {
	tagParams
	// The manner says which open to undo, in a window that has several kinds.
	manner
}

func (d *dataset) closeChannel(p closeChannelParams) (any, error) {
	c := d.channels[p.Tag]
	if err := p.check(); err != nil || c == nil {
		return nil, err
	}
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	nearest := []manner{p.manner, {p.Hidden, !p.Retain}, {!p.Hidden, p.Retain}, {!p.Hidden, !p.Retain}}
	d.undoOpen(p.Tag, nearest[slices.IndexFunc(nearest, c.isOpenAs)])
	return nil, nil
}

func (c *channel) isOpenAs(m manner) bool { return slices.Contains(c.opens, m) }

// releaseChannel undoes every open of a tag. It needs Server.mu.
func (d *dataset) releaseChannel(tag string) {
	for _, m := range slices.Clone(d.channels[tag].opens) {
		d.undoOpen(tag, m)
	}
}

// undoOpen needs Server.mu.
func (d *dataset) undoOpen(tag string, m manner) {
	c := d.channels[tag]
	i := slices.Index(c.opens, m)
	c.opens = slices.Delete(c.opens, i, i+1)
	c.reviewRetaining()
	if !m.Hidden {
		c.shared.releaseUnhidden()
	}
	if len(c.opens) > 0 {
		return
	}
	delete(d.channels, tag)
	c.stop()
	c.siblings.Close()
	c.shared.holds = slices.DeleteFunc(c.shared.holds, func(other *channel) bool { return other == c })
	if len(c.shared.holds) == 0 {
		delete(d.space.channels, tag)
		c.shared.Close()
	}
}
