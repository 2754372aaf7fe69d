//go:build linux

package network

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// This needs the cores, so it is not parallel.
func TestPipedLinesAllArriveInOrder(t *testing.T) {
	for subscribers, count := range map[int]int{1: 1_000_000, 4: 100_000} {
		t.Run(fmt.Sprint(count, " lines to ", subscribers), func(t *testing.T) {
			h := newHost(t)
			ticket := h.join(room, "--loopback").status().Ticket
			pub := func(lines string) {
				cmd := h.presenceNode("pub", ticket, "lines", "--loopback")
				cmd.Stdin = strings.NewReader(lines)
				run(t, cmd)
			}
			var files []string
			for range subscribers {
				file := filepath.Join(t.TempDir(), "out")
				start(t, h.command("sh", "-c", `exec "$0" sub "$1" lines --loopback >"$2"`, h.binary, ticket, file))
				files = append(files, file)
			}
			const greeting = "hello\n"
			for _, file := range files {
				within(t, patience, "subscribing", func() bool { pub(greeting); return bytes.HasSuffix(read(file), []byte(greeting)) })
			}

			var lines strings.Builder
			for i := range count {
				fmt.Fprintf(&lines, "line %d of a long build log\n", i)
			}
			pub(lines.String() + "end\n")
			for _, file := range files {
				within(t, patience, "the last line", func() bool { return bytes.Contains(read(file), []byte("end\n")) })
				if got := strings.ReplaceAll(string(read(file)), greeting, ""); got != lines.String()+"end\n" {
					t.Errorf("%d lines are not the %d that were sent, in order", strings.Count(got, "\n")-1, count)
				}
			}
		})
	}
}

// read returns nothing of a file that is not there yet.
func read(file string) []byte {
	text, _ := os.ReadFile(file)
	return text
}
