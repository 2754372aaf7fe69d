package localapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/presencenode/presence-node/ephemeral"
)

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
	c, err := d.channel(p.tagParams)
	if err != nil {
		return nil, err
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
	if !direct && len(c.values) > 0 {
		return nil, c.retain(noWait, out)
	}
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
			out.To = ephemeral.Recipient{Agent: d.server.sibling.Agent()}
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

// retain sets the window's value of a key. If it has hidden values and others, that is a hidden one.
func (c *channel) retain(ctx context.Context, out ephemeral.Outgoing) error {
	values := cmp.Or(c.values[manner{Hidden: true, Retain: true}], c.values[manner{Retain: true}])
	if err := values.Set(ctx, out.Key, out.Payload); err != nil {
		return err
	}
	return c.siblingValues.Set(ctx, out.Key, out.Payload)
}

type clearValueParams struct {
	tagParams
	Key string
}

func (d *dataset) clearValue(p clearValueParams) (any, error) {
	c := d.channels[p.Tag]
	if err := p.check(); err != nil || c == nil || c.siblingValues == nil {
		return nil, err
	}
	for _, values := range c.values {
		values.Clear(p.Key)
	}
	c.siblingValues.Clear(p.Key)
	return nil, nil
}
