package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/localapi"
	"github.com/presencenode/presence-node/internal/terminal"
)

func subCommand() *cobra.Command {
	var (
		flags  nodeFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "sub ROOM TAG",
		Short:   "Print each payload of a channel on a line",
		Long:    "Print each payload of a channel on a line: as it is into a pipe or file, and with\ncontrol characters spelled out on a terminal.",
		Example: "  presence-node sub demo://lobby chat",
		Args:    arguments,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print ready, then channel.message notifications")
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		room, err := flags.readRoom(args[0])
		if err := cmp.Or(err, checkTag(args[1])); err != nil {
			return err
		}
		return flags.run(cmd.Context(), func(ctx context.Context, n *node) error {
			window, ready, err := n.enter(ctx, room)
			if err != nil {
				return err
			}
			if err := window.Call(ctx, "channel.open", params{"dataset": ready.Dataset, "tag": args[1], "binary": !asJSON}, nil); err != nil {
				return err
			}
			return untilSignal(ctx, func() error { return printMessages(ctx, window, ready, asJSON) })
		})
	}
	return cmd
}

func printMessages(ctx context.Context, window *localapi.Window, ready localapi.Ready, asJSON bool) (err error) {
	if asJSON {
		err = printReady(ready)
	} else if isTerminal(os.Stderr) {
		fmt.Fprintln(os.Stderr, "Ticket:", ready.Ticket)
	}
	if err != nil {
		return err
	}
	onTerminal := isTerminal(os.Stdout)
	for n := range window.Notifications(ctx) {
		switch p := n.Params.(type) {
		case localapi.ChannelMessage:
			switch {
			case asJSON:
				err = printJSON(n)
			case onTerminal:
				err = printLine(terminal.Plain(string(p.PayloadBase64)))
			default:
				err = printLine(string(p.PayloadBase64))
			}
		case localapi.ChannelLagged:
			log.Warn("messages were dropped because stdout is read too slowly", "missed", p.Missed)
			if asJSON {
				err = printJSON(n)
			}
		case localapi.StatusChanged:
			if p.State == ephemeral.Disconnected {
				log.Warn("nobody can be reached; still trying", "reason", p.Reason)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
