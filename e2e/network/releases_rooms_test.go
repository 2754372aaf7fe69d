//go:build linux

package network

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	for commit, release := range releaseBinaries {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// ownRoom returns a node in a room that it has made, with a profile in home.
func (h *host) ownRoom(home string) *node {
	h.t.Helper()
	s := h.serve("--as", "ana", "--home", home)
	s.call("room.create", params{"dataset": room}, nil)
	return s.enter(params{"dataset": room})
}

func (n *node) invite(name string) string {
	n.t.Helper()
	var invited struct{ Ticket string }
	n.call("room.invite", params{"dataset": n.dataset, "name": name}, &invited)
	return invited.Ticket
}

func TestReleasesRefuseTheTicketOfAnOwnedRoom(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		lan := newSegment(t)
		ana := lan.newHost("10.1.0.2/24").ownRoom(t.TempDir())
		old := lan.newHost("10.1.0.3/24").running(release)
		invitation := ana.invite("Bo")
		mistyped := strings.Replace(invitation, "presence2x", "presence1x", 1)
		for _, ticket := range []string{invitation, ana.status().Ticket, mistyped} {
			out, err := old.presenceNode("peers", ticket).CombinedOutput()
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 {
				t.Errorf("%.12s… ended with %v, want status 2:\n%s", ticket, err, out)
			}
		}
	})
}

func TestReleasesStayOutOfAnOwnedRoomWithItsSecret(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		lan := newSegment(t)
		ana := lan.newHost("10.1.0.2/24").ownRoom(t.TempDir())
		bo := lan.newHost("10.1.0.3/24").join(ana.invite("Bo"))
		within(t, patience, "meeting by invitation", together(ana, bo))

		// This ticket has the room's URI, secret and addresses. That two nodes meet by it shows
		// that it opens, and that the release is on the LAN.
		ticket := withoutOwner(t, ana.status().Ticket)
		old := lan.newHost("10.1.0.4/24").running(release).join(ticket)
		other := lan.newHost("10.1.0.5/24").join(ticket)
		within(t, patience, "meeting in the room with no owner", together(old, other))
		throughout(t, 5*time.Second, "two rooms apart", func() bool {
			// Each requires its message to be the next that arrives.
			exchange(ana, bo, "for the team")
			exchange(old, other, "for outsiders")
			return !old.sees(ana) && !old.sees(bo) && !ana.sees(old) && !bo.sees(old) && ana.linkTo(old) == link{} && bo.linkTo(old) == link{}
		})
		for _, pair := range [][2]*node{{old, ana}, {ana, old}} {
			from, to := pair[0], pair[1]
			from.request("channel.publish", params{"dataset": room, "tag": tag, "payload": "psst", "to": params{"clientId": to.id}})
			if m := from.receive(from.answers, "the answer to a direct message"); m.Error == nil || len(to.inbox) > 0 {
				t.Errorf("a direct message from %s gave %s", from.id, m.Result)
			}
		}
	})
}

func TestReleasesOpenAProfileThatHasRooms(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		lan, home := newSegment(t), t.TempDir()
		laptop := lan.newHost("10.1.0.2/24").withoutMulticast()
		ana := laptop.ownRoom(home)
		invitation := ana.invite("Bo")
		ana.call("dataset.open", params{"dataset": "team://acme-corp/notes", "private": true, "remember": true}, nil)
		ana.quitAndWait()
		before := roomFiles(t, home)

		old := laptop.running(release).join(room, "--as", "ana", "--home", home)
		old.call("presence.update", params{"dataset": room, "availability": "busy"}, nil)
		old.quitAndWait()
		if after := roomFiles(t, home); old.id != ana.id || old.agent != ana.agent || len(before) != 3 || !maps.Equal(before, after) {
			t.Fatalf("the release ran as %s of %s, and the rooms went from\n%q\nto\n%q", old.id, old.agent, before, after)
		}

		ana = laptop.running(currentBinary).join(room, "--as", "ana", "--home", home)
		bo := lan.newHost("10.1.0.3/24").withoutMulticast().join(invitation)
		within(t, patience, "meeting by an invitation from before", together(ana, bo))
	})
}

// quitAndWait returns once the process has exited, and so let go of its profile and ports.
func (s *server) quitAndWait() {
	s.t.Helper()
	s.quit()
	select {
	case <-s.answers: // it closes with stdout
	case <-time.After(patience):
		s.t.Fatal("the node did not exit")
	}
	s.kill()
}

func roomFiles(t *testing.T, home string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	paths, _ := filepath.Glob(home + "/ana/rooms/*.json") // the pattern is well formed
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.Base(path)] = string(text)
	}
	return texts
}

func TestReleasesEnterByAnotherMemberThatATicketNames(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		lan := newSegment(t)
		ana := lan.newHost("10.1.0.2/24").withoutMulticast().serve().enter(params{"dataset": room, "private": true})
		bo := lan.newHost("10.1.0.3/24").withoutMulticast().join(ana.status().Ticket)
		within(t, patience, "meeting by ticket", together(ana, bo))
		var ticket string
		within(t, patience, "a ticket that names Bo", func() bool {
			ticket = ana.status().Ticket
			return namesAddress(t, ticket, "10.1.0.3")
		})
		ana.quitAndWait()

		cy := lan.newHost("10.1.0.4/24").withoutMulticast().running(release).join(ticket)
		within(t, patience, "meeting with the issuer gone", together(bo, cy))
		exchange(bo, cy, "hello")
	})
}

func TestReleasesEnterByATicketThatIsAlsoForBrowsers(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		lan := newSegment(t)
		ana := lan.newHost("10.1.0.2/24").withoutMulticast().serve("--browsers").enter(params{"dataset": room, "private": true})
		bo := lan.newHost("10.1.0.3/24").withoutMulticast().running(release).join(ana.status().Ticket)
		within(t, patience, "meeting by ticket", together(ana, bo))
		exchange(ana, bo, "hello")
	})
}
