package identity

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

func newHome(t *testing.T) Home { return Home(filepath.Join(t.TempDir(), "home")) }

func open(t *testing.T, home Home, name string) *Profile {
	t.Helper()
	p, err := home.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

// run opens a profile and closes it again.
func run(t *testing.T, home Home, name string) *Identity {
	t.Helper()
	p := open(t, home, name)
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	return p.Identity()
}

func put(t *testing.T, path string, text []byte) {
	t.Helper()
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestProfileIsTheSameClientInALaterEpoch(t *testing.T) {
	home := newHome(t)
	first, second := run(t, home, "ana"), run(t, home, "ana")
	if second.Agent() != first.Agent() || second.Client() != first.Client() || second.Epoch() <= first.Epoch() {
		t.Errorf("the second run is %s in epoch %d, the first %s in %d", second.Client(), second.Epoch(), first.Client(), first.Epoch())
	}
	if run(t, home, "bo").Agent() == first.Agent() {
		t.Error("two profiles have one agent")
	}
}

func TestEpochRisesAfterTheClockIsSetBack(t *testing.T) {
	home := newHome(t)
	tomorrow := run(t, home, "ana").Epoch() + 24*3600*1000
	put(t, must(home.folder("ana")).path(epochFile), jsonfile.Encode(storedEpoch{jsonfile.Current, tomorrow}))
	for want := tomorrow + 1; want <= tomorrow+2; want++ {
		if got := run(t, home, "ana").Epoch(); got != want {
			t.Errorf("epoch = %d, want %d", got, want)
		}
	}
}

func TestProfileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	home := newHome(t)
	if err := open(t, home, "ana").SavePreferences(Preferences{Availability: "busy"}); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(string(home), "ana")
	for _, path := range append(must(filepath.Glob(dir+"/*")), dir, string(home)) {
		info, want := must(os.Stat(path)), fs.FileMode(0o600)
		if info.IsDir() {
			want = 0o700
		}
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
		}
	}
}

func TestProfileInUseGivesAnotherDevice(t *testing.T) {
	home := newHome(t)
	first, second := open(t, home, "ana"), open(t, home, "ana")
	if first.Secondary() || !second.Secondary() {
		t.Errorf("Secondary = %t and %t, want false and true", first.Secondary(), second.Secondary())
	}
	if second.Identity().Agent() != first.Identity().Agent() || second.Identity().Client() == first.Identity().Client() {
		t.Error("want one agent on two devices")
	}
	second.Close()
	if run(t, home, "ana").Client() == first.Identity().Client() {
		t.Error("closing the second run freed the device key of the first")
	}
	first.Close()
	if run(t, home, "ana").Client() != first.Identity().Client() {
		t.Error("the device key was not freed")
	}
}

func TestDeviceKeyStaysReservedWhileItsIdentityLives(t *testing.T) {
	home := newHome(t)
	id := must(home.Open("ana")).Identity()
	defer id.lock.Unlock() //nolint:errcheck // only so that Windows can remove the folder
	runtime.GC()
	runtime.GC()
	if run(t, home, "ana").Client() == id.Client() {
		t.Error("two live clients share a device key")
	}
}

func TestProfileMadeByManyAtOnceHasOneKey(t *testing.T) {
	home := newHome(t)
	profiles := make([]*Profile, 16)
	var wg sync.WaitGroup
	for i := range profiles {
		wg.Go(func() { profiles[i] = must(home.Open("ana")) })
	}
	wg.Wait()
	clients := map[ClientID]bool{}
	for _, p := range profiles {
		defer p.Close()
		clients[p.Identity().Client()] = true
		if got, want := p.Identity().Agent(), must(home.Agent("ana")); got != want {
			t.Errorf("agent = %s, but %s is stored", got, want)
		}
	}
	if len(clients) != len(profiles) {
		t.Errorf("%d runs have %d device keys", len(profiles), len(clients))
	}
}

func TestNamesIgnoreCaseAndStayInTheFolder(t *testing.T) {
	home := newHome(t)
	for _, same := range [][2]string{{"ana", " ANA\n"}, {"José María", "JOSE\u0301 mari\u0301a"}, {"ΟΔΥΣΣΕΥΣ", "οδυσσευς"}, {"o'neil@acme.org", "O'Neil@Acme.org"}, {"李雷", "李雷"}} {
		if must(home.Agent(same[0])) != must(home.Agent(same[1])) {
			t.Errorf("%q and %q are different profiles", same[0], same[1])
		}
	}
	home = newHome(t)
	for _, name := range []string{"", " ", ".", "..", "../ana", "a/../../b", "/ana", `..\ana`, "c:ana", ".ana", "ana.", "a\x00", "a\nb", "a\u202eb", "a\xff", strings.Repeat("a", 129)} {
		if _, err := home.Open(name); !errors.Is(err, ErrProfileName) {
			t.Errorf("Open(%q) = %v, want ErrProfileName", name, err)
		}
	}
	if made := must(os.ReadDir(filepath.Dir(string(home)))); len(made) > 0 {
		t.Errorf("refused names made %v", made)
	}
}

func TestDamagedKeysAreAnErrorAndStayUntouched(t *testing.T) {
	home := newHome(t)
	id := run(t, home, "ana")
	path := must(home.folder("ana")).path(keysFile)
	good, exported := must(os.ReadFile(path)), must(home.Export("ana"))
	for i := range len(good) - 1 {
		changed := bytes.Clone(good)
		changed[i] ^= 0x10
		for _, bad := range [][]byte{good[:i], changed} {
			put(t, path, bad)
			_, openErr := home.Open("ana")
			_, importErr := home.Import("ana", bytes.NewReader(exported))
			if openErr == nil || importErr == nil || !strings.Contains(openErr.Error(), path) {
				t.Fatalf("with %q: Open = %v and Import = %v, want errors that name the file", bad, openErr, importErr)
			}
			if !bytes.Equal(must(os.ReadFile(path)), bad) {
				t.Fatalf("%q was overwritten", bad)
			}
		}
	}
	put(t, path, good)
	if run(t, home, "ana").Client() != id.Client() {
		t.Error("the restored profile is another client")
	}
}

