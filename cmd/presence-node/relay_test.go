//go:build unix

package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/presencenode/presence-node/p2p"
)

func TestRelayIntroducesPeersAndKeepsItsID(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	relay := launch(t, "relay", "--json", "--home", home)
	relay.wantSaid("this relay is open")
	over := func(transport string) string {
		i := slices.IndexFunc(relay.ready.Addrs, func(addr string) bool { return strings.HasSuffix(withoutID(addr), transport) })
		if i < 0 {
			t.Fatalf("no %s address among %q", transport, relay.ready.Addrs)
		}
		return relay.ready.Addrs[i]
	}
	ana, bo := launch(t, "join", lobby, "--relay", over("/quic-v1")), launch(t, "join", lobby, "--relay", over("/ws"))
	ana.wantOnline(2)
	bo.wantOnline(2)

	relay.stop(syscall.SIGTERM)
	const public = "/ip4/127.0.0.2/tcp/4001"
	again := launch(t, "relay", "--json", "--home", home, "--announce", public)
	if want := []string{public + "/p2p/" + string(relay.ready.Client)}; !slices.Equal(again.ready.Addrs, want) {
		t.Errorf("it came back at %q, want %q", again.ready.Addrs, want)
	}
}

type relayReady struct{ Command, MetricsURL string }

// createAsPrinted runs the line that a relay has printed, in a shell.
func createAsPrinted(relay *process) person {
	relay.Helper()
	ana, line := newPerson(relay.T, "Ana"), decoded[relayReady](relay.messages()[0].Params).Command
	relay.wantSaid("\n  " + line + "\n")
	shell := exec.Command("sh", "-c", line)
	shell.Env = append([]string{"PATH=" + os.Getenv("PATH"), "PRESENCE_NODE_HOME=" + ana.home}, everyProcess...)
	if out, err := shell.CombinedOutput(); err != nil {
		relay.Fatalf("%s: %v\n%s", line, err, out)
	}
	return ana
}

func TestThePrintedLineMakesARoomWhoseInvitationsOpenAClosedRelay(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "Ana's relay.token")
	relay := launch(t, "relay", "--json", "--token-file", file, "--metrics", "127.0.0.1:0")
	ana, bo, cy := createAsPrinted(relay), newPerson(t, "Bo"), newPerson(t, "Cy")

	// Ana has never run a node, so the relay is all that an invitation names.
	first, second := bo.join(ana.room("invite", design, "--name", "Bo")), cy.join(ana.room("invite", design, "--name", "Cy"))
	wantTogether(first, second)
	stranger := launch(t, "join", lobby, "--relay", relay.ready.Addrs[0])
	eventually(t, "a status that says why", func() bool { return strings.Contains(stranger.status().Reason, "wants a token") })
	relay.wantSaid("refused: no-token")

	health, err := http.Get(strings.TrimSuffix(decoded[relayReady](relay.messages()[0].Params).MetricsURL, "metrics") + "healthz")
	if err != nil {
		t.Fatal(err)
	}
	if _ = health.Body.Close(); health.StatusCode != http.StatusOK {
		t.Errorf("the health check gives %s", health.Status)
	}
	token := strings.TrimSpace(string(must(os.ReadFile(file))))
	for _, p := range []*process{relay, first, second} {
		if said := p.stdout.String() + p.stderr.String(); strings.Contains(said, token) || strings.Contains(said, "is open") {
			t.Errorf("%s has printed the token, or a warning:\n%s", p.cmd.Args[1], said)
		}
	}
}

func TestANewTokenIsGivenOnceAndThenRemembered(t *testing.T) {
	t.Parallel()
	const token = "the token from now on"
	file := filepath.Join(t.TempDir(), "relay.token")
	relay := launch(t, "relay", "--json", "--token-file", file)
	ana, bo := createAsPrinted(relay), newPerson(t, "Bo")
	old := ana.room("invite", design, "--name", "Bo")
	must(0, os.WriteFile(file, []byte(token+"\r\n"), 0o600))
	relay.wantSaid("reloaded the tokens")

	ana.join(design, "--relay-token-file", file).stop(os.Interrupt)
	bo.join(old, "--relay-token-file", file).stop(os.Interrupt)
	invitation := ana.room("invite", design, "--name", "Cy")
	if tokens := must(p2p.ParseTicket(invitation)).RelayTokens; tokens[0] != token {
		t.Errorf("a new invitation has %q", tokens)
	}
	wantTogether(bo.join(design), newPerson(t, "Cy").join(invitation))
}
