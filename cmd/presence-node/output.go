package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/app/terminal"
)

// errReaderGone ends a command whose output is no longer read, as after "| head".
var errReaderGone = errors.New("stdout is closed")

var errInterrupted = errors.New("interrupted before it was done")

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// warn tells the user of a likely mistake in the command, at any log level.
func warn(message string) { fmt.Fprintln(os.Stderr, "presence-node:", terminal.Plain(message)) }

func printLine(line string) error {
	_, err := fmt.Println(line)
	return stdoutError(err)
}

// stdoutError tells a reader that has gone from a write that has failed.
func stdoutError(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return errReaderGone
	}
	return err
}

// printJSON prints v on one line that is safe to show in a terminal.
func printJSON(v any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	return printLine(plainJSON(strings.TrimSpace(line.String())))
}

// plainJSON makes a line of JSON safe to show in a terminal.
func plainJSON(line string) string { return terminal.Plain(strings.ToValidUTF8(line, "\ufffd")) }

// untilSignal runs f, which may be stuck on stdin or stdout, and abandons it
// when ctx ends so that the node can still say bye.
func untilSignal(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return nil
	}
}

// interruptible is untilSignal for work that has failed unless it finishes.
func interruptible(ctx context.Context, f func() error) error {
	err := untilSignal(ctx, f)
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

func printReady(ready any) error {
	return printJSON(localapi.Notification{Method: "ready", Params: ready})
}
