package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/internal/net/ticket"
	"github.com/presencenode/presence-node/internal/relaytoken"
)

// envAnnotation marks the flags that the environment can set.
const envAnnotation = "env"

// addFromEnvironment adds to cmd the flags that define makes, and has each read
// from the environment unless it is given.
func addFromEnvironment(cmd *cobra.Command, define func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, cmd.Flags().SortFlags = false, false
	define(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		f.Annotations = map[string][]string{envAnnotation: {"PRESENCE_NODE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))}}
	})
	cmd.Flags().AddFlagSet(flags)
}

// readEnvironment leaves Changed to mean that a flag was given on the command line.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		for _, name := range f.Annotations[envAnnotation] {
			value := strings.TrimSpace(os.Getenv(name))
			if f.Changed || value == "" {
				continue
			}
			if setErr := flags.Set(f.Name, value); setErr != nil {
				err = fmt.Errorf("%s: %w", name, setErr)
			}
			f.Changed = false
		}
	})
	return err
}

// isGiven reports whether the command line or the environment has set a flag.
func isGiven(f *pflag.Flag) bool {
	return f.Changed || slices.ContainsFunc(f.Annotations[envAnnotation], func(name string) bool { return strings.TrimSpace(os.Getenv(name)) != "" })
}

// addrList is a repeatable flag whose values may also be lists with commas.
type addrList []string

func (l *addrList) Type() string   { return "MULTIADDR" }
func (l *addrList) String() string { return strings.Join(*l, ",") }

func (l *addrList) Set(text string) error {
	*l = append(*l, splitList(text)...)
	return nil
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// A fileName is a flag that cannot be empty. One from a variable that was never set must not
// pass for no file, and leave a relay open.
type fileName string

func (n *fileName) Type() string   { return "FILE" }
func (n *fileName) String() string { return string(*n) }

func (n *fileName) Set(text string) error {
	if *n = fileName(text); text == "" {
		return errors.New("it is empty")
	}
	return nil
}

// A pageURL is a flag for the address of the static page, which is checked when it is used:
// pflag's errors repeat the value, and this one may be a link with its ticket.
type pageURL struct{ text *string }

func (p *pageURL) Type() string   { return "URL" }
func (p *pageURL) String() string { return *cmp.Or(p.text, new(string)) }

func (p *pageURL) Set(text string) error {
	p.text = &text
	return nil
}

// checked returns "" if the flag was not given.
func (p *pageURL) checked() (string, error) {
	if p.text == nil {
		return "", nil
	}
	return ticket.ParsePageURL(*p.text)
}

// relayFlags name the relays of a node or a room.
type relayFlags struct {
	relays    addrList
	tokenFile fileName
}

func (f *relayFlags) define(flags *pflag.FlagSet, usage string) {
	flags.Var(&f.relays, "relay", usage+" (repeatable)")
	flags.Var(&f.tokenFile, "relay-token-file", "the token for a relay that wants one; tickets carry it")
}

// relayTokens reads a file that may be a pipe, so it is called once.
func (f *relayFlags) relayTokens() ([]string, error) {
	if f.tokenFile == "" {
		return nil, nil
	}
	return relaytoken.ReadFile(string(f.tokenFile))
}

// A choice is a flag whose value is one of a few words, in any case.
type choice[T ~string] struct {
	value *T
	words []T
}

func (c choice[T]) Type() string   { return "WORD" }
func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Set(text string) error {
	word := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("want %s", c.list())
	}
	*c.value = word
	return nil
}

func (c choice[T]) strings() []string {
	words := make([]string, len(c.words))
	for i, word := range c.words {
		words[i] = string(word)
	}
	return words
}

func (c choice[T]) list() string {
	words := c.strings()
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// addChoice adds a choice that the help lists and the shell completes.
func addChoice[T ~string](cmd *cobra.Command, value *T, name, usage string, words ...T) {
	c := choice[T]{value, words}
	cmd.Flags().Var(c, name, usage+": "+c.list())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.strings(), cobra.ShellCompDirectiveNoFileComp)))
}
