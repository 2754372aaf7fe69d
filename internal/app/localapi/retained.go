package localapi

import (
	"context"
	"encoding/binary"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

// retained is what one window has at rest on a tag. Window.mu guards it.
type retained struct {
	// A value is in hidden if it was set while the window had a hidden open that retains.
	hidden, shown *ephemeral.Values
	// siblings has them all for the other windows, each after a stamp.
	siblings *ephemeral.Values
}

func (r *retained) sets() (sets []*ephemeral.Values) {
	for _, values := range []*ephemeral.Values{r.hidden, r.shown, r.siblings} {
		if values != nil {
			sets = append(sets, values)
		}
	}
	return sets
}

// startRetaining follows an open that retains, and is given its channel.
func (c *channel) startRetaining(m manner, network *ephemeral.Channel) {
	r := &c.retained
	switch {
	case m.Hidden && r.hidden == nil:
		r.hidden = network.Retain()
	case !m.Hidden && r.shown == nil:
		r.shown = network.Retain()
	}
	if r.siblings == nil {
		r.siblings = c.siblings.Retain()
	}
}

// reviewRetaining follows a close. Values that are not hidden go with the last open that allows that.
func (c *channel) reviewRetaining() {
	r := &c.retained
	switch {
	case c.isOpenAs(manner{Retain: true}):
	case !c.isOpenAs(manner{Hidden: true, Retain: true}):
		for _, values := range r.sets() {
			values.Close()
		}
		*r = retained{}
	case r.shown != nil:
		r.shown.Close()
		r.shown = nil
	}
}

// retain sets the window's value of a key.
func (c *channel) retain(ctx context.Context, out ephemeral.Outgoing) error {
	to, other := c.retained.shown, c.retained.hidden
	if c.isOpenAs(manner{Hidden: true, Retain: true}) {
		to, other = other, to
	}
	if err := to.Set(ctx, out.Key, out.Payload); err != nil {
		return err
	}
	if other != nil {
		other.Clear(out.Key)
	}
	stamp := binary.BigEndian.AppendUint64(nil, c.dataset.server.valueStamps.Add(1))
	return c.retained.siblings.Set(ctx, out.Key, append(stamp, out.Payload...))
}

type clearValueParams struct {
	tagParams
	Key string
}

func (d *dataset) clearValue(p clearValueParams) (any, error) {
	c := d.channels[p.Tag]
	if err := p.check(); err != nil || c == nil {
		return nil, err
	}
	for _, values := range c.retained.sets() {
		values.Clear(p.Key)
	}
	return nil, nil
}

// siblingValues has the values of the node's other windows, by key and window. To a reader
// they are one client's, so of several for one key it is shown the one that was set last.
type siblingValues map[string]map[identity.ClientID]siblingValue

type siblingValue struct {
	stamp   uint64
	payload []byte
}

// take returns what a retained value, or its end, comes to, and false if that is no news.
func (v siblingValues) take(m ephemeral.Message) (ephemeral.Message, bool) {
	windows := v[m.Key]
	if windows == nil {
		windows = map[identity.ClientID]siblingValue{}
		v[m.Key] = windows
	}
	changed := windows[m.From.Client]
	if delete(windows, m.From.Client); !m.Cleared {
		changed = siblingValue{binary.BigEndian.Uint64(m.Payload), m.Payload[8:]}
		windows[m.From.Client] = changed
	}
	var latest siblingValue
	for _, value := range windows {
		if value.stamp > latest.stamp {
			latest = value
		}
	}
	if len(windows) == 0 {
		delete(v, m.Key)
	}
	m.Payload, m.Retained, m.Cleared = latest.payload, len(windows) > 0, len(windows) == 0
	return m, changed.stamp >= latest.stamp
}
