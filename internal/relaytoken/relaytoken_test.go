package relaytoken

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
)

const first, second = "q3Jx/0aZ+hidden#9w==", "a hidden phrase with spaces"

func numbered(count int) (tokens []string) {
	for i := range count {
		tokens = append(tokens, fmt.Sprint(first, i))
	}
	return tokens
}

func write(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "relay.token")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"no last newline": first + "\n" + second,
		"Windows":         "\ufeff" + first + "\r\n" + second + "\r\n",
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(first+"\r\n"+second, ""), "\x00") + "\x00",
		"notes":           "# the team\n" + first + " # from May\n\n  #retired-token-of-april\n\t" + second + "\t# Bo's\n",
		"one twice":       first + "\n" + second + "\n" + first + " \n",
	} {
		if got, err := ReadFile(write(t, text)); err != nil || !slices.Equal(got, []string{first, second}) {
			t.Errorf("%s gives %q and %v", name, got, err)
		}
	}
}

func TestBadFilesAreRefusedWithoutQuotingThem(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no token",
		"# " + first:                           "no token",
		first + "\nhidden\n":                   "line 2 is 6 bytes",
		strings.Repeat("hidden", 30):           "line 1 is 180 bytes",
		first + "\x1b[2J":                      "not plain text",
		"-----BEGIN hidden KEY-----\n" + first: "key or a certificate",
		`{"version": 1, "seed": "hidden"}`:     "key or a certificate",
		strings.Join(numbered(257), "\n"):      "over 256",
	} {
		name := write(t, text)
		_, err := ReadFile(name)
		if !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "relay.token") || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
	if _, err := ReadFile(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestCheckRefusesWhatNoFileCouldHold(t *testing.T) {
	if err := Check(numbered(MaxHeld)); err != nil {
		t.Error(err)
	}
	for _, tokens := range [][]string{{""}, {first + "\n"}, {" " + first}, {first, "\xff" + second}, {first + " #note"}, {"#" + first}, numbered(MaxHeld + 1)} {
		if err := Check(tokens); !errors.Is(err, ephemeral.ErrInvalid) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q gives %v", tokens, err)
		}
	}
}

func TestMergeKeepsTheLatestThatFit(t *testing.T) {
	old := numbered(MaxHeld)
	want := slices.Concat([]string{second, old[3]}, old[:3], old[4:MaxHeld-1])
	if got := Merge([]string{second, old[3]}, nil, old); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMakeFileMakesAPrivateOneAndReplacesNone(t *testing.T) {
	name := filepath.Join(t.TempDir(), "relay.token")
	var tokens [2][]string
	for i := range tokens {
		made, err := MakeFile(name)
		if err == nil {
			tokens[i], err = ReadFile(name)
		}
		if err != nil || made != (i == 0) || !slices.Equal(tokens[i], tokens[0]) {
			t.Fatalf("call %d gives %t and %v, and the tokens %q", i, made, err, tokens)
		}
	}
	if info, err := os.Stat(name); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
}

func TestThoseWhoMakeAFileAtOnceAgreeOnItsToken(t *testing.T) {
	for range 50 {
		dir := t.TempDir()
		name := filepath.Join(dir, "api.token")
		var (
			tokens [8]string
			makers atomic.Int32
			all    sync.WaitGroup
		)
		for i := range tokens {
			all.Go(func() {
				made, err := MakeFile(name)
				if made {
					makers.Add(1)
				}
				if err == nil {
					tokens[i], err = ReadAccessToken(name)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		files, err := os.ReadDir(dir)
		if different := slices.Compact(tokens[:]); err != nil || len(files) != 1 || makers.Load() != 1 || len(different) != 1 {
			t.Fatalf("%d made the files %v, with the tokens %q: %v", makers.Load(), files, different, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("# note\n" + first + " # another\r\n" + second)
	f.Add("\u00a0#" + first)
	f.Fuzz(func(t *testing.T, text string) {
		tokens, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(strings.Join(tokens, "\n"))
		if err := errors.Join(err, Check(Merge(tokens))); err != nil || len(tokens) == 0 || !slices.Equal(again, tokens) {
			t.Errorf("%q are read again as %q: %v", tokens, again, err)
		}
	})
}
