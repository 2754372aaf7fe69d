package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/terminal"
	"github.com/presencenode/presence-node/internal/net/relay"
)

type serverFlags struct {
	hostFlags
	config relay.Config
	asJSON bool
}

func relayCommand() *cobra.Command {
	f := serverFlags{hostFlags: hostFlags{profileFlags: profileFlags{name: "relay"}, browsers: true}}
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Run a meeting point and circuit relay for peers behind NAT",
		Long: `Run a meeting point and circuit relay for peers behind NAT. It prints the
addresses to give to --relay, and the command that makes a room with them. It
holds no roster and no room key. Without --token-file it serves anyone.

Its address is stable: it keeps its key in a profile, and listens on port 4001
(QUIC, TCP and for browsers webrtc-direct), 4002 (WebSocket) and with a
certificate 443 (secure WebSocket), unless --listen or --loopback is given.`,
		Example: "  presence-node relay --token-file relay.token --announce /dns/relay.example.org",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(f.listen) > 0 && !isGiven(cmd.Flags().Lookup("browsers")) {
				f.browsers = false
			}
			return f.run(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the ready notification")
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		c := &f.config
		flags.Var((*fileName)(&c.TokenFile), "token-file", "serve only nodes that prove a token in this file, which is made if missing")
		flags.StringVar(&c.Page, "page", "", "serve the static page in `DIR` to browsers, on the WebSocket ports")
		flags.Var(&c.NodeBandwidth, "node-bandwidth", "slow what each node sends to this, such as 500kB/s")
		flags.Var(&c.Bandwidth, "bandwidth", "slow all traffic together to this, such as 100Mbit/s")
		flags.IntVar(&c.MaxNodes, "max-nodes", relay.DefaultMaxNodes, "serve `N` nodes at once")
		flags.StringVar(&c.Metrics, "metrics", "", "serve /metrics and /healthz at `ADDR`, such as 127.0.0.1:9464")
	})
	f.add(cmd)
	cmd.Flags().Lookup("browsers").DefValue = "unless --listen is given"
	return cmd
}

func (f *serverFlags) run(ctx context.Context) (err error) {
	config := f.config
	if config.MaxNodes == 0 {
		return invalidf("--max-nodes 0: it must be at least 1")
	}
	profile, err := f.start()
	if err != nil {
		return err
	}
	if profile == nil {
		return invalidf("--as: a relay needs a profile for its key")
	}
	defer func() { err = errors.Join(err, profile.Close()) }()
	config.Identity, config.ProfileDir, config.Logger = profile.Identity(), profile.Dir(), serverLog
	config.Listen, config.Loopback, config.PortMap, config.Browsers = f.listen, f.loopback, f.portMap, f.browsers
	config.Announce, config.CertFile, config.KeyFile = f.announce, string(f.certFile), string(f.keyFile)
	if config.TokenFile != "" {
		if err := makeTokenFile(config.TokenFile); err != nil {
			return err
		}
	}
	useLessMemory()
	server, err := relay.New(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if profile.Secondary() {
		log.Warn("the profile is in use, so this relay's address lasts only for this run; give it one of its own with --as", "profile", f.name)
	}
	if err := f.greet(server, ephemeral.Sender{Agent: config.Identity.Agent(), Client: config.Identity.Client()}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// greet keeps stdout to the addresses, which scripts read, and tells the operator the rest on stderr.
func (f *serverFlags) greet(server *relay.Relay, self ephemeral.Sender) (err error) {
	command := "presence-node room create team://acme/design --as Ana --relay " + quoteForShell(strings.Join(server.BestAddrs(), ","))
	advice := "To make a room that meets here, run this on your own machine, with your URI and name:"
	if file := f.config.TokenFile; file != "" {
		command += " --relay-token-file " + quoteForShell(file)
		advice = "To make a room that meets here, copy the token file to your own machine and run this there, with your URI and name:"
	} else {
		warn("this relay is open: anyone who learns its address can use it. To serve only your own nodes, give --token-file")
	}
	page := server.PageURL()
	if page != "" {
		command += " --page-url " + quoteForShell(page)
	}
	for _, doubt := range server.Doubts() {
		warn(doubt)
	}
	if f.asJSON {
		err = printReady(struct {
			ephemeral.Sender
			Addrs   []string `json:"addrs"`
			Command string   `json:"command"`
			Metrics string   `json:"metricsUrl,omitempty"`
			Page    string   `json:"pageUrl,omitempty"`
			Version string   `json:"version"`
		}{self, server.Addrs(), command, server.MetricsURL(), page, buildVersion()})
	} else {
		err = printLine(strings.Join(server.Addrs(), "\n"))
	}
	if url := server.MetricsURL(); url != "" {
		fmt.Fprintln(os.Stderr, "Metrics are at", url)
	}
	if page != "" {
		fmt.Fprintln(os.Stderr, "The page is at", page)
	}
	fmt.Fprintln(os.Stderr, terminal.Lines(advice, "  "+command))
	return err
}
