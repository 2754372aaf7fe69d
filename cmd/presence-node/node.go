package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

// hostFlags are those that a relay shares with a node.
type hostFlags struct {
	profileFlags
	listen, announce  addrList
	certFile, keyFile fileName
	loopback, portMap bool
	browsers          bool
	logLevel          string
}

func (f *hostFlags) add(cmd *cobra.Command) {
	f.profileFlags.add(cmd, "use the profile `NAME`, which is made on first use")
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.listen, "listen", "listen on this address (repeatable)")
		flags.BoolVar(&f.browsers, "browsers", f.browsers, "let browser tabs in: also listen on webrtc-direct")
		flags.Var(&f.announce, "announce", "give out this host or address, by which others reach it (repeatable)")
		flags.Var(&f.certFile, "tls-cert", "serve secure WebSocket with the certificate chain in this file")
		flags.Var(&f.keyFile, "tls-key", "the key of that certificate")
		flags.BoolVar(&f.loopback, "loopback", false, "listen on and dial loopback only: no mDNS, no port mapping")
		flags.BoolVar(&f.portMap, "port-map", false, "ask the router to forward a port, by UPnP or NAT-PMP")
		flags.StringVar(&f.logLevel, "log-level", "", "the `LEVEL` of our logs and libp2p's: debug, info, warn or error")
	})
}

func (f *hostFlags) nodeConfig() p2p.Config {
	return p2p.Config{
		Listen: f.listen, Announce: f.announce, Browsers: f.browsers, CertFile: string(f.certFile), KeyFile: string(f.keyFile),
		Loopback: f.loopback, PortMap: f.portMap,
	}
}

func (f *hostFlags) startLogging() error {
	if err := startLogging(f.logLevel); err != nil {
		return invalidf("--log-level %q: want debug, info, warn or error", f.logLevel)
	}
	return nil
}

// start sets up logging and opens the profile, which is nil for a guest.
func (f *hostFlags) start() (*identity.Profile, error) {
	if err := f.startLogging(); err != nil || f.name == "" {
		return nil, err
	}
	return f.home.Open(f.name)
}

// nodeFlags are those of every command that starts a node.
type nodeFlags struct {
	hostFlags
	relayFlags
	http        httpFlags   // added by the commands that can serve it
	displayName displayName // added by those in which the user can be present
	peers       addrList
	secretFile  string
	secret      []byte // set by readSecret
	presence    presence.Config
	limits      ephemeral.Limits // set by a command that needs others than the defaults
}

func (f *nodeFlags) add(cmd *cobra.Command) {
	f.hostFlags.add(cmd)
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.peers, "peer", "keep dialling this peer (repeatable)")
		f.define(flags, "meet peers, and be reachable, through this relay")
		flags.StringVar(&f.secretFile, "secret-file", "", "make the room private with the secret in `FILE`")
		t := &f.presence.Timings
		flags.DurationVar(&t.Heartbeat, "heartbeat", 0, "the gap between signs of life (default 5s)")
		flags.DurationVar(&t.IdleAfter, "idle-after", 0, "the silence after which a peer is idle (default 3 heartbeats)")
		flags.DurationVar(&t.StaleAfter, "stale-after", 0, "… stale (default 6 heartbeats)")
		flags.DurationVar(&t.OfflineAfter, "offline-after", 0, "… offline and off the roster (default 12 heartbeats)")
		flags.DurationVar(&t.EvictAfter, "evict-after", 0, "… forgotten (default 60 heartbeats)")
	})
}

// A node is a running peer with its local API, which the commands use as any
// application would.
type node struct {
	*p2p.Node
	api  *localapi.Server
	http localapi.HTTPConfig
}

