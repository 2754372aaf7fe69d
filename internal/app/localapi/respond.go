package localapi

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/presencenode/presence-node/ephemeral"
)

// ChannelRequested is the parameters of channel.requested.
type ChannelRequested struct {
	ChannelCancelled
	From   ephemeral.Sender  `json:"from"`
	Member *ephemeral.Member `json:"member,omitempty"`
	Content
}

// ChannelCancelled is the parameters of channel.cancelled.
type ChannelCancelled struct {
	Dataset   string `json:"dataset"`
	Tag       string `json:"tag"`
	RequestID string `json:"requestId"`
}

// An inquiry is a request that the node's windows have been asked to answer. Server.mu guards it.
type inquiry struct {
	id string
	// asked has the windows that may yet answer.
	asked map[*Window]bool
	// abandoned is true if one has gone without declining, and so may have acted on it.
	abandoned bool

	ctx   context.Context // ends with it
	end   context.CancelFunc
	reply []byte
	err   error
}

// inquire puts a request to every window that has a channel open, but for one hold on it, and
// returns the first answer. It is an [ephemeral.Handler].
func (s *Server) inquire(ctx context.Context, shared *sharedChannel, request ephemeral.Message, except *channel) ([]byte, error) {
	q := &inquiry{asked: map[*Window]bool{}}
	q.ctx, q.end = context.WithCancel(ctx)
	s.mu.Lock()
	q.id = strconv.FormatUint(s.tick(), 10)
	s.inquiries[q.id] = q
	for _, c := range shared.holds {
		if c != except {
			q.asked[c.dataset.window] = true
			c.dataset.window.feeds.Go(func() { c.feedInquiry(q, request) })
		}
	}
	q.endIfNobodyIsLeft()
	s.mu.Unlock()

	<-q.ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inquiries, q.id)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return q.reply, q.err
}

func (q *inquiry) endIfNobodyIsLeft() {
	if len(q.asked) > 0 || q.ctx.Err() != nil {
		return
	}
	if q.err = ephemeral.ErrDeclined; q.abandoned {
		q.err = ephemeral.ErrClosed
	}
	q.end()
}

// feedInquiry tells the window of a request, and of its end if it has not answered.
func (c *channel) feedInquiry(q *inquiry, request ephemeral.Message) {
	w, about := c.dataset.window, ChannelCancelled{c.dataset.space.uri, c.tag, q.id}
	both, stop := context.WithCancel(c.ctx)
	defer stop()
	defer context.AfterFunc(q.ctx, stop)()
	told := w.notify(both, "channel.requested", ChannelRequested{about, request.From, request.Member, contentOf(request.Payload, c.binary.Load())})
	<-both.Done()

	w.server.mu.Lock()
	unanswered := q.asked[w]
	delete(q.asked, w)
	q.abandoned = q.abandoned || told && unanswered
	q.endIfNobodyIsLeft()
	w.server.mu.Unlock()
	if told && unanswered {
		w.notify(c.ctx, "channel.cancelled", about)
	}
}

type respondParams struct {
	RequestID string `json:"requestId"`
	contentParams
	Error   json.RawMessage
	Decline bool
}

// answer returns the reply, or the failure that it stands for.
func (p respondParams) answer() (reply []byte, failure *ephemeral.RemoteError, err error) {
	hasContent, hasError := p.Payload != nil || p.PayloadBase64 != nil, p.Error != nil && string(p.Error) != "null"
	switch {
	case hasContent && !hasError && !p.Decline:
		reply, err = p.bytes()
		return reply, nil, err
	case hasContent || hasError == p.Decline:
		return nil, nil, invalidf(`params: give one of "payload", "payloadBase64", "error" and "decline"`)
	case p.Decline:
		return nil, nil, nil
	}
	var given struct {
		Message string
		Code    json.RawMessage
	}
	if json.Unmarshal(p.Error, &given.Message) != nil && (json.Unmarshal(p.Error, &given) != nil || given.Message == "") {
		return nil, nil, invalidf(`error: want a string, or an object with a "message"`)
	}
	failure = &ephemeral.RemoteError{Message: given.Message}
	if json.Unmarshal(given.Code, &failure.Code) != nil {
		failure.Code = string(given.Code) // a number, as JSON-RPC's own codes are
	}
	return nil, failure, nil
}

type responded struct {
	Accepted bool `json:"accepted"`
}

func (w *Window) respond(p respondParams) (any, error) {
	s := w.server
	if p.RequestID == "" {
		return nil, missing("requestId")
	}
	reply, failure, err := p.answer()
	if err == nil {
		err = s.checkDirect("reply", len(reply))
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.inquiries[p.RequestID]
	if q == nil || !q.asked[w] || q.ctx.Err() != nil {
		return responded{false}, nil
	}
	delete(q.asked, w)
	if p.Decline {
		q.endIfNobodyIsLeft()
		return responded{true}, nil
	}
	if q.reply = reply; failure != nil {
		q.err = failure
	}
	q.end()
	return responded{true}, nil
}
