// Command presence-node is a serverless peer that says who is here, where they
// look and what they do. docs/commands.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/terminal"
)

// version is set by the linker in a release build.
var version string

const (
	exitFailed = 1
	exitUsage  = 2
)

// signalEcho is how long after a signal another counts as the same.
const signalEcho = 250 * time.Millisecond

func main() {
	// A reader that goes away must fail a write, not kill the node before its bye.
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A second signal kills, but for one that comes with the first: under npx, a Ctrl-C is
	// both delivered and passed on.
	context.AfterFunc(ctx, func() { time.AfterFunc(signalEcho, stop) })
	os.Exit(execute(ctx))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "presence-node",
		Short: "Say who is here, where they look and what they do, with no server",
		Long: `A serverless peer that says who is here, where they look and what they do.

ROOM is a URI such as demo://lobby, a ticket, or @FILE holding either.
Flags that shape the node are also read from the environment: --idle-after is
PRESENCE_NODE_IDLE_AFTER. Exit status: 0 done, 1 failed, 2 wrong usage.`,
		Example: "  presence-node join demo://lobby --as Ana",
		Version: buildVersion(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(joinCommand(), peersCommand(), pubCommand(), subCommand(), roomCommand(), serveCommand(), meshCommand(), relayCommand(), idCommand())
	return root
}

// execute runs the command line and returns the exit status.
func execute(ctx context.Context) int {
	root := rootCommand()
	// Whatever fails before a command's own code has started is wrong usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(readEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || errors.Is(err, errReaderGone) {
		return 0
	}
	for line := range strings.Lines("presence-node: " + err.Error()) {
		fmt.Fprintln(os.Stderr, terminal.Plain(strings.Trim(line, "\t\n")))
	}
	if !started || isUsage(err) {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

func isUsage(err error) bool {
	return errors.Is(err, ephemeral.ErrInvalid) || errors.Is(err, identity.ErrProfileName)
}

// invalidf returns an error of wrong usage that reads "invalid " and the rest.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w %w", ephemeral.ErrInvalid, fmt.Errorf(format, args...))
}

// arguments accepts the arguments that a command's Use names, such as
// "pub ROOM TAG [PAYLOAD]", and says which is missing.
func arguments(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) > len(names):
		return fmt.Errorf("unexpected argument %.80q: the usage is %q", args[len(names)], cmd.UseLine())
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing: the usage is %q", names[len(args)], cmd.UseLine())
	}
	return nil
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}
