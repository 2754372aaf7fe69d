package rooms

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/presencenode/presence-node/internal/jsonfile"
	"github.com/presencenode/presence-node/internal/net/ticket"
)

func TestADamagedRoomFileIsAnErrorAndIsKept(t *testing.T) {
	ana, seatless := owner(t)
	must(ana.Create(NewRoom{URI: "team://acme/sales"}))
	invitation, bo := ana.invite(Invitation{Name: "Bo", ExpiresIn: day})
	ana.remove("Bo")
	whole := ana.files()[nameOf(design)]
	replace := func(old, with string) string { return strings.Replace(whole, old, with, 1) }
	edit := func(change func(*record)) string {
		r := must(decodeRecord([]byte(whole)))
		change(r)
		return string(r.encode())
	}
	for _, c := range []struct{ text, words string }{
		{"", "it is empty"},
		{whole[:len(whole)/2], "cut short"},
		{"{}", "no format version"},
		{`{"version":1}`, "do not give its topic"},
		{replace(`"version":1`, `"version":2`), "upgrade this program"},
		{replace(`"secret"`, `"secre"`), "do not give its topic"},
		{replace(`"owner"`, `"owne"`), "do not give its topic"},
		{replace(`"secret":"`, `"secret":"AAAA`), "do not give its topic"},
		{replace(`"seat":"`, `"seat":"AAAA`), "its seat"},
		{replace(`"removals":["`, `"removals":["AAAA`), "a removal is not the owner's"},
		{replace(bo.Seat, "Bo"), "that is no id"},
		{replace(`"name":"Bo"`, `"name":null`), "it has no name"},
		{replace(`"role":"member"`, `"role":"Member"`), `"Member" is no role`},
		{replace(`Z"}`, `+24:00"}`), "timezone"},
		{edit(func(r *record) { r.members = []Contact{{}} }), "a member has no address"},
		{edit(func(r *record) { r.relays = []string{"relay"} }), `address "relay"`},
		{ana.files()[nameOf("team://acme/sales")], `it holds the room "team://acme/sales"`},
	} {
		check(t, os.WriteFile(ana.file(), []byte(c.text), 0o600))
		wantUnchanged := ana.unchanged()
		list, listErr := ana.List()
		wantEqual(t, len(list), 1)
		problems := []error{
			listErr, errorOf(ana.Create(NewRoom{URI: design})), errorOf(ana.Invite(design, Invitation{Name: "Cy"})),
			errorOf(ana.Members(design)), errorOf(ana.Remove(design, "Bo")), ana.Forget(design, false),
		}
		for _, way := range []ticket.Ticket{byURI(design), seatless, invitation} {
			problems = append(problems, errorOf(ana.tryToEnter(way)))
		}
		room := ana.enter(withSecret("needs no file"))
		problems = append(problems, ana.Remember(design))
		room.close()
		for i, err := range problems {
			if text := fmt.Sprint(err); !strings.Contains(text, ana.file()) || !strings.Contains(text, c.words) {
				t.Errorf("call %d gives the error %q, want the file's name and %q", i, text, c.words)
			}
		}
		wantUnchanged()
	}
	check(t, ana.Forget(design, true))
	wantEqual(t, len(must(ana.List())), 1)
}

func TestAFileOutOfReachDoesNotMakeItsRoomPublic(t *testing.T) {
	ana, _ := owner(t)
	check(t, os.Remove(ana.file()))
	if err := os.Symlink("unplugged", ana.file()); err != nil {
		t.Skip("no symbolic links:", err)
	}
	wantError(t, errorOf(ana.tryToEnter(byURI(design))), fs.ErrNotExist, ana.file())
}

func TestADraftOfAKilledProcessIsNoObstacle(t *testing.T) {
	ana, _ := owner(t)
	draft := ana.file() + jsonfile.DraftSuffix
	check(t, os.WriteFile(draft, []byte(`{"vers`), 0o600))
	wantEqual(t, len(must(ana.List())), 1)
	ana.ticketFor("Bo")
	wantEqual(t, len(ana.files()), 1)

	check(t, os.WriteFile(draft, ana.record().encode(), 0o600))
	check(t, ana.Forget(design, true))
	wantEqual(t, ana.files(), nil)
}

func TestFilesAreTheUsersAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	ana, _ := owner(t)
	ana.listen(loopbackPort)
	for path, want := range map[string]fs.FileMode{ana.shelf.folder: 0o700, ana.file(): 0o600, ana.shelf.path(portsFile): 0o600} {
		wantEqual(t, must(os.Stat(path)).Mode().Perm(), want)
	}
}

// Each book takes the folder's lock by a descriptor of its own, as a process does.
func TestProcessesThatEditAtOnceLoseNothing(t *testing.T) {
	const processes, seatsEach = 4, 6
	ana, _ := owner(t)
	var editing sync.WaitGroup
	for i := range processes {
		p := ana.beside()
		editing.Go(func() {
			for n := range seatsEach {
				name := fmt.Sprint(i, "-", n)
				err := errorOf(p.Invite(design, Invitation{Name: name}))
				if err == nil && n%2 == 0 {
					err = errorOf(p.Remove(design, name))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	editing.Wait()
	r := ana.record()
	wantEqual(t, []int{len(r.issued), len(r.removals)}, []int{processes * seatsEach, processes * seatsEach / 2})
}

func TestOfProcessesThatCreateAtOnceOneSucceeds(t *testing.T) {
	ana := start(t, "Ana")
	var creating sync.WaitGroup
	secrets := make(chan []byte, 4)
	for range cap(secrets) {
		p := ana.beside()
		creating.Go(func() {
			if made, err := p.Create(NewRoom{URI: design}); err == nil {
				secrets <- made.Dataset.Secret
			}
		})
	}
	creating.Wait()
	wantEqual(t, len(secrets), 1)
	wantEqual(t, <-secrets, ana.record().dataset.Secret)
}
