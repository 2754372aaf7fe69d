package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// patience bounds every wait for a process.
const patience = time.Minute

// execute runs a command to its end. Its error includes what the command printed.
func execute(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}

// A process is a child that prints a line when it is ready, and exits at the end
// of its input. So none outlives the benchmark, however that ends.
type process struct {
	cmd       *exec.Cmd
	stdin     io.WriteCloser
	stderr    bytes.Buffer
	firstLine string
	// exited is closed once every line has been handled and stderr is complete.
	exited chan struct{}
}

// start returns once the process has printed its first line. It gives each later
// line to handle, which must not keep it.
func start(cmd *exec.Cmd, handle func(line []byte)) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	// Nodes and servers take settings from the environment, such as a relay to dial.
	// Those of Go's runtime are let through, for experiments.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return !strings.HasPrefix(v, "PATH=") && !strings.HasPrefix(v, "GO")
	})
	cmd.Stderr = &p.stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	p.stdin = stdin
	ready := make(chan struct{})
	go func() {
		defer close(p.exited)
		lines := bufio.NewScanner(stdout)
		if lines.Scan() {
			p.firstLine = lines.Text()
			close(ready)
		}
		for lines.Scan() {
			handle(lines.Bytes())
		}
		_ = cmd.Wait() // alive reports the status
	}()
	select {
	case <-ready:
		return p, nil
	case <-p.exited:
		return nil, p.alive()
	case <-time.After(patience):
		p.stop()
		return nil, fmt.Errorf("%s was not ready within %v: %s", cmd, patience, &p.stderr)
	}
}

func ignore([]byte) {}

func (p *process) pid() int { return p.cmd.Process.Pid }

// alive returns nil, or else how the process ended.
func (p *process) alive() error {
	select {
	case <-p.exited:
		return fmt.Errorf("%s ended with %s: %s", p.cmd, p.cmd.ProcessState, bytes.TrimSpace(p.stderr.Bytes()))
	default:
		return nil
	}
}

// cpu is the user and system time of all its threads so far.
func (p *process) cpu() (time.Duration, error) {
	if err := p.alive(); err != nil {
		return 0, err
	}
	proc, err := procfs.NewProc(p.pid())
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

// stop does not wait for a goodbye, since the figures are in by then.
func (p *process) stop() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// spareTime is how long a core of the machine has been idle so far, on average.
func spareTime() (time.Duration, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return 0, err
	}
	seconds := (stat.CPUTotal.Idle + stat.CPUTotal.Iowait) / float64(len(stat.CPU))
	return time.Duration(seconds * float64(time.Second)), nil
}
