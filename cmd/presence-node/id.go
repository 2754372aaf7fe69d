package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/identity"
)

// profileFlags name a profile.
type profileFlags struct {
	name string
	home identity.Home
}

func (p *profileFlags) add(cmd *cobra.Command, usage string) {
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&p.name, "as", p.name, usage)
		flags.StringVar((*string)(&p.home), "home", "", "the `DIR` where profiles live (default: presence-node in the user's config folder)")
	})
	cobra.CheckErr(cmd.MarkFlagDirname("home"))
}

func idCommand() *cobra.Command {
	id := profileCommand(&cobra.Command{
		Use:   "id",
		Short: "Show a profile's agent id, or copy the agent to another device",
		Long:  "Print the agent id of a profile, which is made on first use.",
		Example: `  presence-node id --as ana
  presence-node id export --as ana ana.key
  presence-node id import --as ana ana.key`,
	}, showAgent)
	id.AddCommand(profileCommand(&cobra.Command{
		Use:   "export [FILE]",
		Short: "Write a profile's agent, with its private key, to a new file or stdout",
	}, exportAgent), profileCommand(&cobra.Command{
		Use:   "import [FILE]",
		Short: "Make a new profile of an exported agent, read from a file or stdin",
	}, importAgent))
	return id
}

// profileCommand has cmd run on a profile and a file, which is empty for stdio.
func profileCommand(cmd *cobra.Command, run func(p profileFlags, file string) error) *cobra.Command {
	var p profileFlags
	p.add(cmd, "the `NAME` of the profile")
	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if p.name == "" {
			return invalidf("command: a guest has no lasting id, so name a profile with --as NAME")
		}
		file := ""
		if len(args) > 0 && args[0] != "-" {
			file = args[0]
		}
		return interruptible(cmd.Context(), func() error { return run(p, file) })
	}
	return cmd
}

func showAgent(p profileFlags, _ string) error {
	agent, err := p.home.Agent(p.name)
	if err != nil {
		return err
	}
	return printLine(string(agent))
}

func exportAgent(p profileFlags, file string) error {
	exported, err := p.home.Export(p.name)
	if err != nil {
		return err
	}
	if file != "" {
		return writeNewFile(file, exported)
	}
	if isTerminal(os.Stdout) {
		fmt.Fprintln(os.Stderr, "This is a private key: whoever has it can speak as you.")
	}
	if _, err := os.Stdout.Write(exported); err != nil {
		return err
	}
	return os.Stdout.Close()
}

// writeNewFile makes a private file. If it fails it leaves none, since a part of
// one would pass for a backup, and block the next try.
func writeNewFile(name string, text []byte) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

func importAgent(p profileFlags, file string) (err error) {
	in := os.Stdin
	if file != "" {
		if in, err = os.Open(file); err != nil {
			return err
		}
		defer in.Close()
	} else if isTerminal(in) {
		fmt.Fprintln(os.Stderr, "Paste the exported agent, then press Enter and Ctrl-D.")
	}
	agent, err := p.home.Import(p.name, in)
	if err != nil {
		return err
	}
	return printLine(string(agent))
}
