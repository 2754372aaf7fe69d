package ephemeral

import (
	"fmt"
	"slices"
	"sync"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/newest"
)

// keysPerClient, times Limits.Clients, is how many coalesced values a channel
// keeps in order.
const keysPerClient = 4

// valueID names one last-write-wins value.
type valueID struct {
	client identity.ClientID
	key    string
	direct bool
}

// sharedChannel is one open tag, behind the Channels of all scopes. It hands
// what arrives to every subscription.
type sharedChannel struct {
	scope    *sharedScope
	tag      string
	opts     ChannelOptions
	failures failureLog

	opens, hiddenOpens int // guarded by scope.mu

	mu       sync.Mutex
	subs     []*Subscription
	newest   newest.Filter[valueID]
	handlers []*hook[Handler]
	watchers []*hook[func(Progress)]
}

func newSharedChannel(s *sharedScope, tag string, opts ChannelOptions) *sharedChannel {
	return &sharedChannel{
		scope: s, tag: tag, opts: opts, newest: newest.NewFilter[valueID](keysPerClient * s.mux.limits.Clients),
		failures: failureLog{log: s.mux.log.With("dataset", s.dataset.URI, "tag", tag)},
	}
}

func (c *sharedChannel) checkOptions(opts ChannelOptions) error {
	if opts.Coalesce != c.opts.Coalesce || opts.MinInterval != c.opts.MinInterval {
		return fmt.Errorf("%w options %+v: channel %q is already open with %+v", ErrInvalid, opts, c.tag, c.opts)
	}
	return nil
}

// deliver hands d to every subscription. Unless it is nil, news picks the items for those
// that recall.
func (c *sharedChannel) deliver(d Delivery, news func([]Item) []Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	items := d.Batch.Items
	if d.Batch.Coalesce {
		items = slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return c.outdated(d, item.Key) })
	}
	recalled := items
	if news != nil {
		recalled = news(items)
	}
	for _, sub := range c.subs {
		if sub.recalls {
			sub.push(d, recalled)
		} else {
			sub.push(d, items)
		}
	}
}

// startRecalling reports false if the subscription has ended.
func (c *sharedChannel) startRecalling(s *Subscription) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.recalls = slices.Contains(c.subs, s)
	return s.recalls
}

// outdated reports whether a newer value than d's has been delivered for key,
// and otherwise records d's as the newest.
func (c *sharedChannel) outdated(d Delivery, key string) bool {
	outdated := c.newest.Outdated(valueID{d.From.Client, key, d.Direct}, d.Epoch, d.Seq)
	if outdated {
		c.scope.mux.drops.Add("outdated", 1)
	}
	return outdated
}

func (c *sharedChannel) unsubscribe(match func(*Subscription) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subs = slices.DeleteFunc(c.subs, match)
}
