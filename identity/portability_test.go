package identity

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnWindowsNewProfilesAreLocalAndRoamingOnesAreFound(t *testing.T) {
	local := t.TempDir()
	t.Setenv("LocalAppData", local)
	for _, config := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(config, t.TempDir())
	}
	roaming, err := os.UserConfigDir()
	if err != nil {
		t.Fatal(err)
	}
	in := func(dir, name string) string { return filepath.Join(dir, "presence-node", name) }
	for _, path := range []string{in(roaming, "old"), in(roaming, "both"), in(local, "both")} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ goos, name, want string }{
		{"windows", "new", local}, {"windows", "old", roaming}, {"windows", "both", local},
		{"linux", "new", roaming}, {"linux", "both", roaming},
	} {
		homes, err := defaultHomes(c.goos)
		if got := findFolder(homes, c.name); err != nil || string(got) != in(c.want, c.name) {
			t.Errorf("on %s, %s is %s, %v", c.goos, c.name, got, err)
		}
	}
}
