package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/app/terminal"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

type joinFlags struct {
	nodeFlags
	path, nodeID                   string
	availability                   presence.Availability
	focusDepth                     presence.FocusDepth
	private, remember, web, asJSON bool
}

func joinCommand() *cobra.Command {
	var f joinFlags
	cmd := &cobra.Command{
		Use:   "join ROOM",
		Short: "Be present in a room, and see who else is",
		Long:  "Be present in a room. A terminal gets a live view; with --json or a pipe, each\nline is a JSON-RPC notification, starting with ready and its ticket.",
		Example: `  presence-node join demo://lobby --as Ana
  presence-node join team://acme/design --as Ana --private --remember --web
  presence-node join @ticket.txt --path /board --availability busy`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			useOneCore()
			if err := f.http.need(cmd, "--web", f.web); err != nil {
				return err
			}
			return f.join(cmd.Context(), args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.path, "path", "", "the `PATH` that you are looking at")
	flags.StringVar(&f.nodeID, "node", "", "the `ID` of the item that you are looking at")
	addChoice(cmd, &f.availability, "availability", "how you show",
		presence.Available, presence.Busy, presence.Away, presence.Invisible)
	addChoice(cmd, &f.focusDepth, "focus-depth", "how much of your focus is sent",
		presence.DepthOff, presence.DepthSpace, presence.DepthRoute, presence.DepthPrecise)
	flags.BoolVar(&f.private, "private", false, "make a secret, so that only holders of the ticket can enter")
	flags.BoolVar(&f.remember, "remember", false, "keep the room in the profile, so that its URI is enough to come back")
	flags.BoolVar(&f.web, "web", false, "also serve the page, and print its link")
	flags.BoolVar(&f.asJSON, "json", false, "print notifications in place of the live view")
	f.displayName.add(cmd)
	f.http.add(cmd)
	f.add(cmd)
	return cmd
}

func (f *joinFlags) join(ctx context.Context, text string) error {
	room, err := f.readRoom(text)
	if err != nil {
		return err
	}
	switch {
	case f.private && len(room.Dataset.Secret) == 0 && len(room.Addrs)+len(room.Relays) > 0:
		return invalidf("--private: the ticket is for a public room; to start a private one, join %s --private", room.Dataset.URI)
	case f.remember && f.name == "":
		return invalidf("--remember: a guest writes nothing, so name a profile with --as NAME")
	}
	return f.run(ctx, func(ctx context.Context, n *node) error {
		window, ready, err := n.enter(ctx, room, params{"private": f.private, "remember": f.remember})
		if err != nil {
			return err
		}
		f.explain(room, ready, n.differs(ready.Dataset))
		if err := window.Call(ctx, "presence.join", f.state(ready), nil); err != nil {
			return err
		}
		ready.Settings = n.api.Ready().Settings
		if f.web {
			stop, err := n.servePage(&ready)
			if err != nil {
				return err
			}
			defer stop()
			if f.path != "" { // the page takes over the focus, so it opens there too
				ready.URL += "#path=" + url.QueryEscape(f.path)
			}
		}
		if f.asJSON || !isTerminal(os.Stdout) {
			err = untilSignal(ctx, func() error { return printNotifications(ctx, window, ready) })
		} else {
			err = showView(ctx, window, ready)
		}
		if errors.Is(err, ephemeral.ErrForbidden) {
			window.Close()
			n.awaitClosing(ready.Dataset)
		}
		return err
	})
}

// awaitClosing gives the node's other windows a moment to learn that its seat has ended,
// at which the page closes the room. They would otherwise only see the node stop.
func (n *node) awaitClosing(uri string) {
	const patience, poll = 2 * time.Second, 20 * time.Millisecond
	isRoom := func(open localapi.Opened) bool { return open.Dataset == uri }
	for start := time.Now(); time.Since(start) < patience && slices.ContainsFunc(n.api.Ready().Datasets, isRoom); {
		time.Sleep(poll)
	}
}

// explain says what the user may not expect of the room that they have entered.
func (f *joinFlags) explain(given p2p.Ticket, ready localapi.Ready, differs string) {
	switch {
	case differs != "" && ready.Owner != "":
		warn(differs + "; to keep this one in its place, add --remember")
	case differs != "":
		warn(differs)
	}
	switch {
	case len(given.Dataset.Secret) > 0 || !ready.Private || f.remember:
	case ready.Remembered:
		warn(ready.Dataset + " is the " + rooms.Kind(true, ready.Owner != "") + " room that this profile remembers")
	default:
		warn("this private room ends with this run, and --private will make another next time; to keep it, use --as NAME and --remember")
	}
}

// state returns the parameters of presence.join. What they leave out stays as
// the profile has it.
func (f *joinFlags) state(ready localapi.Ready) params {
	state := params{"dataset": ready.Dataset, "via": "presence-node", "focus": presence.Focus{Path: f.path, NodeID: f.nodeID}}
	if ready.Settings.Custom["name"] == nil && ready.Profile != "" {
		state["custom"] = params{"name": ready.Profile}
	}
	if f.availability != "" {
		state["availability"] = f.availability
	}
	if f.focusDepth != "" {
		state["focusDepth"] = f.focusDepth
	}
	return state
}

func printNotifications(ctx context.Context, window *localapi.Window, ready localapi.Ready) error {
	if err := printReady(ready); err != nil {
		return err
	}
	for n := range window.Notifications(ctx) {
		if err := printJSON(n); err != nil {
			return err
		}
		if changed, ok := n.Params.(localapi.StatusChanged); ok && changed.Removed {
			return unseated(changed.Dataset, changed.Status)
		}
	}
	return nil
}

func showView(ctx context.Context, window *localapi.Window, ready localapi.Ready) error {
	view := terminal.NewView(window, ready)
	if isTerminal(os.Stderr) {
		divert := view.Println
		divertLogs.Store(&divert)
		defer divertLogs.Store(nil)
	}
	status, err := view.Run(ctx)
	return cmp.Or(err, unseated(ready.Dataset, status))
}
