//go:build unix

package main

import (
	"bufio"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/presence"
)

func TestThreeMeetByTicketThenOneLeavesAndOneCrashes(t *testing.T) {
	t.Parallel()
	ladder := []string{"--heartbeat=500ms", "--idle-after=2s", "--stale-after=4s", "--offline-after=6s"}
	join := func(args ...string) *process { return launch(t, slices.Concat([]string{"join"}, args, ladder)...) }
	ana := join(lobby, "--private")
	bo := join(ana.ready.Ticket, "--as", "Bo", "--path", "/board", "--node", "card-1", "--availability", "Busy", "--focus-depth", "route")
	cy := join(bo.ready.Ticket)
	for _, p := range []*process{ana, bo, cy} {
		p.wantOnline(3)
	}
	if got := cy.view(bo); got.Name() != "Bo" || got.Availability != presence.Busy || got.Focus != (presence.Focus{DatasetURI: lobby, Path: "/board"}) {
		t.Errorf("Bo shows as %+v", got)
	}

	bo.stop(os.Interrupt)
	ana.wantGone(bo, presence.ReasonLeft)
	cy.wantGone(bo, presence.ReasonLeft)

	eventually(t, "Cy to be online", func() bool { return ana.view(cy).Liveness == presence.Online })
	cy.kill()
	ana.wantGone(cy, presence.ReasonTimeout)
	var steps []presence.Liveness
	for _, state := range ana.history(cy.ready.Client) {
		steps = append(steps, state.Liveness)
	}
	steps, want := slices.Compact(steps), []presence.Liveness{presence.Online, presence.Idle, presence.Stale, presence.Offline}
	if !slices.Equal(steps[max(len(steps)-len(want), 0):], want) {
		t.Errorf("Cy went through %v, want %v", steps, want)
	}
}

func TestEveryWayToStopSaysBye(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	for _, s := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		if s == syscall.SIGHUP && signal.Ignored(s) {
			continue // the tests run under nohup
		}
		bo := launch(t, "join", ana.ready.Ticket)
		ana.wantOnline(2)
		bo.stop(s)
		ana.wantGone(bo, presence.ReasonLeft)
	}

	// As in "join | head", the reader goes away; the next change finds that out.
	bo := command(t, "join", ana.ready.Ticket)
	bo.cmd.Stdout = nil
	stdout := must(bo.cmd.StdoutPipe())
	bo.start()
	_, _ = bo.stdout.Write(must(bufio.NewReader(stdout).ReadBytes('\n')))
	bo.awaitReady()
	ana.wantOnline(2)
	stdout.Close()
	launch(t, "join", ana.ready.Ticket)
	bo.wantExit(0)
	ana.wantGone(bo, presence.ReasonLeft)
}

func TestPeersLooksWithoutBeingSeen(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby, "--as", "Ana", "--path", "/board")
	var told []localapi.PresenceChanged
	eventually(t, "Ana's first roster to be complete", func() bool {
		told = notifications[localapi.PresenceChanged](ana, "presence.changed")
		return len(told) > 0 && told[len(told)-1].Synced
	})
	roster := decoded[presence.Roster]([]byte(run(t, 0, "", "peers", ana.ready.Ticket, "--json", "--timeout=20s")))
	if roster.Online != 1 || roster.Agents[0].Agent != ana.ready.Agent {
		t.Errorf("the roster is %+v, want Ana alone", roster)
	}
	got := run(t, 0, "", "peers", ana.ready.Ticket, "--timeout=20s")
	if want := "1 online now\n● online  Ana  " + string(ana.ready.Agent) + "  available  /board\n"; got != want {
		t.Errorf("peers printed %q, want %q", got, want)
	}
	if changes := notifications[presence.Change](ana, "presence.changed"); len(changes) != len(told) {
		t.Errorf("Ana saw %+v, want only herself", changes)
	}

	run(t, 2, "", "join", ana.ready.Ticket, "--private") // her room is public
	ana.stop(os.Interrupt)
	run(t, 1, "", "peers", ana.ready.Ticket, "--timeout=500ms")
}

func TestInvisibleChoiceSurvivesARestart(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	asBo := []string{"join", ana.ready.Ticket, "--as", "bo", "--home", t.TempDir()}
	launch(t, append(asBo, "--availability", "invisible", "--focus-depth", "off")...).kill()

	bo := launch(t, asBo...)
	eventually(t, "Bo to see Ana", func() bool { return bo.view(ana).Liveness == presence.Online })
	bo.stop(os.Interrupt)
	if s := bo.ready.Settings; s.Availability != presence.Invisible || s.FocusDepth != presence.DepthOff {
		t.Errorf("Bo started with %+v", s)
	}

	bo = launch(t, append(asBo, "--availability", "busy")...)
	ana.wantOnline(2)
	if first := ana.history(bo.ready.Client)[0]; first.Availability != presence.Busy || first.Focus != (presence.Focus{}) {
		t.Errorf("Ana first saw Bo as %+v, want busy and with no focus", first)
	}
}

func TestTwoProcessesMakeOneProfileAtOnce(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	asBo := []string{"join", ana.ready.Ticket, "--as", "bo", "--home", t.TempDir()}
	first, second := command(t, asBo...).start(), command(t, asBo...).start()
	if a, b := first.awaitReady().ready, second.awaitReady().ready; a.Agent != b.Agent || a.Client == b.Client {
		t.Fatalf("they are %v and %v, want one agent on two clients", a.Sender, b.Sender)
	}
	eventually(t, "both clients", func() bool { return ana.view(first).Agent != "" && ana.view(second).Agent != "" })
	ana.wantOnline(2)
}

func TestPortInUseIsAnError(t *testing.T) {
	t.Parallel()
	ana := launch(t, "serve", "--http", "127.0.0.1:0")
	page, _, _ := strings.Cut(ana.ready.URL, "/?")
	taken := [][]string{{"--http", page}}
	for _, addr := range ana.ready.Addrs {
		taken = append(taken, []string{"--listen", withoutID(addr)})
	}
	for _, flag := range taken {
		p := command(t, "serve", "--stdio", flag[0], flag[1]).start()
		p.wantExit(1)
		if !strings.Contains(p.stderr.String(), "address already in use") {
			t.Errorf("%s: the error is %q", flag, p.stderr.String())
		}
	}
}

func withoutID(addr string) string {
	addr, _, _ = strings.Cut(addr, "/p2p/")
	return addr
}

func TestMeshIsLivelyAndLeavesTogether(t *testing.T) {
	t.Parallel()
	mesh := launch(t, "mesh", lobby, "-n", "5", "--web", "--json")
	page, err := http.Get(mesh.ready.URL)
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	if page.StatusCode != http.StatusOK {
		t.Errorf("the page is %s", page.Status)
	}
	ana := launch(t, "join", mesh.ready.Ticket)
	ana.wantOnline(6)
	eventually(t, "somebody to do something", func() bool {
		return slices.ContainsFunc(notifications[presence.Change](ana, "presence.changed"), func(c presence.Change) bool { return len(c.Updated) > 0 })
	})
	mesh.stop(os.Interrupt)
	ana.wantOnline(1)
}

func TestARefusedURIIsCalledARoom(t *testing.T) {
	t.Parallel()
	p := command(t, "join", "lobby").start()
	if p.wantExit(exitUsage); !strings.Contains(p.stderr.String(), `invalid room "lobby": that is a local id`) {
		t.Error("stderr does not name the room")
	}
}
