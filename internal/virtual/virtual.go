// Package virtual lets a command use the virtual time of testing/synctest,
// which Go offers only to tests. Tests that use synctest import it too, which
// makes that safe under the race detector.
package virtual

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
)

// A Runner runs f in virtual time, and returns when f and every goroutine that
// it started have.
type Runner func(f func() error) error

// Main runs program and exits, with status 1 and the error printed if it fails.
// The program must parse its flags with a [flag.FlagSet] of its own.
func Main(program func(Runner) error) {
	_ = flag.CommandLine.Parse(nil) // keeps package testing off the command line
	test := func(t *testing.T) {
		err := program(func(f func() error) (err error) {
			synctest.Test(t, func(*testing.T) { err = f() })
			return err
		})
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	everything := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everything, []testing.InternalTest{{Name: "main", F: test}}, nil, nil)
}
