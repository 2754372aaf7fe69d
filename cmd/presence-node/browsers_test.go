//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/p2p"
)

func TestARelayLetsBrowsersInUnlessItIsToldWhereToListen(t *testing.T) {
	t.Parallel()
	const listen = "--listen /ip4/127.0.0.1/udp/0/quic-v1"
	for flags, want := range map[string]bool{"": true, "--browsers=false": false, listen: false, listen + " --browsers": true} {
		relay := launch(t, strings.Fields("relay --json "+flags)...)
		if line := decoded[relayReady](relay.messages()[0].Params).Command; strings.Contains(line, "/webrtc-direct/certhash/") != want {
			t.Errorf("with %q it prints %s", flags, line)
		}
		relay.kill()
	}
}

func TestARelaysPageLeadsToALinkThatCommandsTakeToo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	empty := command(t, "relay", "--page", dir).start()
	empty.wantExit(2)
	empty.wantSaid("has no index.html")
	if err := os.WriteFile(filepath.Join(dir, "index.html"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	relay := launch(t, "relay", "--json", "--page", dir)
	ana := createAsPrinted(relay)
	invite := command(t, ana.args("room", "invite", design, "--name", "Bo", "--link")...).start()
	invite.wantExit(0)
	invite.wantSaid("can change its code, and so read the room")
	link := strings.TrimSpace(invite.stdout.String())
	if !strings.HasPrefix(link, relay.ready.PageURL+"#ticket=") || !ticket.ForBrowsers(must(p2p.ParseTicket(link)).Relays) || strings.Contains(invite.stderr.String(), "no address") {
		t.Fatalf("the link is %s", link)
	}
	wantTogether(ana.join(design), launch(t, "join", link))
}

func TestALinkNeedsAPageAndWarnsIfNoBrowserCanGetIn(t *testing.T) {
	t.Parallel()
	ana := newPerson(t, "Ana")
	ana.room("create", design)
	invite := func(status int, said string, flags ...string) *process {
		t.Helper()
		p := command(t, ana.args(append([]string{"room", "invite", design, "--name", "Bo", "--link"}, flags...)...)...).start()
		p.wantExit(status)
		p.wantSaid(said)
		return p
	}
	invite(2, "give its address once with --page-url")
	invite(2, "must be https", "--page-url", "http://example.org")
	if seats := ana.room("members", design); strings.Contains(seats, "Bo") {
		t.Errorf("a refused invitation has made a seat:\n%s", seats)
	}
	link := invite(0, "no address that a browser can dial", "--page-url", "https://example.org").stdout.String()
	if said := invite(2, "fragment", "--page-url", link).stderr.String(); ticket.HoldsSecret(said) {
		t.Errorf("the error repeats the ticket: %s", said)
	}

	node := ana.join(design, "--browsers", "--page-url", "https://other.example.org")
	if said := invite(0, "https://example.org/").stderr.String(); strings.Contains(said, "no address") || node.ready.PageURL != "https://example.org/" {
		t.Errorf("the page is %s, and it says: %s", node.ready.PageURL, said)
	}
	if page := launch(t, "join", lobby, "--page-url", "https://other.example.org").ready.PageURL; page != "https://other.example.org/" {
		t.Errorf("a public room has the page %q", page)
	}
}