func TestLinkToMissingKeysIsNotReplaced(t *testing.T) {
	home := Home(t.TempDir())
	f := must(home.folder("ana"))
	if err := errors.Join(os.Mkdir(string(f), 0o700), os.Symlink(f.path("unmounted"), f.path(keysFile))); err != nil {
		t.Skip(err)
	}
	if _, err := home.Open("ana"); err == nil {
		t.Error("Open made a new agent in place of the link")
	}
}

func TestOtherDamageNamesItsRemedy(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{keysFile, `{"version":2}`, "upgrade"},
		{epochFile, `{"version":1,"epoch":18446744073709551615}`, "delete the file"},
		{epochFile, `{"version":1,"ep`, "delete the file"},
		{preferencesFile, `{"version":1,"availability":"invis`, "delete it"},
	} {
		home := newHome(t)
		run(t, home, "ana")
		path := must(home.folder("ana")).path(c.file)
		put(t, path, []byte(c.text))
		p, err := home.Open("ana")
		if err == nil {
			_, err = p.Preferences()
			p.Close()
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || string(must(os.ReadFile(path))) != c.text {
			t.Errorf("%s holding %s: got %v, want %q and the file untouched", c.file, c.text, err, c.want)
		}
	}
}

func TestPreferencesOfTwoRunsMergeAndSurvive(t *testing.T) {
	home := newHome(t)
	first, second := open(t, home, "ana"), open(t, home, "ana")
	if got := must(first.Preferences()); got != (Preferences{}) {
		t.Errorf("a new profile has %+v", got)
	}
	if err := errors.Join(
		first.SavePreferences(Preferences{Availability: "invisible", FocusDepth: "off"}),
		second.SavePreferences(Preferences{FocusDepth: "route"}), first.Close(),
	); err != nil {
		t.Fatal(err)
	}
	if got, want := must(open(t, home, "ana").Preferences()), (Preferences{Availability: "invisible", FocusDepth: "route"}); got != want {
		t.Errorf("preferences = %+v, want %+v", got, want)
	}
}

func TestANameAndTheOtherPreferencesDoNotUndoEachOther(t *testing.T) {
	home := newHome(t)
	first, second := open(t, home, "ana"), open(t, home, "ana")
	for _, step := range []struct {
		save func() error
		want Preferences
	}{
		{func() error { return first.SaveName("Ana") }, Preferences{Name: "Ana"}},
		{func() error { return second.SavePreferences(Preferences{FocusDepth: "off"}) }, Preferences{FocusDepth: "off", Name: "Ana"}},
		{func() error { return second.SavePreferences(Preferences{Name: "Añita"}) }, Preferences{FocusDepth: "off", Name: "Añita"}},
		{func() error { return first.SaveName("") }, Preferences{FocusDepth: "off"}},
	} {
		if err := step.save(); err != nil {
			t.Fatal(err)
		}
		if got := must(first.Preferences()); got != step.want {
			t.Errorf("preferences = %+v, want %+v", got, step.want)
		}
	}
}

func TestImportGivesTheAgentANewDevice(t *testing.T) {
	laptop := newHome(t)
	id, exported := run(t, laptop, "ana"), string(must(laptop.Export("ana")))
	for how, saved := range map[string]string{
		"as it is":      exported,
		"by Notepad":    "\ufeff" + strings.ReplaceAll(exported, "\n", "\r\n"),
		"by PowerShell": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(exported)),
		"from a mail":   "\n  " + exported[:60] + "\r\n  " + exported[60:],
	} {
		phone := newHome(t)
		agent, err := phone.Import("Ana", strings.NewReader(saved))
		if got := run(t, phone, "ana"); err != nil || agent != id.Agent() || got.Agent() != agent || got.Client() == id.Client() {
			t.Errorf("saved %s: imported %s on %s (%v), want %s on a new device", how, agent, got.Client(), err, id.Agent())
		}
	}
}

func TestImportNeverOverwrites(t *testing.T) {
	home := newHome(t)
	ana, bo := run(t, home, "ana"), run(t, home, "bo")
	exported := must(home.Export("ana"))
	if _, err := home.Import("BO", bytes.NewReader(exported)); !errors.Is(err, fs.ErrExist) {
		t.Errorf("importing over another agent = %v, want fs.ErrExist", err)
	}
	if _, err := home.Import("ana", bytes.NewReader(exported)); err != nil {
		t.Errorf("importing the same agent again = %v", err)
	}
	if run(t, home, "ana").Client() != ana.Client() || run(t, home, "bo").Agent() != bo.Agent() {
		t.Error("a profile changed")
	}
}

func TestBadImportOrExportMakesNoProfile(t *testing.T) {
	home := newHome(t)
	for text, want := range map[string]string{
		"": "empty", "```json\n{}\n```": "only what was exported", zeroAgent: "public id", `{"version":1,"agent":{"id":"did`: "cut short", strings.Repeat("x", 1<<20): "limit",
	} {
		if _, err := home.Import("ana", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Import(%.40q) = %v, want %q", text, err, want)
		}
	}
	if _, err := home.Export("ana"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Export = %v, want fs.ErrNotExist", err)
	}
	if _, err := os.Stat(string(home)); err == nil {
		t.Error("the home folder was made")
	}
}
