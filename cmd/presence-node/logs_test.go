package main

import (
	"errors"
	"strings"
	"testing"
)

func TestLogEntryIsOneLineOfPlainText(t *testing.T) {
	var lines []string
	divert := func(line string) { lines = append(lines, line) }
	divertLogs.Store(&divert)
	defer divertLogs.Store(nil)
	if err := startLogging("info"); err != nil {
		t.Fatal(err)
	}
	log.Debug("below the level")
	log.Info("one\n\x1b[2J", "name", "\u202eana", "err", errors.New("no route"))
	if len(lines) != 1 {
		t.Fatalf("logged %q, want one line", lines)
	}
	for _, want := range []string{`one\u000a\u001b[2J`, `\u202eana`, "no route"} {
		if !strings.Contains(lines[0], want) {
			t.Errorf("logged %q, want %q in it", lines[0], want)
		}
	}
}
