package ephemeral

import "context"

// A resumer is a [Transport] that can pass a send from one goroutine to another. A
// caller that waits for the outcome can then do the sending itself, and still return when
// its context ends. That spares a lone message the waking of a second thread.
type resumer interface {
	// BeginSend is Send, except that it returns soon after patience ends, and whenever it
	// would have to wait for anything but the recipient's answer. Then rest is not nil. It
	// must be called, and has the outcome. Either way b is delivered at most once.
	BeginSend(ctx, patience context.Context, to Recipient, b Batch) (delivered int, rest func() (int, error), err error)
}

// postAndWait posts a direct message and waits for its receipt. If its lane was idle, it
// sends on the caller's goroutine.
func (o *outbox) postAndWait(ctx context.Context, ch *sharedChannel, out Outgoing) (delivered int, err error) {
	var borrowed *lane
	start := o.start
	transport, resumes := o.scope.transport.(resumer)
	if status, _ := o.scope.status.get(); resumes && status.State == Connected && ch.opts.MinInterval == 0 && ctx.Err() == nil {
		start = func(l *lane) {
			borrowed = l
			o.senders.Add(1)
		}
	}
	receipt, err := o.post(ctx, ch, out, start)
	if borrowed != nil {
		o.sendFirst(ctx, transport, borrowed)
		o.senders.Done()
	}
	if err != nil {
		return 0, err
	}
	defer receipt.Cancel()
	return receipt.Wait(ctx)
}

// sendFirst sends a new lane's first parcel while patience lasts, and leaves whatever
// remains to a goroutine.
func (o *outbox) sendFirst(patience context.Context, transport resumer, l *lane) {
	p := o.take(l)
	finish := func(delivered int, err error) {
		p.receipt.delivered = delivered
		o.finish(l, p, o.explain(err))
	}
	delivered, rest, err := transport.BeginSend(o.scope.ctx, patience, l.id.to, p.Batch)
	if rest != nil {
		o.senders.Go(func() {
			finish(rest())
			o.run(l)
		})
		return
	}
	finish(delivered, err)
	if _, more := o.peek(l); more {
		o.start(l)
	}
}
