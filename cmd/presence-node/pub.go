package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
)

// maxUnconfirmed is how many payloads pub reads ahead of the network.
const maxUnconfirmed = 4096

func pubCommand() *cobra.Command {
	var (
		flags   nodeFlags
		to      string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "pub ROOM TAG [PAYLOAD]",
		Short: "Publish the argument, or each line of stdin",
		Long:  "Publish the argument, or each line of stdin, as it is. The exit status is 0 only\nonce everything has left this machine.",
		Example: `  presence-node pub demo://lobby chat hello
  tail -f build.log | presence-node pub @ticket.txt logs`,
		Args: arguments,
	}
	cmd.Flags().StringVar(&to, "to", "", "send directly to the agent or client with this `ID`")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to look for a first neighbor")
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		p := publisher{timeout: timeout}
		if cmd.Flags().Changed("to") {
			p.to, err = parseRecipient(to)
		}
		ticket, roomErr := flags.readRoom(args[0])
		if err := cmp.Or(roomErr, checkTag(args[1]), checkTimeout(timeout), err); err != nil {
			return err
		}
		return flags.run(cmd.Context(), func(ctx context.Context, n *node) error {
			if p.scope, err = n.open(ctx, ticket); err != nil {
				return err
			}
			if err := localapi.CheckRole(p.scope, args[1]); err != nil { // before waiting for a neighbor
				return err
			}
			if p.channel, err = p.scope.Channel(args[1], ephemeral.ChannelOptions{}); err != nil {
				return err
			}
			return interruptible(ctx, func() error { return p.publish(ctx, args[2:]) })
		})
	}
	return cmd
}

func parseRecipient(id string) (to ephemeral.Recipient, err error) {
	if strings.Contains(id, ":") {
		to.Agent, err = identity.ParseAgentID(id)
	} else {
		to.Client, err = identity.ParseClientID(id)
	}
	if err != nil {
		return to, invalidf("--to %.80q: want an agent id (did:key:z6Mk…, 56 characters) or a client id (12D3KooW…, 52)", id)
	}
	return to, nil
}

type publisher struct {
	scope   *ephemeral.Scope
	channel *ephemeral.Channel
	to      ephemeral.Recipient
	timeout time.Duration
}

// publish sends the one payload given, or else the lines of stdin.
func (p publisher) publish(ctx context.Context, given []string) error {
	receipts := make(chan *ephemeral.Receipt, maxUnconfirmed)
	sending, sendingCtx := errgroup.WithContext(ctx)
	post := func(payload []byte) error {
		if err := p.awaitNeighbor(sendingCtx); err != nil {
			return err
		}
		receipt, err := p.channel.Post(sendingCtx, ephemeral.Outgoing{Payload: payload, To: p.to})
		if err == nil {
			select {
			case receipts <- receipt:
			case <-sendingCtx.Done():
			}
		}
		return err
	}

	var skipped error
	limit := p.scope.Limits().PayloadBytes
	sending.Go(func() error {
		// A failure to send is reported at once, though stdin may have gone quiet.
		return untilSignal(sendingCtx, func() (err error) {
			defer close(receipts)
			if len(given) == 0 {
				skipped, err = eachLine(os.Stdin, limit, post)
				return err
			}
			if len(given[0]) > limit {
				return tooLarge(len(given[0]), limit)
			}
			return post([]byte(given[0]))
		})
	})
	sending.Go(func() error {
		for receipt := range receipts {
			if _, err := receipt.Wait(sendingCtx); err != nil {
				return err
			}
		}
		return nil
	})
	if err := sending.Wait(); err != nil {
		return err
	}
	return errors.Join(p.channel.Flush(ctx), skipped)
}

func (p publisher) awaitNeighbor(ctx context.Context) error {
	if p.scope.Status().State == ephemeral.Connected {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	for status := range p.scope.WatchStatus(ctx) {
		if status.State == ephemeral.Connected {
			return nil
		}
		if status.Removed {
			break
		}
	}
	return unreachable(p.scope.URI(), p.scope.Status(), p.timeout)
}

// eachLine hands the lines of r to f, without their ends. Those over the limit
// do not stop the rest, and are reported in skipped.
func eachLine(r io.Reader, limit int, f func([]byte) error) (skipped, err error) {
	lines := bufio.NewReaderSize(r, limit+len("\r\n"))
	for number, count := 1, 0; ; number++ {
		line, more, err := lines.ReadLine()
		size := len(line)
		for more {
			line, more, _ = lines.ReadLine() // an error comes again on the next line
			size += len(line)
		}
		switch {
		case errors.Is(err, io.EOF):
			return skipped, nil
		case err != nil:
			return skipped, fmt.Errorf("reading stdin: %w", err)
		case size > limit:
			count++
			log.Warn("skipping a line", "line", number, "err", tooLarge(size, limit))
			skipped = fmt.Errorf("skipped %d of the lines and sent the rest; line %d is %w", count, number, tooLarge(size, limit))
		default:
			if err := f(line); err != nil {
				return skipped, err
			}
		}
	}
}

func tooLarge(size, limit int) error {
	return fmt.Errorf("%w: payload is %d bytes, limit %d", ephemeral.ErrTooLarge, size, limit)
}