// run starts a node, and has it say bye and stop when use returns.
func (f *nodeFlags) run(ctx context.Context, use func(context.Context, *node) error) (err error) {
	tokens, err := f.relayTokens()
	page, pageErr := f.http.page.checked()
	if err := cmp.Or(err, pageErr, f.presence.Validate()); err != nil {
		return err
	}
	n := &node{}
	if n.http, err = f.http.config(append([]string{string(f.secret)}, tokens...)); err != nil {
		return err
	}
	profile, err := f.start()
	if err != nil {
		return err
	}
	config := f.nodeConfig()
	config.Peers, config.Relays, config.RelayTokens, config.Limits = f.peers, f.relays, tokens, f.limits
	api := localapi.Config{Presence: f.presence, Secret: f.secret, PageURL: page, Version: buildVersion(), Logger: log}
	if profile != nil {
		defer func() { err = errors.Join(err, profile.Close()) }()
		config.Rooms = p2p.RoomsOf(profile)
		if api.Settings, api.Save, err = savedSettings(profile); err != nil {
			return err
		}
		api.Profile, api.SaveName = strings.TrimSpace(f.name), profile.SaveName
	}
	if n.Node, err = p2p.New(ctx, config); err != nil {
		return unlessSignalled(ctx, err)
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	name, err := f.displayName.orKept(profile)
	if err != nil {
		return err
	}
	api.Node, api.Settings = n.Node, api.Settings.WithName(name)
	n.api = localapi.New(api)
	defer n.api.Close()
	return unlessSignalled(ctx, use(ctx, n))
}

// unlessSignalled drops the error of a start that a signal cut short.
func unlessSignalled(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// savedSettings returns what the user chose last, and how to save a new choice.
func savedSettings(profile *identity.Profile) (localapi.Settings, func(localapi.Settings) error, error) {
	saved, err := profile.Preferences()
	last := localapi.Settings{
		Availability: cmp.Or(presence.Availability(saved.Availability), presence.Available),
		FocusDepth:   cmp.Or(presence.FocusDepth(saved.FocusDepth), presence.DepthPrecise),
	}
	return last, func(now localapi.Settings) error {
		// Another process may have chosen the rest, so only what changed is
		// written, and invisibility, which is the safer of any two choices.
		var chosen identity.Preferences
		if now.Availability != last.Availability || now.Availability == presence.Invisible {
			chosen.Availability = string(now.Availability)
		}
		if now.FocusDepth != last.FocusDepth {
			chosen.FocusDepth = string(now.FocusDepth)
		}
		if chosen == (identity.Preferences{}) {
			return nil // so that a full disk does not refuse what is saved already
		}
		err := profile.SavePreferences(chosen)
		if err == nil {
			last = now
		}
		return err
	}, err
}

// params are those of a call to the local API.
type params = map[string]any

// enter opens a room in a new window, which closes with the node. Options are further
// parameters of dataset.open.
func (n *node) enter(ctx context.Context, room p2p.Ticket, options params) (*localapi.Window, localapi.Ready, error) {
	window, err := n.api.Attach()
	if err != nil {
		return nil, localapi.Ready{}, err
	}
	var opened localapi.Opened
	open := params{"dataset": room.String()}
	maps.Copy(open, options)
	err = window.Call(ctx, "dataset.open", open, &opened)
	ready := n.api.Ready()
	ready.Dataset, ready.Ticket, ready.Access = opened.Dataset, opened.Ticket, &opened.Access
	return window, ready, err
}

// open opens a room with no window.
func (n *node) open(ctx context.Context, room p2p.Ticket) (*ephemeral.Scope, error) {
	scope, err := n.OpenTicket(ctx, room)
	if err != nil {
		return nil, err
	}
	if differs := n.differs(scope.URI()); differs != "" {
		warn(differs)
	}
	return scope, nil
}

// differs says how an open room is not the one that the profile remembers, or is empty.
func (n *node) differs(uri string) string { return (*rooms.Book)(n.Rooms()).Differs(uri) }

// servePage serves the page on a free port, and adds its links to ready.
func (n *node) servePage(ready *localapi.Ready) (stop func(), err error) {
	server, err := n.api.ListenHTTP("127.0.0.1:0", n.http)
	if err != nil {
		return nil, err
	}
	ready.URL, ready.RPCURL = server.URL, server.RPCURL
	return server.Close, nil
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return invalidf("--timeout %v: it must be above zero", timeout)
	}
	return nil
}

// unreachable says why a room has no neighbor after a wait.
func unreachable(uri string, status ephemeral.Status, waited time.Duration) error {
	if err := unseated(uri, status); err != nil {
		return err
	}
	why := "nobody else is there"
	if status.State != ephemeral.Alone {
		why = cmp.Or(status.Reason, "no peer has answered yet; a longer --timeout may help")
	}
	return fmt.Errorf("%w: %s is %s after %v: %s", ephemeral.ErrUnreachable, uri, status.State, waited, why)
}
