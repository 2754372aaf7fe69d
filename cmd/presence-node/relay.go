package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/relay"
)

func relayCommand() *cobra.Command {
	var (
		flags    = hostFlags{profileFlags: profileFlags{name: "relay"}}
		announce addrList
		asJSON   bool
	)
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Run a meeting point and circuit relay for peers behind NAT",
		Long: `Run a meeting point and circuit relay for peers behind NAT, and print the
addresses to give to --relay. It holds no roster and no room key.

Its address is stable: it keeps its key in a profile, and listens on port 4001
(QUIC and TCP) and 4002 (WebSocket) unless --listen or --loopback is given.`,
		Example: "  presence-node relay --announce /dns/relay.example.org/udp/4001/quic-v1",
		Args:    arguments,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the ready notification")
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&announce, "announce", "give out this address in place of those it listens on (repeatable)")
	})
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		profile, err := flags.start()
		if err != nil {
			return err
		}
		config := relay.Config{Listen: flags.listen, Announce: announce, Loopback: flags.loopback, PortMap: flags.portMap}
		if profile == nil {
			return invalidf("--as: a relay needs a profile for its key")
		}
		defer func() { err = errors.Join(err, profile.Close()) }()
		config.Identity = profile.Identity()
		server, err := relay.New(cmd.Context(), config)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		if profile.Secondary() {
			log.Warn("the profile is in use, so this relay's address lasts only for this run; give it one of its own with --as", "profile", flags.name)
		}

		if asJSON {
			err = printReady(struct {
				ephemeral.Sender
				Addrs   []string `json:"addrs"`
				Version string   `json:"version"`
			}{ephemeral.Sender{Agent: config.Identity.Agent(), Client: config.Identity.Client()}, server.Addrs(), buildVersion()})
		} else {
			err = printLine(strings.Join(server.Addrs(), "\n"))
		}
		if err == nil {
			<-cmd.Context().Done()
		}
		return err
	}
	return cmd
}
