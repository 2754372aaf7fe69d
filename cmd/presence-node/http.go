package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/relaytoken"
)

// httpFlags say who may use the local API over HTTP, and where its links for browsers lead.
type httpFlags struct {
	origins   originList
	tokenFile fileName
	page      pageURL
}

func (f *httpFlags) add(cmd *cobra.Command) {
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&f.origins, "allow-origin", "let pages of this origin, such as http://localhost:5173, use the API (repeatable)")
		flags.Var(&f.tokenFile, "token-file", "keep the API's access token in this file, which is made if missing")
		flags.Var(&f.page, "page-url", "the static page for links to rooms that remember none")
	})
}

// need refuses the flags unless HTTP is served, which another flag asks for. What the
// environment says is meant for other runs too, and is ignored.
func (f *httpFlags) need(cmd *cobra.Command, other string, served bool) error {
	if served {
		return nil
	}
	*f = httpFlags{page: f.page}
	for _, name := range []string{"allow-origin", "token-file"} {
		if cmd.Flags().Changed(name) {
			return invalidf("--%s: it is for the HTTP server, so give %s too", name, other)
		}
	}
	return nil
}

// config reads the token, which may be none of the secrets that tickets carry.
func (f *httpFlags) config(inTickets []string) (localapi.HTTPConfig, error) {
	config, name := localapi.HTTPConfig{Origins: f.origins}, string(f.tokenFile)
	if name == "" {
		return config, nil
	}
	if err := makeTokenFile(name); err != nil {
		return config, err
	}
	token, err := relaytoken.ReadAccessToken(name)
	if err != nil {
		return config, err
	}
	if slices.Contains(inTickets, token) {
		return config, invalidf("token file %q: that is also the relay's token or the room's secret, which tickets give away; name a new file", name)
	}
	if info, err := os.Stat(name); err == nil && runtime.GOOS != "windows" && info.Mode().IsRegular() && info.Mode()&0o044 != 0 {
		warn(fmt.Sprintf("other users may be able to read the token in %q, and so use this node; to prevent that: chmod 600 %s", name, quoteForShell(name)))
	}
	config.Token = token
	return config, nil
}

func makeTokenFile(name string) error {
	made, err := relaytoken.MakeFile(name)
	if made {
		warn(fmt.Sprintf("there was no %q, so it now has a new token", name))
	}
	return err
}

// An originList is a repeatable flag whose values may also be lists with commas.
type originList []string

func (l *originList) Type() string   { return "ORIGIN" }
func (l *originList) String() string { return strings.Join(*l, ",") }

func (l *originList) Set(text string) error {
	for _, item := range splitList(text) {
		origin, err := localapi.ParseOrigin(item)
		if err != nil {
			return err
		}
		*l = append(*l, origin)
	}
	return nil
}
