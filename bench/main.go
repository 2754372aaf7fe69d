// Command bench runs presence-node beside hashicorp/memberlist, bare gossipsub
// and a bare libp2p stream, and prints a Markdown table of results and targets.
//
//	go run -C bench .                   # every row
//	go run -C bench . -rows idle,join   # some
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/presencenode/presence-node/internal/virtual"
)

func main() { virtual.Main(run) }

func run(inVirtualTime virtual.Runner) error {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	chosen := flags.String("rows", strings.Join(names, ","), "the rows to run, separated by commas")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`")
	child := flags.String("idle-as", "", "be the process that the memory row measures")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	if *child != "" {
		return idleAs(*child, flags.Args())
	}
	wanted := strings.FieldsFunc(*chosen, func(r rune) bool { return r == ',' || r == ' ' })
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows with -rows a,b", flags.Arg(0))
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no row is called %q: there are %s", name, strings.Join(names, ", "))
		}
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	fmt.Printf("%s, %s/%s, %d cores\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	fmt.Println("| Measure | presence-node | Beside | Ratio | Target | Result |\n|---|---|---|---|---|---|")
	b := &bench{inVirtualTime: inVirtualTime, rooms: map[roomSpec]costs{}}
	for _, r := range rows {
		if slices.Contains(wanted, r.name) {
			if err := r.run(b); err != nil {
				return fmt.Errorf("row %s: %w", r.name, err)
			}
		}
	}
	return nil
}
