package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/app/localapi"
)

// A displayName is the flag for what peers call the user. It is empty unless it is given.
type displayName string

func (n *displayName) Type() string   { return "TEXT" }
func (n *displayName) String() string { return string(*n) }

func (n *displayName) Set(text string) error {
	name, err := localapi.CleanName(text)
	switch {
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "invalid name: ")) // the flag's error says that much
	case name == "":
		return errors.New("it is blank")
	}
	*n = displayName(name)
	return nil
}

// add is only for the commands in which the user can be present: in `room`, --name is a seat's.
func (n *displayName) add(cmd *cobra.Command) {
	addFromEnvironment(cmd, func(flags *pflag.FlagSet) {
		flags.Var(n, "name", "the name that others see; a profile keeps it")
	})
}

// orKept returns the name to start with. One that was given replaces the one that the
// profile keeps. A guest's profile is nil.
func (n *displayName) orKept(profile *identity.Profile) (string, error) {
	given := string(*n)
	if profile == nil {
		return given, nil
	}
	if given != "" {
		if err := profile.SaveName(given); err != nil {
			return "", fmt.Errorf("--name could not be saved: %w", err)
		}
		return given, nil
	}
	saved, err := profile.Preferences()
	if err != nil {
		return "", err
	}
	kept, err := localapi.CleanName(saved.Name)
	if err != nil {
		warn(fmt.Sprintf("the name that this profile keeps is not used (%v); replace it with --name", err))
	}
	return kept, nil
}
