//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// pub keeps a slow machine from running out of time.
func pub(t *testing.T, status int, stdin string, args ...string) {
	t.Helper()
	run(t, status, stdin, append([]string{"pub", "--timeout=20s"}, args...)...)
}

func TestSubPrintsEveryLineAsItIs(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	agent := must(identity.Home(home).Agent("bo"))
	ana := launch(t, "sub", lobby, "other", "--json")
	bo := command(t, "sub", ana.ready.Ticket, "chat", "--as", "bo", "--home", home).start()
	eventually(t, "Bo to acknowledge", func() bool {
		return command(t, "pub", ana.ready.Ticket, "chat", "first", "--to", string(agent)).start().wait() == nil
	})

	// The longest line that fits goes through, and a longer one stops no other.
	longest := strings.Repeat("x", 65536)
	var lines strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&lines, "  line %d \x1b[1m\xff\n", i)
	}
	pub(t, 1, lines.String()+longest+"\r\n"+longest+"x\n\nlast", ana.ready.Ticket, "chat", "--to", string(agent))
	want := "first\n" + lines.String() + longest + "\n\nlast\n"
	eventually(t, "every line, in order", func() bool { return strings.HasSuffix(bo.stdout.String(), want) })
	bo.stop(os.Interrupt)
	if got := len(ana.messages()); got != 1 {
		t.Errorf("another tag got %d lines, want only ready", got)
	}
}

func TestPubExitsOnlyOnceEverythingHasLeft(t *testing.T) {
	t.Parallel()
	ana := launch(t, "sub", lobby, "chat", "--json")
	pub(t, 0, strings.Repeat("{\"n\":1}\n", 1000), ana.ready.Ticket, "chat")
	eventually(t, "1000 broadcasts", func() bool { return len(ana.messages()) == 1001 })
	pub(t, 0, "", ana.ready.Ticket, "chat", "not JSON", "--to", string(ana.ready.Client))
	eventually(t, "a direct message", func() bool { return len(ana.messages()) == 1002 })

	got := notifications[localapi.ChannelMessage](ana, "channel.message")
	if first, last := got[0], got[1000]; string(first.Payload) != `{"n":1}` || first.Direct || string(last.PayloadBase64) != "not JSON" || !last.Direct {
		t.Errorf("the first is %+v and the last %+v", first, last)
	}
	pub(t, 1, "", ana.ready.Ticket, "chat", strings.Repeat("x", 70000))
	pub(t, 1, "", ana.ready.Ticket, "unopened", "hello", "--to", string(ana.ready.Client))
}

func TestSecretsAndTicketsWorkAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const secret = "correct horse battery staple"
	ana := launch(t, "sub", lobby, "chat", "--json", "--secret-file", file(t, secret))
	ticket, addr := ana.ready.Ticket, ana.ready.Addrs[0]
	pub(t, 0, "", "@"+file(t, lobby+"\n"), "chat", "1", "--peer", addr, "--secret-file", file(t, "\ufeff"+secret+"\r\n"))
	pub(t, 0, "", "@"+file(t, "\ufeff"+ticket[:70]+"\r\n"+ticket[70:]+"\r\n"), "chat", "2")
	pub(t, 0, "", "@"+file(t, "Ticket: "+ticket+"\n"), "chat", "2b")
	pub(t, 0, secret+"\n", lobby, "chat", "3", "--peer", addr, "--secret-file", "/dev/stdin")
	run(t, 1, "", "pub", lobby, "chat", "4", "--peer", addr, "--timeout=1s")
	eventually(t, "the four that knew the secret", func() bool { return len(ana.messages()) == 5 })
}

// The lines are sent directly, so that each is known to have reached the node.
func TestSubLosesNothingOfABurstThatOutrunsItsOutput(t *testing.T) {
	t.Parallel()
	const count = 150_000
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, i)
	}
	for _, asJSON := range []bool{false, true} {
		home := t.TempDir()
		agent := string(must(identity.Home(home).Agent("bo")))
		ticket := launch(t, "sub", lobby, "other", "--json").ready.Ticket
		bo := command(t, "sub", ticket, "chat", "--as", "bo", "--home", home, fmt.Sprint("--json=", asJSON)).start()
		eventually(t, "Bo to acknowledge", func() bool {
			return command(t, "pub", ticket, "chat", "first", "--to", agent).start().wait() == nil
		})
		func() {
			bo.stdout.mu.Lock() // nothing is read meanwhile
			defer bo.stdout.mu.Unlock()
			pub(t, 0, lines.String(), ticket, "chat", "--to", agent)
		}()
		eventually(t, "the last line", func() bool { return strings.Contains(bo.stdout.String(), fmt.Sprint(count-1)) })
		bo.stop(os.Interrupt)

		got := bo.stdout.String()
		if asJSON {
			var payloads strings.Builder
			for _, m := range notifications[localapi.ChannelMessage](bo, "channel.message") {
				fmt.Fprintf(&payloads, "%s\n", m.Payload)
			}
			got = payloads.String()
		}
		if !strings.HasSuffix(got, "\n"+lines.String()) {
			t.Errorf("with --json=%v, %d lines are not the %d that were sent", asJSON, strings.Count(got, "\n")-1, count)
		}
	}
}
