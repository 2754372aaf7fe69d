package rooms

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

const (
	loopbackPort = "/ip4/127.0.0.1/tcp/4001"
	otherPort    = "/ip4/127.0.0.1/tcp/4002"
	everywhere   = "/ip4/0.0.0.0/tcp/4003"
)

func TestPortsAreKeptWhileARoomIs(t *testing.T) {
	ana := start(t, "Ana")
	ana.listen(loopbackPort)
	wantEqual(t, must(ana.LastPorts()), nil)
	ana.remember(withSecret("ours"))

	ana = ana.restart()
	wantEqual(t, must(ana.LastPorts()), []string{loopbackPort})
	ana.listen(everywhere)
	ana.listen(otherPort) // as when the last was taken
	ana.listen()          // as when the user chose the ports
	wantEqual(t, must(ana.LastPorts()), []string{everywhere, otherPort})

	check(t, ana.Forget(design, false))
	wantEqual(t, must(ana.LastPorts()), nil)
}

func TestASecondProcessNeitherTakesNorChangesThePorts(t *testing.T) {
	ana, _ := owner(t)
	ana.listen(loopbackPort)
	second := ana.beside()
	wantEqual(t, must(second.LastPorts()), nil)
	second.listen(otherPort)
	wantEqual(t, must(ana.LastPorts()), []string{loopbackPort})
}

func TestADamagedPortsFileIsAnErrorAndIsKept(t *testing.T) {
	ana, _ := owner(t)
	for text, kind := range map[string]error{`{"version":1,"listen":["/ip4`: jsonfile.ErrDamaged, `{"version":2}`: jsonfile.ErrNewer} {
		check(t, os.WriteFile(ana.shelf.path(portsFile), []byte(text), 0o600))
		wantUnchanged := ana.unchanged()
		wantError(t, errorOf(ana.LastPorts()), kind, portsFile)
		ana.listen(loopbackPort)
		wantUnchanged()
	}
}

func FuzzPortsFile(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/v1/ana/rooms/" + portsFile)))
	f.Add([]byte(`{"version":1,"listen":null}`))
	f.Add([]byte(`{"version":1,"listen":["", "/tcp/99999"]}`))
	profile := must(fixture(f).Open("Ana"))
	defer profile.Close()
	f.Fuzz(func(t *testing.T, text []byte) {
		ana := &process{Book: OfProfile(profile), t: t, log: &strings.Builder{}}
		check(t, os.WriteFile(ana.shelf.path(portsFile), text, 0o600))
		_, err := ana.LastPorts()
		ana.listen(loopbackPort)
		if err != nil {
			wantEqual(t, ana.files()[portsFile], string(text))
		} else if last := must(ana.LastPorts()); !slices.Contains(last, loopbackPort) {
			t.Errorf("the ports are %q", last)
		}
	})
}
