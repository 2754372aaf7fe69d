package identity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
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

func TestAFileInUseIsWaitedForButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errInUse := errors.New("in use")
		inUse := func(err error) bool { return errors.Is(err, errInUse) }
		for _, c := range []struct {
			held       time.Duration
			then, want error
		}{
			{time.Second, nil, nil}, {time.Second, fs.ErrNotExist, fs.ErrNotExist}, {time.Minute, nil, errInUse},
		} {
			start := time.Now()
			err := retryWhile(inUse, func() error {
				if time.Since(start) < c.held {
					return errInUse
				}
				return c.then
			})
			if !errors.Is(err, c.want) {
				t.Errorf("held for %v: got %v, want %v", c.held, err, c.want)
			}
		}
	})
}
