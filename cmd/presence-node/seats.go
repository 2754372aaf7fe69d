package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/app/terminal"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/p2p"
)

func inviteCommand() *cobra.Command {
	var (
		profile        profileFlags
		invitation     = p2p.Invitation{Role: ephemeral.RoleMember}
		agent, expires string
		page           pageURL
		asLink, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "invite URI",
		Short: "Make a seat in a room that you own, and print its ticket",
		Long:  "Make a seat in a room that you own, and print its ticket. Whoever holds that\nticket has the seat, so make one for each person, and send it as a password.",
		Example: `  presence-node room invite team://acme/design --as Ana --name Bo > bo.txt
  presence-node room invite team://acme/design --as Ana --name Chen --role viewer --expires 7d
  presence-node room invite team://acme/design --as Ana --name Dee --link --page-url https://relay.example.org/`,
	}
	flags := cmd.Flags()
	flags.StringVar(&invitation.Name, "name", "", "the `NAME` that everyone sees on the seat")
	addChoice(cmd, &invitation.Role, "role", "what the seat may do", ephemeral.RoleMember, ephemeral.RoleViewer)
	flags.StringVar(&agent, "for", "", "admit only the `AGENT` with this id")
	flags.StringVar(&expires, "expires", "", "end the seat after this `DURATION`, such as 12h or 7d")
	flags.BoolVar(&asLink, "link", false, "print a link for a browser in place of the ticket")
	flags.Var(&page, "page-url", "the static page that links lead to; the room remembers it")
	flags.BoolVar(&asJSON, "json", false, "print the result of room.invite")
	cobra.CheckErr(cmd.MarkFlagRequired("name"))
	profile.addOffline(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		// An empty one, as from a variable that was never set, is not taken for none.
		if flags.Changed("for") {
			if invitation.For, err = identity.ParseAgentID(agent); err != nil {
				return invalidf("--for: %w", err)
			}
		}
		if flags.Changed("expires") {
			if invitation.ExpiresIn, err = rooms.ParseExpiry(expires); err != nil {
				return err
			}
		}
		if invitation.PageURL, err = page.checked(); err != nil {
			return err
		}
		uri, owned, err := profile.roomNamed(args[0])
		if err != nil {
			return err
		}
		book := (*rooms.Book)(owned)
		if d, _, _ := book.Remembered(uri); asLink && invitation.PageURL == "" && book.PageURL(d) == "" {
			_, err := owned.Members(uri) // which says so if the room is not ours
			return cmp.Or(err, invalidf("--link: %s has no page yet; give its address once with --page-url URL", uri))
		}
		ticket, seat, err := owned.Invite(uri, invitation)
		if err != nil {
			return err
		}
		warnOfInvitation(owned, ticket, seat)
		return printInvitation(ticket, seat, book.PageURL(ticket.Dataset), asLink, asJSON)
	}
	return cmd
}

func printInvitation(ticket p2p.Ticket, seat p2p.Seat, page string, asLink, asJSON bool) error {
	invited, warning := localapi.NewInvited(ticket, seat, page)
	if invited.Link != "" && (asLink || asJSON) {
		warn("whoever serves " + page + " can change its code, and so read the room")
		if warning != "" {
			warn(warning)
		}
	}
	switch {
	case asJSON:
		return printJSON(invited)
	case asLink:
		return printLine(invited.Link)
	}
	return printLine(invited.Ticket)
}

func warnOfInvitation(owned *p2p.Rooms, ticket p2p.Ticket, seat p2p.Seat) {
	if len(ticket.Addrs)+len(ticket.Relays) == 0 {
		warn("this ticket has no address, so it works only on the LAN; join the room once, with a --relay if you have one, and then invite")
	}
	seats, _ := owned.Members(ticket.Dataset.URI) // it has just been read
	if slices.ContainsFunc(seats, func(other p2p.Seat) bool {
		return other.Seat != seat.Seat && !other.Removed && !other.Expired && rooms.SameName(other.Name, seat.Name)
	}) {
		warn(fmt.Sprintf("another seat has the name %q, and keeps it; this one's id is %s", seat.Name, seat.Seat))
	}
}

