package terminal

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/localapi"
)

const (
	// A busy room is read at most this often.
	refreshGap = 100 * time.Millisecond
	// Round trips and the ticket change with no notification.
	refreshAnyway = time.Second
	maxQueuedLogs = 1024
)

// A View is the live display of a room that a window has joined. It draws below
// the shell's prompt rather than on a screen of its own, so that the ticket above
// it is one line, which the terminal wraps and a double click selects whole.
type View struct {
	window      *localapi.Window
	ready       localapi.Ready
	logs        chan string
	droppedLogs atomic.Int64
}

// NewView returns the view of the dataset that ready names.
func NewView(window *localapi.Window, ready localapi.Ready) *View {
	return &View{window: window, ready: ready, logs: make(chan string, maxQueuedLogs)}
}

// Println shows a line above the view. It never waits: lines that the terminal
// cannot keep up with are counted instead.
func (v *View) Println(line string) {
	select {
	case v.logs <- line:
	default:
		v.droppedLogs.Add(1)
	}
}

// Run takes over the terminal, and the window's notifications, until the user
// quits, ctx ends or the node's seat does. It returns the last status that it showed.
func (v *View) Run(ctx context.Context) (ephemeral.Status, error) {
	n := windowNode{ctx, v.window, v.ready.Dataset}
	first, err := n.read()
	if err == nil && v.ready.URL != "" {
		err = v.window.Call(ctx, "window.watch", struct{}{}, nil)
	}
	if err != nil {
		return ephemeral.Status{}, err
	}
	m := &model{
		node: n, uri: v.ready.Dataset, page: v.ready.URL, agent: v.ready.Agent, access: *cmp.Or(v.ready.Access, &localapi.Access{}),
		keyless: !term.IsTerminal(int(os.Stdin.Fd())), snapshot: first,
	}
	fmt.Fprintln(os.Stdout, m.invitation())

	options := []tea.ProgramOption{tea.WithoutSignalHandler()}
	if m.keyless {
		options = append(options, tea.WithInput(nil))
	}
	program := tea.NewProgram(m, options...)
	feeding, cancel := context.WithCancel(ctx)
	defer cancel()
	go v.feed(feeding, program)
	_, err = program.Run()
	return m.status.Status, err
}

// feed keeps the program up to date, and has it quit when ctx ends.
func (v *View) feed(ctx context.Context, program *tea.Program) {
	var changed atomic.Bool
	go func() {
		synced := false
		for n := range v.window.Notifications(ctx) {
			// A snapshot does not say who has gone, or whether the roster is complete.
			if c, ok := n.Params.(localapi.PresenceChanged); ok && (len(c.Removed) > 0 || c.Synced != synced) {
				synced = c.Synced
				program.Send(c)
			}
			if c, ok := n.Params.(localapi.WindowChanged); ok {
				program.Send(leaderOf(v.ready.Dataset, c))
			}
			changed.Store(true)
		}
	}()
	ticks := time.NewTicker(refreshGap)
	defer ticks.Stop()
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			program.Send(stop{})
			return
		case line := <-v.logs:
			if dropped := v.droppedLogs.Swap(0); dropped > 0 {
				line += fmt.Sprintf("\n(%d lines of log were dropped: send stderr to a file to keep them all)", dropped)
			}
			program.Send(logLine(line))
		case now := <-ticks.C:
			if changed.Swap(false) || now.Sub(last) >= refreshAnyway {
				last = now
				program.Send(refresh{})
			}
		}
	}
}

func leaderOf(uri string, changed localapi.WindowChanged) leader {
	for _, d := range changed.Datasets {
		for _, w := range d.Windows {
			switch {
			case d.Dataset != uri || !w.Leads || w.Own:
			case w.Pinned:
				return pinnedTab
			default:
				return lastTab
			}
		}
	}
	return thisView
}

// A windowNode is the node as one window reaches it, until ctx ends.
type windowNode struct {
	ctx    context.Context
	window *localapi.Window
	uri    string
}

func (n windowNode) read() (s snapshot, err error) {
	in := map[string]any{"dataset": n.uri}
	var info localapi.Ready
	err = cmp.Or(
		n.window.Call(n.ctx, "presence.peers", in, &s.roster),
		n.window.Call(n.ctx, "dataset.status", in, &s.status),
		n.window.Call(n.ctx, "node.info", struct{}{}, &info))
	s.settings = info.Settings
	return s, err
}

func (n windowNode) update(field string, value any) error {
	// Whoever chooses here is looking here, and not at the page.
	return cmp.Or(
		n.window.Call(n.ctx, "presence.update", map[string]any{"dataset": n.uri, field: value}, nil),
		n.window.Call(n.ctx, "window.update", map[string]any{"focused": true}, nil))
}
