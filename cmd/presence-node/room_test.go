//go:build unix

package main

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

const design = "team://acme/design"

// A person runs commands on a profile in a home of their own.
type person struct {
	*testing.T
	name, home string
}

func newPerson(t *testing.T, name string) person { return person{t, name, t.TempDir()} }

func (p person) args(args ...string) []string { return append(args, "--as", p.name, "--home", p.home) }

func (p person) join(args ...string) *process {
	p.Helper()
	return launch(p.T, p.args(append([]string{"join"}, args...)...)...)
}

// room takes a room command to its end, and returns its stdout.
func (p person) room(args ...string) string {
	p.Helper()
	return strings.TrimSpace(run(p.T, 0, "", p.args(append([]string{"room"}, args...)...)...))
}

// wantFailure waits for exit status 1, with a reason on stderr.
func (p *process) wantFailure(reason string) {
	p.Helper()
	p.wantExit(1)
	p.wantSaid(reason)
}

func (p *process) wantSaid(text string) {
	p.Helper()
	eventually(p.T, "stderr to say "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// status returns the last that p has printed.
func (p *process) status() (last ephemeral.Status) {
	if all := notifications[ephemeral.Status](p, "dataset.statusChanged"); len(all) > 0 {
		last = all[len(all)-1]
	}
	return last
}

func wantTogether(all ...*process) {
	for _, p := range all {
		p.Helper()
		p.wantOnline(len(all))
	}
}

func stopAll(all ...*process) {
	for _, p := range all {
		p.Helper()
		p.stop(os.Interrupt)
	}
}

func TestATeamComesBackByTheURIAndLosesAMember(t *testing.T) {
	t.Parallel()
	owner, member, leaver := newPerson(t, "Ana"), newPerson(t, "Bo"), newPerson(t, "Cy")
	owner.room("create", design)
	ana := owner.join(design)
	cysTicket := owner.room("invite", design, "--name", "Cy Young")
	bo, cy := member.join(owner.room("invite", design, "--name", "Bo")), leaver.join(cysTicket)
	wantTogether(ana, bo, cy)
	eventually(t, "Bo to link to Cy, and so learn her address", func() bool { return bo.status().Neighbors == 2 })
	stopAll(ana, bo, cy)

	cy, bo = leaver.join(design), member.join(design)
	wantTogether(bo, cy) // with no owner online
	ana = owner.join(design)
	wantTogether(ana, bo, cy)
	bo.wantSaid("is the owned room that this profile remembers")
	if got := bo.view(cy); got.Member == nil || got.Member.Name != "Cy Young" || got.Name() != "Cy" || bo.ready.Owner != ana.ready.Agent {
		t.Errorf("Bo is in the room %+v, and sees Cy as %+v", bo.ready.Access, got)
	}

	cysLog := launch(t, leaver.args("sub", design, "chat", "--json")...)
	if got := owner.room("remove", design, "cy young"); !strings.Contains(got, "confirmed") {
		t.Errorf("remove printed %q", got)
	}
	const why = `the owner has removed the seat "Cy Young"`
	ana.wantGone(cy, presence.ReasonRemoved)
	bo.wantGone(cy, presence.ReasonRemoved)
	cy.wantFailure(why)
	cysLog.wantFailure(why)
	if status := cy.status(); !status.Removed {
		t.Errorf("Cy's last status is %+v", status)
	}
	command(t, leaver.args("join", design)...).start().wantFailure(why)

	stranger := launch(t, "join", cysTicket)
	stranger.wantFailure(why)
	for _, p := range []*process{ana, bo} {
		if seen := slices.Concat(stranger.history(p.ready.Client), p.history(stranger.ready.Client)); len(seen) > 0 {
			t.Errorf("the old ticket showed %+v", seen)
		}
	}
	for _, args := range [][]string{{"peers", cysTicket, "--timeout=20s"}, {"pub", cysTicket, "chat", "hello", "--timeout=20s"}} {
		p := command(t, args...).start()
		if p.wantFailure(why); p.stdout.String() != "" {
			t.Errorf("%s printed %q", args[0], p.stdout.String())
		}
	}
	wantTogether(ana, bo)
}

func TestARemovalThatNobodyConfirmedIsKept(t *testing.T) {
	t.Parallel()
	owner := newPerson(t, "Ana")
	owner.room("create", design)
	owner.join(design).stop(os.Interrupt)
	bo := decoded[localapi.Invited]([]byte(owner.room("invite", design, "--name", "Bo", "--json")))

	remove := command(t, owner.args("room", "remove", design, "Bo", "--json")...).start()
	// By name it would take a seat that Bo is given meanwhile.
	remove.wantFailure("presence-node room remove " + design + " " + bo.Seat.Seat + " --as Ana")
	if got := decoded[localapi.Removed]([]byte(remove.stdout.String())); got.Member != bo.Member || !got.Removed || got.Confirmed {
		t.Errorf("remove printed %+v", got)
	}
	ana := owner.join(design)
	launch(t, "join", bo.Ticket, "--peer", ana.ready.Addrs[0]).wantFailure("the owner has removed")
}

func TestAMemberConfirmsARemovalWhileTheOwnerIsOffline(t *testing.T) {
	t.Parallel()
	owner := newPerson(t, "Ana")
	owner.room("create", design)
	ana := owner.join(design)
	bo := launch(t, "join", owner.room("invite", design, "--name", "Bo"))
	wantTogether(ana, bo)
	stopAll(ana)

	cy := launch(t, "join", owner.room("invite", design, "--name", "Cy"))
	cy.wantOnline(2)
	eventually(t, "Bo to see Cy", func() bool { return bo.view(cy).Agent != "" })
	owner.room("remove", design, "Cy")
	bo.wantGone(cy, presence.ReasonRemoved)
	cy.wantFailure("the owner has removed")
}

func TestRememberKeepsAPrivateRoomAndItsPorts(t *testing.T) {
	t.Parallel()
	first, second := newPerson(t, "Ana"), newPerson(t, "Bo")
	ana := first.join(design, "--private", "--remember")
	bo := second.join(ana.ready.Ticket, "--remember")
	wantTogether(ana, bo)
	stopAll(ana, bo)
	if said := ana.stderr.String() + bo.stderr.String(); said != "" {
		t.Errorf("they were told %q", said)
	}

	before := ana.ready.Addrs
	ana, bo = first.join(design, "--private"), second.join(design)
	wantTogether(ana, bo)
	// Another test may have been given one of the ports meanwhile.
	if !slices.ContainsFunc(ana.ready.Addrs, func(addr string) bool { return slices.Contains(before, addr) }) {
		t.Errorf("Ana was at %q, and is at %q", before, ana.ready.Addrs)
	}
	if !bo.ready.Private || !bo.ready.Remembered {
		t.Errorf("Bo's room is %+v", bo.ready.Access)
	}

	stopAll(ana)
	tcp := ana.ready.Addrs[slices.IndexFunc(ana.ready.Addrs, func(addr string) bool { return strings.Contains(addr, "/tcp/") })]
	if taken, err := net.Listen("tcp", "127.0.0.1:"+filepath.Base(withoutID(tcp))); err == nil { // or it is taken already
		defer taken.Close()
	}
	ana = first.join(design)
	ana.wantOnline(2)
	if len(ana.ready.Addrs) != len(before) || slices.Contains(ana.ready.Addrs, tcp) {
		t.Errorf("with %s taken, Ana is at %q", tcp, ana.ready.Addrs)
	}
}

func TestPrivateAloneSaysThatItsRoomEnds(t *testing.T) {
	t.Parallel()
	ana := newPerson(t, "Ana")
	var secrets []string
	for range 2 {
		p := ana.join(design, "--private")
		p.wantSaid("this private room ends with this run")
		stopAll(p)
		secrets = append(secrets, string(must(p2p.ParseTicket(p.ready.Ticket)).Dataset.Secret))
	}
	if secrets[0] == secrets[1] {
		t.Error("the second run has the secret of the first")
	}
	if _, err := os.Stat(ana.home + "/ana/rooms"); err == nil {
		t.Error("the profile has rooms")
	}
}

func TestAnotherRoomThanTheRememberedOneIsPointedOut(t *testing.T) {
	t.Parallel()
	bo := newPerson(t, "Bo")
	stopAll(bo.join(design, "--private", "--remember"))
	before := filesIn(bo.home + "/bo/rooms")
	delete(before, "ports.json")

	public := launch(t, "join", design)
	p := bo.join(public.ready.Ticket)
	p.wantSaid("this public room is not the private room that is remembered as " + design)
	wantTogether(public, p)
	stopAll(p)

	owner := newPerson(t, "Ana")
	owner.room("create", design)
	p = bo.join(owner.room("invite", design, "--name", "Bo"))
	p.wantSaid("to keep this one in its place, add --remember")
	stopAll(p)
	wantFiles(t, bo.home+"/bo/rooms", before)
}

func TestAGuestInAnOwnedRoomWritesNothing(t *testing.T) {
	t.Parallel()
	owner, home := newPerson(t, "Ana"), t.TempDir()
	owner.room("create", design)
	ana := owner.join(design)
	guest := command(t, "join", owner.room("invite", design, "--name", "Bo"), "--home", home)
	guest.cmd.Dir, guest.cmd.Env = home, append(guest.cmd.Env, "HOME="+home, "TMPDIR="+home)
	wantTogether(ana, guest.start().awaitReady())
	stopAll(guest)
	if left := must(os.ReadDir(home)); len(left) > 0 || guest.ready.Remembered || guest.stderr.String() != "" {
		t.Errorf("the guest left %v, is in the room %+v, and was told %q", left, guest.ready.Access, guest.stderr.String())
	}
}

func TestAProfileOfTheFirstReleaseTakesRooms(t *testing.T) {
	t.Parallel()
	const released = "../../identity/testdata/v1"
	owner, want := newPerson(t, "Ana"), filesIn(released+"/ana")
	if err := os.CopyFS(owner.home, os.DirFS(released)); err != nil {
		t.Fatal(err)
	}
	if got := owner.room("list", "--json"); got != `{"rooms":[]}` {
		t.Errorf("its rooms are %s", got)
	}
	owner.room("create", design)
	wantFiles(t, owner.home+"/ana", want)

	ana := owner.join(design)
	stopAll(ana)
	const agent, client = "did:key:z6Mkn4P5VjQisnSBwzuJTa5TqB5zjRH1Babc4dRnteihJRYj", "12D3KooWAVhtSkzAFEJeR18BvybsA8zMiwTngystwQJWRPyyeKRX"
	if got := ana.ready; got.Agent != agent || got.Owner != agent || got.Client != client || got.Settings.Availability != presence.Invisible {
		t.Errorf("it started as %+v", got)
	}
	delete(want, "epoch.json") // which counts the runs
	wantFiles(t, owner.home+"/ana", want)
}

// filesIn returns the text of each JSON file of a folder.
func filesIn(dir string) map[string]string {
	texts := map[string]string{}
	for _, name := range must(fs.Glob(os.DirFS(dir), "*.json")) {
		texts[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
	}
	return texts
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if len(want) == 0 {
		t.Fatal("there is no file to compare")
	}
	for name, text := range want {
		if diff := cmp.Diff(text, filesIn(dir)[name]); diff != "" {
			t.Errorf("%s changed:\n%s", name, diff)
		}
	}
}
