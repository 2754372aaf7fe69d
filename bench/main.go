// Command bench runs presence-node beside hashicorp/memberlist, y-websocket, its
// own release, and bare gossipsub, streams and WebSockets. It prints a Markdown
// table of results and targets on stdout, and its progress on stderr.
//
//	go run -C bench .                   # every row
//	go run -C bench . -rows idle,join   # some
//
// A row that cannot run is marked in the table, and the others go on. The exit
// status is then 1; a missed target does not change it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/internal/virtual"
)

// A bench is one run. It remembers what it has built and measured, since rows share that.
type bench struct {
	*console
	inVirtualTime virtual.Runner
	window        time.Duration
	chartFile     string

	builds      map[string]bool
	rooms       map[roomSpec]costs
	simulations map[simulation]outcome
	chart       chart
}

func main() { virtual.Main(run) }

func run(inVirtualTime virtual.Runner) error {
	b := &bench{
		inVirtualTime: inVirtualTime,
		builds:        map[string]bool{}, rooms: map[roomSpec]costs{}, simulations: map[simulation]outcome{}, chart: chart{},
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	names := flags.String("rows", strings.Join(namesOf(rows), ","), "the rows to run, separated by commas")
	flags.StringVar(&b.chartFile, "chart", "", "draw the bytes per delivered move in this SVG `file`; needs the row bytes")
	flags.DurationVar(&b.window, "window", 0, "for a quick trial, count each load of moves for only this `duration`")
	hold := flags.Duration("hold", 0, "run no rows: print the process ids of a room of nodes, and keep the load of move-cpu on it for this `duration`")
	profile := flags.String("cpuprofile", "", "write a CPU profile of this process, but not of those it starts, to this `file`")
	child := flags.String("idle-as", "", "be the process that the memory row measures")
	stockRelay := flags.String("stock-relay", "", "be the stock relay of the row relay-speed, at this `multiaddr`")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	if *stockRelay != "" {
		return beStockRelay(*stockRelay)
	}
	if *child != "" {
		return idleAs(*child, flags.Args())
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows with -rows a,b", flags.Arg(0))
	}
	for name, duration := range map[string]time.Duration{"window": b.window, "hold": *hold} {
		if duration != 0 && (duration < time.Second || duration > time.Hour) {
			return fmt.Errorf("-%s %v: want 1s to 1h", name, duration)
		}
	}
	chosen, err := chooseRows(*names)
	if err != nil {
		return err
	}
	if err := checkChartFile(b.chartFile, chosen); err != nil {
		return err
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

	b.console = newConsole()
	defer b.finish()
	if *hold > 0 {
		return b.holdLoad(*hold)
	}
	err = b.runRows(chosen)
	return errors.Join(err, b.writeChart())
}

func namesOf(rows []row) (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

// chooseRows keeps the order of the table, whatever that of the list.
func chooseRows(list string) ([]row, error) {
	wanted := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range wanted {
		if !slices.Contains(namesOf(rows), name) {
			return nil, fmt.Errorf("no row is called %q: there are %s", name, strings.Join(namesOf(rows), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(wanted, r.name) }), nil
}

// runRows checks what every row needs before it runs the first, so that the user
// does not learn of a missing tool ten minutes in.
func (b *bench) runRows(chosen []row) error {
	failures := make([]error, len(chosen))
	fail := func(i int, err error) {
		failures[i] = fmt.Errorf("row %s: %w", chosen[i].name, err)
		// The error of the run repeats it, so it is printed now only if that is far off.
		if len(chosen) > 1 {
			b.write(os.Stderr, failures[i].Error()+"; the other rows go on")
		}
	}
	for i, r := range chosen {
		if err := unmet(rowNeeds[r.name]); err != nil {
			fail(i, err)
		}
	}
	b.header()
	for i, r := range chosen {
		if failures[i] == nil {
			b.beginRow(i+1, len(chosen), r.name)
			if err := r.run(b); err != nil {
				fail(i, err)
			}
		}
		if failures[i] != nil {
			b.cells("row "+r.name, "", "", "", "", "**not measured**")
		}
	}
	return errors.Join(failures...)
}

// checkChartFile finds before the run what would waste it.
func checkChartFile(file string, chosen []row) error {
	if file == "" {
		return nil
	}
	if !slices.Contains(namesOf(chosen), "bytes") {
		return errors.New("-chart draws the figures of the row bytes: add that to -rows")
	}
	path, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("-chart %s: there is no folder %s", file, filepath.Dir(path))
	}
	return nil
}

func (b *bench) writeChart() error {
	if b.chartFile == "" {
		return nil
	}
	svg, err := b.chart.svg()
	if err != nil {
		return fmt.Errorf("%s was not written: %w", b.chartFile, err)
	}
	return os.WriteFile(b.chartFile, svg, 0o644)
}
