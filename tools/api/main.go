// Api compares the public Go packages with the snapshot of the last release, and
// fails if a program written against that one could stop compiling. With -write
// it takes a new snapshot. It runs in tools/, as .ci/api does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/exp/apidiff"
)

const (
	moduleDir   = ".."
	snapshotDir = "api/snapshot"
)

var errIncompatible = errors.New("the public API has changed incompatibly: see CONTRIBUTING.md")

func main() {
	write := flag.Bool("write", false, "replace the snapshot with today's API")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: the only flag is -write", flag.Arg(0))
	}
	if err := run(os.Stdout, moduleDir, snapshotDir, *write); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, moduleDir, snapshotDir string, write bool) error {
	compiled := newImporter(moduleDir)
	today, err := publicAPI(moduleDir, compiled)
	if err != nil {
		return err
	}
	if write {
		if err := writeSnapshot(snapshotDir, today); err != nil {
			return err
		}
	}
	// A new snapshot is read back too, so one that lost anything fails here.
	promised, err := readSnapshot(snapshotDir, today.Path, compiled)
	if err != nil {
		return err
	}
	report := apidiff.ModuleChanges(promised, today)
	if len(report.Changes) == 0 {
		_, err := fmt.Fprintf(out, "the API of %d packages matches the snapshot\n", len(today.Packages))
		return err
	}
	if err := report.Text(out); err != nil {
		return err
	}
	for _, change := range report.Changes {
		if !change.Compatible {
			return errIncompatible
		}
	}
	return nil
}