func membersCommand() *cobra.Command {
	var (
		profile profileFlags
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:     "members URI",
		Short:   "Print the seats that this device has issued in a room that you own",
		Example: "  presence-node room members team://acme/design --as Ana",
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result of room.members")
	profile.addOffline(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		uri, owned, err := profile.roomNamed(args[0])
		if err != nil {
			return err
		}
		switch seats, err := owned.Members(uri); {
		case err != nil:
			return err
		case asJSON:
			return printJSON(localapi.Members{Members: seats})
		default:
			return printLine(terminal.Seats(seats))
		}
	}
	return cmd
}

type removeFlags struct {
	hostFlags
	relayFlags
	peers  addrList
	asJSON bool
}

func removeCommand() *cobra.Command {
	var f removeFlags
	cmd := &cobra.Command{
		Use:   "remove URI NAME_OR_SEAT",
		Short: "End a seat for good, and tell the room",
		Long: `End a seat for good. The removal is stored, and handed to the room. If no node
confirms it the exit status is 1, and it spreads when you next join.`,
		Example: "  presence-node room remove team://acme/design Bo --as Ana",
		Args:    arguments,
		RunE:    func(cmd *cobra.Command, args []string) error { return f.remove(cmd.Context(), args[0], args[1]) },
	}
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the result of room.remove")
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.peers, "peer", "also try this member (repeatable)")
		f.define(flags, "also look for members at this relay")
	})
	f.add(cmd)
	cmd.Flags().Lookup("as").Usage = existingProfile
	return cmd
}

func (f *removeFlags) remove(ctx context.Context, room, nameOrSeat string) error {
	if err := f.startLogging(); err != nil {
		return err
	}
	uri, owned, err := f.roomNamed(room)
	if err != nil {
		return err
	}
	// With no node yet this only stores it, so that nothing can keep it from being stored.
	seat, _, err := owned.Remove(ctx, uri, nameOrSeat)
	if err != nil {
		return err
	}
	who := fmt.Sprintf("%q (seat %s)", seat.Name, seat.Seat)
	if seat.Name == "" {
		who = "seat " + seat.Seat
		warn("this device did not issue " + who + ", so make sure that its id is right")
	}
	confirmed, err := f.handOver(ctx, owned, uri, seat.Seat)
	switch {
	case f.asJSON:
		err = errors.Join(err, printJSON(localapi.Removed{Seat: seat, Confirmed: confirmed}))
	case confirmed:
		err = errors.Join(err, printLine(terminal.Plain("Removed "+who+". A node in the room has confirmed it.")))
	}
	if confirmed {
		return err
	}
	return errors.Join(err, fmt.Errorf("%w: the removal of %s is stored, but no node in %s has confirmed it; "+
		"it takes effect when you next join and meet a member. To hand it over sooner, run this while one is online:\n"+
		"presence-node room remove %s %s %s", ephemeral.ErrUnreachable, who, uri, quoteForShell(uri), seat.Seat, f.asTyped()))
}

func (f *removeFlags) handOver(ctx context.Context, owned *p2p.Rooms, uri, seat string) (confirmed bool, err error) {
	tokens, err := f.relayTokens()
	if err != nil {
		return false, err
	}
	config := f.nodeConfig()
	config.Rooms, config.Peers, config.Relays, config.RelayTokens = owned, f.peers, f.relays, tokens
	node, err := p2p.New(ctx, config)
	if err != nil {
		return false, err
	}
	_, confirmed, err = owned.Remove(ctx, uri, seat)
	return confirmed, errors.Join(err, node.Close())
}

// unseated returns the error of a command whose seat has ended, if it has.
func unseated(uri string, status ephemeral.Status) error {
	if !status.Removed {
		return nil
	}
	return admission.Ended(uri, status.Reason)
}

// whileSeated returns a context that also ends when the node's seat in a room does.
func whileSeated(ctx context.Context, scope *ephemeral.Scope) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for status := range scope.WatchStatus(ctx) {
			if status.Removed {
				cancel()
			}
		}
	}()
	return ctx, cancel
}
