package localapi

import (
	"context"
	"fmt"

	"github.com/presencenode/presence-node/ephemeral"
)

// A method is one call of the API.
type method struct {
	params []string // their names
	// start begins a request, with Window.mu held and without waiting on the
	// network. Its result is what to answer, nil for {}, or a pending.
	start func(w *Window, req request) (any, error)
}

// pending is the rest of a request, which waits for the network.
type pending func(ctx context.Context) (any, error)

var methods = map[string]method{
	"node.info":              onWindow((*Window).info),
	"node.connect":           onWindow((*Window).connect),
	"node.setName":           onWindow((*Window).setName),
	"window.watch":           onWindow((*Window).watch),
	"window.update":          onWindow((*Window).update),
	"window.input":           onWindow((*Window).input),
	"dataset.open":           onWindow((*Window).openDataset),
	"dataset.status":         onDataset((*dataset).status),
	"dataset.close":          ifOpen((*dataset).close),
	"channel.open":           onDataset((*dataset).openChannel),
	"channel.publish":        onDataset((*dataset).publish),
	"channel.request":        onDataset((*dataset).request),
	"channel.respond":        onWindow((*Window).respond),
	"channel.cancel":         onWindow((*Window).cancelCall),
	"channel.clear":          ifOpen((*dataset).clearValue),
	"channel.close":          ifOpen((*dataset).closeChannel),
	"presence.join":          onDataset((*dataset).join),
	"presence.update":        joined((*dataset).update),
	"presence.setActivity":   joined((*dataset).setActivity),
	"presence.clearActivity": joined((*dataset).clearActivity),
	"presence.peers":         onDataset((*dataset).peers),
	"presence.leave":         ifOpen((*dataset).leave),
	"presence.observe":       onDataset((*dataset).observe),
	"presence.unobserve":     ifOpen((*dataset).unobserve),
	"presence.claim":         joined((*dataset).claim),
	"presence.release":       ifOpen((*dataset).releaseClaim),
	"room.create":            onWindow((*Window).createRoom),
	"room.invite":            onWindow((*Window).invite),
	"room.members":           onWindow((*Window).members),
	"room.remove":            onWindow((*Window).remove),
	"room.list":              onWindow((*Window).listRooms),
	"room.forget":            onWindow((*Window).forgetRoom),
}

// start needs w.mu.
func (w *Window) start(req request) (any, error) {
	m, ok := methods[req.method]
	if !ok {
		return nil, protocolError{codeNoMethod, invalidf("method %.80q: there is none of that name", req.method)}
	}
	if w.ctx.Err() != nil {
		return nil, fmt.Errorf("the window is %w", ephemeral.ErrClosed)
	}
	given := membersOf(req.params)
	dropEchoes(given)
	var err error
	switch req.method {
	case "channel.publish":
		err = checkAddressing(req, given, m.params)
	case "room.invite":
		err = checkTerms(given, m.params)
	}
	if err != nil {
		return nil, err
	}
	w.warnOfUnknown(req.method, "", given, m.params)
	return m.start(w, req)
}

type noParams struct{}

func paramsOf[P any](req request) (p P, err error) {
	if content, ok := any(&p).(interface{ attach([]byte) }); ok {
		content.attach(req.payload)
	}
	err = decode("params", req.params, &p)
	return p, err
}

func onWindow[P any](f func(*Window, P) (any, error)) method {
	return method{namesOf[P](), func(w *Window, req request) (any, error) {
		p, err := paramsOf[P](req)
		if err != nil {
			return nil, err
		}
		return f(w, p)
	}}
}

// onDataset makes a method of one whose dataset must be open.
func onDataset[P any](f func(*dataset, P) (any, error)) method {
	return withDataset(f, func(uri string) error {
		return fmt.Errorf("dataset %.200q is %w in this window: call dataset.open first", uri, errNotOpen)
	})
}

// ifOpen makes a method of one that undoes something, and so has nothing to do
// in a dataset that is not open.
func ifOpen[P any](f func(*dataset, P) (any, error)) method {
	return withDataset(f, func(string) error { return nil })
}

func withDataset[P any](f func(*dataset, P) (any, error), notOpen func(uri string) error) method {
	return method{append(namesOf[P](), "dataset"), func(w *Window, req request) (any, error) {
		var in struct{ Dataset string }
		if err := decode("params", req.params, &in); err != nil {
			return nil, err
		}
		p, err := paramsOf[P](req)
		if err != nil {
			return nil, err
		}
		if in.Dataset == "" {
			return nil, missing("dataset")
		}
		d := w.datasets[in.Dataset]
		if d == nil {
			uri, err := ephemeral.ParseURI(in.Dataset)
			if err != nil {
				return nil, err
			}
			if d = w.datasets[uri]; d == nil {
				return nil, notOpen(uri)
			}
		}
		return f(d, p)
	}}
}

func missing(param string) error { return invalidf("params: %q is missing or empty", param) }
