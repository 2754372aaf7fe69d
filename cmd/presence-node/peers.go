package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/terminal"
	"github.com/presencenode/presence-node/presence"
)

func peersCommand() *cobra.Command {
	var (
		flags   nodeFlags
		asJSON  bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:     "peers ROOM",
		Short:   "Print who is in a room and exit, invisibly",
		Example: "  presence-node peers demo://lobby --json",
		Args:    arguments,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result of presence.peers")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to look before the room counts as empty, or as unreachable")
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		room, err := flags.readRoom(args[0])
		if err := cmp.Or(err, checkTimeout(timeout)); err != nil {
			return err
		}
		return flags.run(cmd.Context(), func(ctx context.Context, n *node) error {
			scope, err := n.open(ctx, room)
			if err != nil {
				return err
			}
			return interruptible(ctx, func() error {
				roster, err := lookAround(ctx, scope, flags.presence, timeout)
				switch {
				case err != nil:
					return err
				case asJSON:
					return printJSON(roster)
				default:
					return printLine(terminal.Roster(roster))
				}
			})
		})
	}
	return cmd
}

// lookAround returns the roster once it is whole, or as it is at the timeout.
func lookAround(ctx context.Context, scope *ephemeral.Scope, config presence.Config, timeout time.Duration) (presence.Roster, error) {
	room, err := presence.Observe(scope, config)
	if err != nil {
		return presence.Roster{}, err
	}
	ctx, cancel := whileSeated(ctx, scope)
	defer cancel()
	select {
	case <-room.Synced():
	case <-ctx.Done():
	case <-time.After(timeout):
		if status := scope.Status(); status.State != ephemeral.Connected && status.State != ephemeral.Alone {
			return presence.Roster{}, unreachable(scope.URI(), status, timeout)
		}
	}
	return room.Roster(), cmp.Or(unseated(scope.URI(), scope.Status()), ctx.Err())
}
