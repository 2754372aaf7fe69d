package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/app/mesh"
	"github.com/presencenode/presence-node/internal/app/terminal"
)

// maxMeshUsers is about what one machine carries; package simnet goes further.
const maxMeshUsers = 500

func meshCommand() *cobra.Command {
	var (
		flags       nodeFlags
		config      = mesh.Config{Logger: log}
		web, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "mesh URI",
		Short: "Fill a room on this machine with simulated users, to develop against",
		Long: `Run real peers on loopback whose simulated users move, type, point and join
calls, and print a ticket to their room. It implies --loopback.`,
		Example: "  presence-node mesh demo://lobby -n 12 --web --churn",
		Args:    arguments,
	}
	cmd.Flags().IntVarP(&config.Users, "users", "n", 8, "run `N` users")
	cmd.Flags().BoolVar(&config.Churn, "churn", false, "have users leave, crash and come back")
	cmd.Flags().BoolVar(&web, "web", false, "also serve the page, and print its link")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the ready notification")
	flags.displayName.add(cmd)
	flags.http.add(cmd)
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.http.need(cmd, "--web", web); err != nil {
			return err
		}
		room, err := flags.readRoom(args[0])
		if err != nil {
			return err
		}
		if config.Users < 1 || config.Users > maxMeshUsers {
			return invalidf("-n %d: want 1 to %d", config.Users, maxMeshUsers)
		}
		flags.loopback, config.Timings = true, flags.presence.Timings
		// The ticket and the page are those of one more node, which is not
		// present and outlasts all churn.
		return flags.run(cmd.Context(), func(ctx context.Context, n *node) error {
			window, ready, err := n.enter(ctx, room, nil)
			if err != nil {
				return err
			}
			// Observing lets it hand the roster to whoever comes by the ticket.
			if err := window.Call(ctx, "presence.observe", params{"dataset": ready.Dataset}, nil); err != nil {
				return err
			}
			if config.Ticket, err = n.Ticket(ready.Dataset); err != nil {
				return err
			}
			if config.Ticket.Dataset.Seat = room.Dataset.Seat; ready.Owner != "" && len(room.Dataset.Seat) == 0 {
				return invalidf("room: %s has an owner, so give the mesh an invitation, whose seat its users will share", ready.Dataset)
			}
			if web {
				stop, err := n.servePage(&ready)
				if err != nil {
					return err
				}
				defer stop()
			}
			users, err := mesh.Start(ctx, config)
			if err != nil {
				return err
			}
			defer users.Close()
			if err = printMesh(ready, config.Users, asJSON); err == nil {
				<-ctx.Done()
			}
			return err
		})
	}
	return cmd
}

func printMesh(ready localapi.Ready, users int, asJSON bool) error {
	if asJSON {
		return printReady(ready)
	}
	fmt.Fprintf(os.Stderr, "The mesh of %d is in %s until Ctrl-C. Join it with: presence-node join --loopback TICKET\n", users, terminal.Plain(ready.Dataset))
	if ready.URL != "" {
		fmt.Fprintln(os.Stderr, "The ticket follows, and then the link to open in your browser.")
		return printLine(ready.Ticket + "\n" + ready.URL)
	}
	return printLine(ready.Ticket)
}
