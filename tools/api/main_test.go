package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const released = `package room

import "time"

const Default, Name = 5 * time.Second, "room"

var ErrFull error

type Port interface{ Open(uri string) error }

type Config struct {
	Heartbeat time.Duration
	private   int
}

type closer struct{}

func (closer) Close() {}

type Room struct{ closer }

func (*Room) Leave() {}

type List[T any] struct{ Items []T }

func (List[T]) First() (first T) { return }

func Join(Config) *Room { return nil }
`

func TestChangesAreJudged(t *testing.T) {
	for _, c := range []struct {
		name, from, to string
		incompatible   bool
		report         string
	}{
		{"an unexported field is renamed", "private ", "hidden ", false, "matches the snapshot"},
		{"a field is added", "private ", "Via string; private ", false, "Config.Via: added"},
		{"a function is renamed", "func Join", "func Enter", true, "Join: removed"},
		{"a parameter is added", "Join(Config)", "Join(Config, int)", true, "Join: changed"},
		{"a field changes type", "Heartbeat time.Duration", "Heartbeat int64", true, "Config.Heartbeat: changed"},
		{"a constant changes value", "5 *", "6 *", true, "Default: value changed"},
		{"an interface grows", "error }", "error; Close() }", true, "Port.Close: added"},
		{"a promoted method goes", "struct{ closer }", "struct{}", true, "Close"},
		{"a struct stops being comparable", "private   int", "private []int", true, "old is comparable"},
		{"the package is no longer importable", "package room", "package main", true, "room: removed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			module, snapshot := t.TempDir(), t.TempDir()
			save(t, module, "go.mod", "module example.com/m\n\ngo 1.26\n")
			save(t, module, "room/room.go", released)
			if err := run(t.Output(), module, snapshot, true); err != nil {
				t.Fatal(err)
			}

			save(t, module, "room/room.go", strings.Replace(released, c.from, c.to, 1))
			var report strings.Builder
			err := run(&report, module, snapshot, false)
			if failed := errors.Is(err, errIncompatible); failed != c.incompatible || !failed && err != nil {
				t.Errorf("the error is %v, want incompatible to be %t", err, c.incompatible)
			}
			if !strings.Contains(report.String(), c.report) {
				t.Errorf("the report is %q, want it to have %q", &report, c.report)
			}
		})
	}
}

func save(t *testing.T, dir, name, text string) {
	t.Helper()
	name = filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}
