package localapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/presencenode/presence-node/ephemeral"
)

type publishParams struct {
	tagParams
	contentParams
	callParams
	Key string
	To  *ephemeral.Recipient
}

type sent struct {
	Delivered int `json:"delivered"`
}

func (d *dataset) publish(p publishParams) (any, error) {
	out, err := p.outgoing(p.To)
	out.Key = p.Key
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
	toSiblings := len(c.shared.holds) > 1 && (!direct || out.To.Matches(self))
	d.server.mu.Unlock()

	// Waiting for room in a full queue would hold up the window's other channels.
	noWait, cancel := context.WithCancel(d.ctx)
	cancel()
	if !direct && c.retained.siblings != nil {
		return nil, c.retain(noWait, out)
	}
	cancellable, end, err := d.beginCall(p.callParams, p.Tag, &out)
	if err != nil {
		return nil, err
	}
	receipt, err := d.post(noWait, c, out, toSiblings)
	if receipt == nil {
		end()
		return sent{1}, err
	}
	return pending(func(ctx context.Context) (any, error) {
		defer end()
		defer context.AfterFunc(ctx, end)()
		defer receipt.Cancel()
		delivered, err := receipt.Wait(cancellable)
		if err != nil && cancellable.Err() != nil {
			return nil, context.Cause(cancellable)
		}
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

// post returns the network's receipt, or nil if the message is only for the node's other windows.
func (d *dataset) post(ctx context.Context, c *channel, out ephemeral.Outgoing, toSiblings bool) (receipt *ephemeral.Receipt, err error) {
	if out.To.Client != d.server.node.Self().Client {
		if receipt, err = c.shared.Post(ctx, out); err != nil {
			return nil, err
		}
	} else if !toSiblings {
		return nil, fmt.Errorf("%w: that is this node, and no other window has channel %q open", ephemeral.ErrUnreachable, c.tag)
	}
	if !toSiblings {
		return receipt, nil
	}
	if out.Progress = nil; out.To != (ephemeral.Recipient{}) {
		out.To = ephemeral.Recipient{Agent: d.server.sibling.Agent()}
	}
	if _, err := c.siblings.Post(ctx, out); err != nil {
		return nil, err
	}
	return receipt, nil
}
