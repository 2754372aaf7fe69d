//go:build unix

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailedExportDoesNotBlockTheNext(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	agent := run(t, 0, "", "id", "--as", "ana", "--home", home)
	exported := filepath.Join(t.TempDir(), "ana.key")
	export := []string{"id", "export", "--as", "ana", "--home", home, exported}

	noSpace := command(t)
	noSpace.cmd.Path = must(exec.LookPath("sh"))
	noSpace.cmd.Args = append([]string{"sh", "-c", `ulimit -f 0; exec presence-node "$@"`, "sh"}, export...)
	noSpace.start().wantExit(1)
	if got := noSpace.stderr.String(); !strings.Contains(got, "write "+exported) {
		t.Errorf("the error is %q", got)
	}

	run(t, 0, "", export...)
	if got := run(t, 0, "", "id", "import", "--as", "ana", exported); got != agent {
		t.Errorf("the export holds %s, want %s", got, agent)
	}
}
