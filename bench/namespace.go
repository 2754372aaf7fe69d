package main

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// A namespace is a network of its own, with nothing but loopback at first, so
// its counters hold one room's traffic and no packet can leave. It has no name,
// and goes when its processes do.
type namespace struct {
	// processes are all that run in it. The first only keeps it in being.
	processes []*process
}

// holding are the arguments with which unshare makes a namespace and stays in it.
var holding = []string{"--net", "sh", "-c", "echo made && exec cat"}

// Anyone but root first needs a user namespace in which to be root.
func unprivileged() bool { return os.Geteuid() != 0 }

func newNamespace() (*namespace, error) {
	if unprivileged() {
		return hold(exec.Command("unshare", append([]string{"--map-root-user"}, holding...)...))
	}
	return hold(exec.Command("unshare", holding...))
}

// newNeighbor returns a namespace to which n may be wired.
func (n *namespace) newNeighbor() (*namespace, error) { return hold(n.command("unshare", holding...)) }

func hold(unshare *exec.Cmd) (*namespace, error) {
	holder, err := start(unshare, ignore)
	if err != nil {
		return nil, err
	}
	n := &namespace{processes: []*process{holder}}
	// Left as it is, loopback carries many packets under one header.
	if err := n.configure("ip link set lo mtu 1500 gso_max_segs 1 up"); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *namespace) pid() int { return n.processes[0].pid() }

// command runs in the namespace. nsenter becomes the program, so the process id is the program's.
func (n *namespace) command(program string, args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(n.pid()), "--net"}
	if unprivileged() {
		enter = append(enter, "--user", "--preserve-credentials")
	}
	return exec.Command("nsenter", slices.Concat(enter, []string{"--", program}, args)...)
}

// configure runs lines of ip and tc, and stops at the first that fails.
func (n *namespace) configure(lines ...string) error {
	for _, line := range lines {
		words := strings.Fields(line)
		if err := execute(n.command(systemTool(words[0]), words[1:]...)); err != nil {
			return err
		}
	}
	return nil
}

// systemTool also looks where Debian keeps tc, which is not on the path of ordinary users.
func systemTool(name string) string {
	if _, err := exec.LookPath(name); err != nil {
		if path, err := exec.LookPath("/usr/sbin/" + name); err == nil {
			return path
		}
	}
	return name
}

// start runs a program in the namespace until that is closed.
func (n *namespace) start(handle func(line []byte), program string, args ...string) (*process, error) {
	p, err := start(n.command(program, args...), handle)
	if err == nil {
		n.processes = append(n.processes, p)
	}
	return p, err
}

// meter reads the kernel's count of the bytes on loopback, which starts at the IP
// header, and the CPU of every process that was started.
func (n *namespace) meter() (reading, error) {
	holder, err := procfs.NewProc(n.pid())
	if err != nil {
		return reading{}, err
	}
	devices, err := holder.NetDev()
	if err != nil {
		return reading{}, err
	}
	r := reading{bytes: int64(devices["lo"].TxBytes)}
	if r.spare, err = spareTime(); err != nil {
		return r, err
	}
	for _, p := range n.processes[1:] {
		spent, err := p.cpu()
		if err != nil {
			return r, err
		}
		r.cpu = append(r.cpu, spent)
	}
	return r, nil
}

func (n *namespace) close() {
	for _, p := range slices.Backward(n.processes) {
		p.stop()
	}
}
