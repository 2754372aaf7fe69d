//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

// attend has "serve --stdio" join the lobby, with a channel open.
func (p *process) attend(path string) *process {
	p.request("dataset.open", params{"dataset": lobby})
	p.request("channel.open", params{"dataset": lobby, "tag": "chat"})
	p.request("presence.join", params{"dataset": lobby, "focus": params{"path": path}})
	return p
}

// exchange checks broadcast and unicast in both directions.
func exchange(a, b *process, word string) {
	a.Helper()
	for from, to := range map[*process]*process{a: b, b: a} {
		for _, recipient := range []params{nil, {"clientId": to.ready.Client}} {
			var sent time.Time
			eventually(a.T, fmt.Sprintf("%q to reach %s, addressed to %v", word, to.ready.Client, recipient), func() bool {
				if time.Since(sent) > 500*time.Millisecond {
					sent = time.Now()
					from.request("channel.publish", params{"dataset": lobby, "tag": "chat", "payload": word, "to": recipient})
				}
				return slices.ContainsFunc(notifications[localapi.ChannelMessage](to, "channel.message"), func(m localapi.ChannelMessage) bool {
					return decoded[string](m.Payload) == word && m.Direct == (recipient != nil)
				})
			})
		}
	}
}

func TestKilledNodeIsBackAtOnceOnItsProfile(t *testing.T) {
	t.Parallel()
	for transport, anyPort := range map[string]string{"QUIC": "/ip4/127.0.0.1/udp/0/quic-v1", "TCP": "/ip4/127.0.0.1/tcp/0"} {
		for _, port := range []string{"same", "new"} {
			t.Run(transport+" on the "+port+" port", func(t *testing.T) {
				t.Parallel()
				ana := launch(t, "serve", "--stdio", "--listen", anyPort).attend("/")
				asBo := []string{"serve", "--stdio", "--as", "bo", "--home", t.TempDir(), "--peer", ana.ready.Addrs[0], "--listen"}
				before := launch(t, append(asBo, anyPort)...).attend("/before")
				ana.wantOnline(2)
				exchange(ana, before, "before")

				before.kill()
				listen := anyPort
				if port == "same" {
					listen = withoutID(before.ready.Addrs[0])
				}
				after := launch(t, append(asBo, listen)...).attend("/after")
				if after.ready.Sender != before.ready.Sender {
					t.Fatalf("Bo came back as %v, not %v", after.ready.Sender, before.ready.Sender)
				}
				exchange(ana, after, "after")
				eventually(t, "Bo's new state", func() bool { return ana.view(after).Focus.Path == "/after" })
				ana.wantOnline(2)
				after.wantOnline(2)
			})
		}
	}
}

func TestJoinerIsNeverSyncedWithoutThoseWhoAreThere(t *testing.T) {
	t.Parallel()
	firstSynced := func(p *process) (change localapi.PresenceChanged) {
		eventually(t, "synced", func() bool {
			changes := notifications[localapi.PresenceChanged](p, "presence.changed")
			i := slices.IndexFunc(changes, func(c localapi.PresenceChanged) bool { return c.Synced })
			if i >= 0 {
				change = changes[i]
			}
			return i >= 0
		})
		return change
	}
	ana := launch(t, "join", lobby)
	if online := firstSynced(ana).Online; online != 1 {
		t.Errorf("alone, %d are online", online)
	}
	for i, args := range [][]string{{"join", ana.ready.Ticket}, {"join", lobby, "--peer", ana.ready.Addrs[0]}} {
		if online := firstSynced(launch(t, args...)).Online; online != i+2 {
			t.Errorf("%.20q is synced with %d online, want %d", args, online, i+2)
		}
		ana.wantOnline(i + 2)
	}
}

func TestSidecarSaysByeWhenStdinEnds(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	bo := launch(t, "serve", "--stdio", "--http", "0", "--peer", ana.ready.Addrs[0]).attend("/")
	if bo.ready.RPCURL == "" {
		t.Error("ready has no rpcUrl")
	}
	ana.wantOnline(2)
	bo.stdin.Close()
	bo.wantExit(0)
	ana.wantGone(bo, presence.ReasonLeft)
}

func TestSidecarSaysByeWhenItsParentDies(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	// The test keeps stdin open, as a sibling that inherited the pipe would.
	stdin, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	defer held.Close()
	bo := command(t)
	bo.cmd.Path, bo.cmd.Args = must(exec.LookPath("sh")), []string{"sh", "-c", `presence-node serve --stdio --peer "$0"; :`, ana.ready.Addrs[0]}
	bo.cmd.Stdin, bo.stdin = stdin, held
	bo.start().awaitReady().attend("/")
	ana.wantOnline(2)
	if err := bo.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	ana.wantGone(bo, presence.ReasonLeft)
}
