//go:build linux

package network

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// releases are the commits that the current binary must work with.
var releases = []string{
	"8eca8c5",
}

const (
	repository = "../.."
	// clockEnv is how far the wall clock of skewedBinary is off, as in "-70m".
	clockEnv = "NETWORK_TEST_CLOCK"
)

// The builds of presence-node. All are made before the first test, since a
// compiler would take the cores from the tests that run against the clock.
var (
	currentBinary, skewedBinary string
	releaseBinaries             = map[string]string{}
)

func buildBinaries(dir string) error {
	currentBinary, skewedBinary = filepath.Join(dir, "presence-node"), filepath.Join(dir, "presence-node-skewed")
	if err := build(repository, currentBinary); err != nil {
		return err
	}
	overlay, err := writeClockOverlay(dir)
	if err != nil {
		return err
	}
	if err := build(repository, skewedBinary, "-overlay", overlay); err != nil {
		return err
	}
	for _, commit := range releases {
		source := filepath.Join(dir, commit)
		if err := extract(commit, source); err != nil {
			return err
		}
		releaseBinaries[commit] = filepath.Join(dir, "presence-node-"+commit)
		if err := build(source, releaseBinaries[commit]); err != nil {
			return err
		}
	}
	return nil
}

func build(source, binary string, flags ...string) error {
	args := append([]string{"build", "-C", source, "-buildvcs=false", "-o", binary}, flags...)
	return execute(exec.Command("go", append(args, "./cmd/presence-node")...))
}

// extract writes the files of a commit into a new folder.
func extract(commit, dir string) error {
	archive := dir + ".tar"
	if err := execute(exec.Command("git", "-C", repository, "archive", "-o", archive, commit)); err != nil {
		return fmt.Errorf("release %s is built from the git history, so a shallow clone needs `git fetch --unshallow`: %w", commit, err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return execute(exec.Command("tar", "-xf", archive, "-C", dir))
}

// The edits that make package time read a clock that is off.
const (
	timeImports = "\nimport (\n"
	timeNow     = "\nfunc Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	timeOffset  = `
var offsetSeconds = func() int64 {
	text, _ := syscall.Getenv("` + clockEnv + `")
	offset, err := ParseDuration(text)
	if err != nil {
		panic(err)
	}
	return int64(offset / Second)
}()
`
)

// writeClockOverlay returns a file for `go build -overlay`, under which time.Now
// is off by clockEnv. Nothing else moves the wall clock of one Go process: time
// namespaces leave it alone, and Go does not ask libc for it. The build cache
// goes by content, so only the first build compiles everything again.
func writeClockOverlay(dir string) (string, error) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOROOT: %w", err)
	}
	original := filepath.Join(strings.TrimSpace(string(goroot)), "src", "time", "time.go")
	raw, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	source := string(raw)
	for _, anchor := range []string{timeImports, timeNow} {
		if strings.Count(source, anchor) != 1 {
			return "", fmt.Errorf("%s no longer has %q exactly once: adapt writeClockOverlay to this version of Go", original, anchor)
		}
	}
	source = strings.Replace(source, timeImports, timeImports+"\t\"syscall\"\n", 1)
	source = strings.Replace(source, timeNow, timeNow+"\tsec += offsetSeconds\n", 1)

	edited, overlay := filepath.Join(dir, "time.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: edited}})
	if err != nil {
		return "", err
	}
	return overlay, errors.Join(os.WriteFile(edited, []byte(source+timeOffset), 0o600), os.WriteFile(overlay, replacements, 0o600))
}
