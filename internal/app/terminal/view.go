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
	"github.com/presencenode/presence-node/presence"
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
	first, err := v.read(ctx)
	if err != nil {
		return ephemeral.Status{}, err
	}
	m := &model{uri: v.ready.Dataset, page: v.ready.URL, access: *cmp.Or(v.ready.Access, &localapi.Access{}), snapshot: first}
	m.update = func(fields map[string]any) error {
		fields["dataset"] = v.ready.Dataset
		// Whoever types here is looking here, and not at the page.
		return cmp.Or(
			v.window.Call(ctx, "presence.update", fields, nil),
			v.window.Call(ctx, "window.update", map[string]any{"focused": true}, nil))
	}
	fmt.Fprintln(os.Stdout, m.invitation())

	options := []tea.ProgramOption{tea.WithoutSignalHandler()}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		options = append(options, tea.WithInput(nil))
	}
	program := tea.NewProgram(m, options...)
	feeding, stop := context.WithCancel(ctx)
	defer stop()
	go v.feed(feeding, program)
	_, err = program.Run()
	return m.status.Status, err
}

// feed keeps the program up to date, and has it quit when ctx ends.
func (v *View) feed(ctx context.Context, program *tea.Program) {
	var changed atomic.Bool
	go func() {
		for range v.window.Notifications(ctx) {
			changed.Store(true)
		}
	}()
	ticks := time.NewTicker(refreshGap)
	defer ticks.Stop()
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			program.Quit()
			return
		case line := <-v.logs:
			if dropped := v.droppedLogs.Swap(0); dropped > 0 {
				line += fmt.Sprintf("\n(%d lines of log were dropped: send stderr to a file to keep them all)", dropped)
			}
			program.Send(logLine(line))
		case now := <-ticks.C:
			if changed.Swap(false) || now.Sub(last) >= refreshAnyway {
				last = now
				if s, err := v.read(ctx); err == nil { // it fails only as the node closes
					program.Send(s)
				}
			}
		}
	}
}

type logLine string

// A snapshot is all that the view shows of the node.
type snapshot struct {
	roster   presence.Roster
	status   localapi.DatasetStatus
	settings localapi.SettingsChanged
}

func (v *View) read(ctx context.Context) (s snapshot, err error) {
	in := map[string]any{"dataset": v.ready.Dataset}
	var info localapi.Ready
	err = cmp.Or(
		v.window.Call(ctx, "presence.peers", in, &s.roster),
		v.window.Call(ctx, "dataset.status", in, &s.status),
		v.window.Call(ctx, "node.info", struct{}{}, &info))
	s.settings = info.Settings
	return s, err
}
