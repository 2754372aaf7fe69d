package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/app/terminal"
	"github.com/presencenode/presence-node/p2p"
)

func roomCommand() *cobra.Command {
	room := &cobra.Command{
		Use:   "room",
		Short: "Make a room with an owner, invite and remove, and list remembered rooms",
		Long: `Make a room with an owner, invite and remove, and list remembered rooms.
All of these work beside a running join on the same profile.`,
		Example: `  presence-node room create team://acme/design --as Ana
  presence-node room invite team://acme/design --as Ana --name Bo
  presence-node room remove team://acme/design Bo --as Ana`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	room.AddCommand(createCommand(), inviteCommand(), membersCommand(), removeCommand(), listCommand(), forgetCommand())
	return room
}

const existingProfile = "the `NAME` of the profile"

// addOffline adds the flags of a room command that starts no node.
func (p *profileFlags) addOffline(cmd *cobra.Command) {
	cmd.Args = arguments
	p.add(cmd, existingProfile)
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Bool("loopback", false, "taken as by every command; this one contacts nobody")
	})
}

var errNoProfile = invalidf("command: rooms are kept in a profile, so name one with --as NAME")

// rooms returns those of a profile that exists, without counting as a run of it.
func (p profileFlags) rooms() (*p2p.Rooms, error) {
	if p.name == "" {
		return nil, errNoProfile
	}
	profile, err := p.home.OpenSecondary(p.name)
	if err != nil {
		return nil, err
	}
	return p2p.RoomsOf(profile), nil // a secondary one holds nothing that needs closing
}

// roomNamed returns the URI of a ROOM argument, and the rooms of the profile.
func (p profileFlags) roomNamed(text string) (string, *p2p.Rooms, error) {
	t, err := readTicket(text)
	if err != nil {
		return "", nil, err
	}
	rooms, err := p.rooms()
	return t.Dataset.URI, rooms, err
}

// quoteForShell returns text as it would be typed in a command.
func quoteForShell(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("!\"#$&'()*;<>?[\\]`{|}~", r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}

// asTyped returns the flags that name the profile.
func (p profileFlags) asTyped() string {
	if p.home == "" {
		return "--as " + quoteForShell(p.name)
	}
	return "--as " + quoteForShell(p.name) + " --home " + quoteForShell(string(p.home))
}

func createCommand() *cobra.Command {
	var (
		profile profileFlags
		relays  relayFlags
		name    string
		page    pageURL
	)
	cmd := &cobra.Command{
		Use:     "create URI",
		Short:   "Make a room that admits only those whom you invite",
		Example: "  presence-node room create team://acme/design --as Ana",
	}
	cmd.Flags().StringVar(&name, "name", "", "the `NAME` on your own seat (default: that of the profile)")
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		relays.define(flags, "have the members meet through this relay")
		flags.Var(&page, "page-url", "the static page that links to the room lead to")
	})
	profile.addOffline(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		room, err := readTicket(args[0])
		switch {
		case err != nil:
			return err
		case profile.name == "":
			return errNoProfile
		}
		config := p2p.RoomConfig{URI: room.Dataset.URI, Name: name, Relays: relays.relays}
		if config.RelayTokens, err = relays.relayTokens(); err != nil {
			return err
		}
		if config.PageURL, err = page.checked(); err != nil {
			return err
		}
		if _, err := profile.home.Agent(profile.name); err != nil { // which makes the profile
			return err
		}
		rooms, err := profile.rooms()
		if err != nil {
			return err
		}
		if _, err := rooms.Create(config); err != nil {
			return err
		}
		uri, as := quoteForShell(room.Dataset.URI), profile.asTyped()
		invite := "  presence-node room invite " + uri + " " + as + " --name NAME"
		if config.PageURL != "" {
			invite += " --link"
		}
		return printLine(terminal.Lines(
			"You own "+room.Dataset.URI+". Enter it, and then invite each person:",
			"  presence-node join "+uri+" "+as,
			invite,
		))
	}
	return cmd
}

func listCommand() *cobra.Command {
	var (
		profile profileFlags
		asJSON  bool
	)
	cmd := &cobra.Command{Use: "list", Short: "Print the rooms that a profile remembers", Example: "  presence-node room list --as Ana"}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result of room.list")
	profile.addOffline(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		rooms, err := profile.rooms()
		if err != nil {
			return err
		}
		list, damaged := rooms.List()
		switch {
		case asJSON:
			err = printJSON(localapi.NewRoomList(list, damaged))
		case len(list) > 0:
			err = printLine(terminal.Rooms(list))
		case damaged == nil:
			fmt.Fprintln(os.Stderr, "This profile remembers no room.")
		}
		return errors.Join(err, damaged)
	}
	return cmd
}

func forgetCommand() *cobra.Command {
	var (
		profile profileFlags
		force   bool
	)
	cmd := &cobra.Command{Use: "forget URI", Short: "Drop a room from a profile", Example: "  presence-node room forget team://acme/design --as Bo"}
	cmd.Flags().BoolVar(&force, "force", false, "even if you own the room, or its file is damaged")
	profile.addOffline(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		uri, rooms, err := profile.roomNamed(args[0])
		if err != nil {
			return err
		}
		return rooms.Forget(uri, force)
	}
	return cmd
}
