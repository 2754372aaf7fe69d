package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/localapi"
	"github.com/presencenode/presence-node/internal/app/terminal"
)

const (
	// subQueueBytes holds over a million short lines, for when the network outruns stdout.
	subQueueBytes = 256 << 20
	// readAhead is how many messages are taken from that queue ahead of printing.
	readAhead = 256
	// lastLines is how long a signal leaves a pipe or terminal to take what has arrived.
	lastLines = time.Second
)

func subCommand() *cobra.Command {
	var (
		flags  nodeFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "sub ROOM TAG",
		Short:   "Print each payload of a channel on a line",
		Long:    "Print each payload of a channel on a line: as it is into a pipe or file, and with\ncontrol characters spelled out on a terminal.",
		Example: "  presence-node sub demo://lobby chat",
		Args:    arguments,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print ready, then channel.message notifications")
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		room, err := flags.readRoom(args[0])
		if err := cmp.Or(err, checkTag(args[1])); err != nil {
			return err
		}
		flags.limits.QueueBytes = subQueueBytes
		return flags.run(cmd.Context(), func(ctx context.Context, n *node) error {
			scope, err := n.open(ctx, room)
			if err != nil {
				return err
			}
			channel, err := scope.Channel(args[1], ephemeral.ChannelOptions{})
			if err != nil {
				return err
			}
			// A window's notifications come one at a time, and slower than the network.
			messages := channel.Subscribe()
			messages.Recall()
			_, ready, err := n.enter(ctx, room, nil)
			if err != nil {
				return err
			}
			ctx, cancel := whileSeated(ctx, scope)
			defer cancel()
			go warnWhenDisconnected(ctx, scope)
			p := newMessagePrinter(ready.Dataset, args[1], asJSON)
			err = untilPrinted(ctx, messages, func() error {
				if err := announce(ready, asJSON); err != nil {
					return err
				}
				return p.printAll(messages)
			})
			return cmp.Or(err, unseated(ready.Dataset, scope.Status()))
		})
	}
	return cmd
}

func announce(ready localapi.Ready, asJSON bool) error {
	if asJSON {
		return printReady(ready)
	}
	if isTerminal(os.Stderr) && ready.Owner == "" {
		fmt.Fprintln(os.Stderr, "Ticket:", ready.Ticket)
	}
	return nil
}

func warnWhenDisconnected(ctx context.Context, scope *ephemeral.Scope) {
	for status := range scope.WatchStatus(ctx) {
		if status.State == ephemeral.Disconnected && !status.Removed {
			log.Warn("nobody can be reached; still trying", "reason", status.Reason)
		}
	}
}

// untilPrinted runs printAll until a signal, and then lets it finish with what has
// arrived: all of that into a file, and briefly for a reader, who may be stuck.
func untilPrinted(ctx context.Context, messages *ephemeral.Subscription, printAll func() error) error {
	finishing, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		messages.Close()
		if info, err := os.Stdout.Stat(); err != nil || !info.Mode().IsRegular() {
			time.AfterFunc(lastLines, giveUp)
		}
	})()
	return untilSignal(finishing, printAll)
}

// A messagePrinter writes a channel's messages to stdout.
type messagePrinter struct {
	dataset, tag       string
	asJSON, onTerminal bool
	// out keeps its first error, and returns it from every later call.
	out *bufio.Writer
}

func newMessagePrinter(dataset, tag string, asJSON bool) *messagePrinter {
	return &messagePrinter{dataset, tag, asJSON, isTerminal(os.Stdout), bufio.NewWriterSize(os.Stdout, 64<<10)}
}

// printAll prints until the subscription is closed and empty. A message is written
// at once unless another is waiting, so a burst takes few writes.
func (p *messagePrinter) printAll(messages *ephemeral.Subscription) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	waiting := make(chan ephemeral.Message, readAhead)
	go func() {
		defer close(waiting)
		for m := range messages.Messages(ctx) {
			select {
			case waiting <- m:
			case <-ctx.Done():
			}
		}
	}()
	for m := range waiting {
		err := p.print(m)
		if err == nil && len(waiting) == 0 {
			err = p.out.Flush()
		}
		if err != nil {
			return stdoutError(err)
		}
	}
	return nil
}

func (p *messagePrinter) print(m ephemeral.Message) error {
	if m.Missed > 0 {
		log.Warn("messages were lost, on a slow link or because stdout is read too slowly", "missed", m.Missed)
	}
	switch {
	case p.asJSON:
		if m.Missed > 0 {
			if err := p.notify("channel.lagged", localapi.ChannelLagged{Dataset: p.dataset, Tag: p.tag, Missed: m.Missed}); err != nil {
				return err
			}
		}
		n := localapi.NotificationOf(p.dataset, p.tag, m, false)
		return p.notify(n.Method, n.Params)
	case m.Cleared:
		return nil
	case p.onTerminal:
		return p.line(terminal.Plain(string(m.Payload)))
	default:
		return p.line(string(m.Payload))
	}
}

func (p *messagePrinter) notify(method string, params any) error {
	line, err := localapi.Notification{Method: method, Params: params}.MarshalJSON()
	if err != nil {
		return err
	}
	return p.line(plainJSON(string(line)))
}

func (p *messagePrinter) line(text string) error {
	_, _ = p.out.WriteString(text)
	return p.out.WriteByte('\n')
}
