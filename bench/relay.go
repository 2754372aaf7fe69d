package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/libp2p/go-libp2p"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
)

const relayToken = "the token of the benchmark"

type relayTransport struct{ name, listen string }

var relayTransports = []relayTransport{{"QUIC", loopbackQUIC}, {"WebSocket", "/ip4/127.0.0.1/tcp/0/ws"}}

func eachTransport(measure func(relayTransport) error) error {
	for _, transport := range relayTransports {
		if err := measure(transport); err != nil {
			return fmt.Errorf("over %s: %w", transport.name, err)
		}
	}
	return nil
}

func needRelay() error { return errors.Join(needLinux(), needPrograms("util-linux", "setpriv")) }

// A relayProcess is `presence-node relay`, closed with a token.
type relayProcess struct {
	binary, home, listen string
	process              *process
	addr, metricsURL     string
}

func (b *bench) startRelay(transport relayTransport) (*relayProcess, error) {
	binary, err := b.currentBinary()
	if err != nil {
		return nil, err
	}
	r := &relayProcess{binary: binary, listen: transport.listen}
	if r.home, err = os.MkdirTemp("", "presence-bench-"); err != nil {
		return nil, err
	}
	if err = os.WriteFile(filepath.Join(r.home, "token"), []byte(relayToken), 0o600); err == nil {
		err = r.start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.home))
	}
	return r, nil
}

// start comes back at the same address. A relay does not read its input, so setpriv has it end with us.
func (r *relayProcess) start() error {
	p, err := start(exec.Command("setpriv", "--pdeathsig", "KILL", r.binary, "relay", "--json", "--loopback", "--home", r.home,
		"--listen", r.listen, "--token-file", filepath.Join(r.home, "token"), "--metrics", "127.0.0.1:0"), ignore)
	if err != nil {
		return err
	}
	var ready struct {
		Params struct {
			Addrs      []string
			MetricsURL string
		}
	}
	if err := json.Unmarshal([]byte(p.firstLine), &ready); err != nil || len(ready.Params.Addrs) == 0 {
		p.stop()
		return fmt.Errorf("the relay printed %q, want ready", p.firstLine)
	}
	r.process, r.addr, r.metricsURL = p, ready.Params.Addrs[0], ready.Params.MetricsURL
	r.listen, _, _ = strings.Cut(r.addr, "/p2p/")
	return nil
}

func (r *relayProcess) close() {
	r.process.stop()
	_ = os.RemoveAll(r.home)
}

// metrics returns the value of each series.
func (r *relayProcess) metrics() (map[string]float64, error) {
	response, err := http.Get(r.metricsURL)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	values, lines := map[string]float64{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[name] = value
		}
	}
	return values, lines.Err()
}

// startStockRelay runs beStockRelay in a new process, whose first line is its address.
func startStockRelay(transport relayTransport) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return start(exec.Command(self, "-stock-relay", transport.listen), ignore)
}

// beStockRelay is go-libp2p's, with its defaults except that it does not cut a circuit. It runs
// until the end of its input.
func beStockRelay(listen string) error {
	h, err := libp2p.New(libp2p.ListenAddrStrings(listen))
	if err != nil {
		return err
	}
	if _, err := circuit.New(h, circuit.WithInfiniteLimits()); err != nil {
		return err
	}
	fmt.Printf("%s/p2p/%s\n", h.Addrs()[0], h.ID())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
