//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/internal/app/localapi"
)

// wantName checks the name that p started with, which is nil for none.
func (p *process) wantName(want any) *process {
	p.Helper()
	if got := p.ready.Settings.Custom["name"]; got != want {
		p.Errorf("%q starts with the name %v, want %v", p.cmd.Args[1:], got, want)
	}
	return p
}

// setName returns once the name is saved.
func (p *process) setName(name string) {
	p.Helper()
	changes := func() int { return len(notifications[localapi.SettingsChanged](p, "settings.changed")) }
	before := changes()
	p.request("node.setName", params{"name": name})
	eventually(p.T, "the new name", func() bool { return changes() > before })
}

func TestAProfileKeepsItsNameAcrossRestarts(t *testing.T) {
	t.Parallel()
	asPia := []string{"--as", " Pia ", "--home", t.TempDir()}
	serve := slices.Concat([]string{"serve", "--stdio"}, asPia)
	join := slices.Concat([]string{"join", lobby}, asPia)

	launch(t, join...).wantName("Pia").kill()
	first := launch(t, serve...).wantName(nil)
	if first.ready.Profile != "Pia" {
		t.Errorf("the profile is %q", first.ready.Profile)
	}
	first.setName("Pia Typed")
	first.kill()
	launch(t, join...).wantName("Pia Typed").kill()
	launch(t, slices.Concat(join, []string{"--name", " Pia Flag "})...).wantName("Pia Flag").kill()

	bo := launch(t, "join", lobby, "--name", "Bo").wantName("Bo")
	again := launch(t, slices.Concat(serve, []string{"--peer", bo.ready.Addrs[0]})...).wantName("Pia Flag").attend("/")
	eventually(t, "the kept name", func() bool { return bo.view(again).Name() == "Pia Flag" })
	again.request("presence.update", params{"dataset": lobby, "custom": params{"name": "Bot"}, "availability": "busy"})
	eventually(t, "a program's name", func() bool { return bo.view(again).Name() == "Bot" })
	again.kill()

	launch(t, serve...).wantName("Pia Flag").setName("")
	launch(t, serve...).wantName(nil)
}

func TestTwoProcessesOnAProfileKeepEachOthersChoices(t *testing.T) {
	t.Parallel()
	serve := []string{"serve", "--stdio", "--as", "pia", "--home", t.TempDir()}
	first := launch(t, slices.Concat(serve, []string{"--name", "Old"})...)
	second := launch(t, serve...).wantName("Old")
	second.setName("New")
	first.attend("/").request("presence.update", params{"dataset": lobby, "focusDepth": "off"})
	first.stdin.Close()
	first.wantExit(0)
	launch(t, serve...).wantName("New").kill()

	second.setName("Newer")
	if depth := launch(t, serve...).wantName("Newer").ready.Settings.FocusDepth; depth != "off" {
		t.Errorf("the focus depth is %s", depth)
	}
}

func TestTheNameInTheEnvironmentIsNoSeatsName(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	start := func(args ...string) *process {
		p := command(t, append(args, "--as", "ana", "--home", home)...)
		p.cmd.Env = append(p.cmd.Env, "PRESENCE_NODE_NAME=Shown")
		return p.start()
	}
	start("room", "create", "team://design").wantExit(0)
	start("room", "invite", "team://design").wantExit(exitUsage)
	if seat := start("join", "team://design").awaitReady().wantName("Shown").ready.Member; seat.Name != "ana" {
		t.Errorf("the owner's seat is named %q", seat.Name)
	}
	start("mesh", lobby, "-n", "1", "--json", "--name", "Given").awaitReady().wantName("Given")
}

func TestAnUnusableNameIsExplained(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 65)
	for name, cause := range map[string]string{" ": "it is blank", long: "it is 65 characters, limit 64", "\xff": "it is not UTF-8"} {
		p := command(t, "serve", "--stdio", "--name", name).start()
		if p.wantExit(exitUsage); !strings.Contains(p.stderr.String(), `"--name" flag: `+cause) {
			t.Errorf("stderr does not say that %s", cause)
		}
	}

	home := t.TempDir()
	run(t, 0, "", "id", "--as", "pia", "--home", home)
	if err := os.WriteFile(filepath.Join(home, "pia", "preferences.json"), []byte(`{"version":1,"name":"`+long+`"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	p := launch(t, "serve", "--stdio", "--as", "pia", "--home", home).wantName(nil)
	eventually(t, "a warning", func() bool { return strings.Contains(p.stderr.String(), "replace it with --name") })
}
