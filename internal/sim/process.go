package sim

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/presencenode/presence-node/internal/proto/links"
)

// connLinger is how long a connection outlasts its last use. A process that opens a
// dataset offers a link on each connection that it has.
const connLinger = 15 * time.Second

// A Process is one run of a host's client, from a start to a stop or a crash.
type Process struct {
	// Features is what it announces in the datasets that it joins from now on: at first, all.
	Features links.Features

	host    *Host
	epoch   uint64
	seq     atomic.Uint64
	members []*Member
	met     []meeting
}

type meeting struct {
	host *Host
	at   time.Duration
}

// Start runs the host's client in an epoch, with no dataset open. The process before
// it must have been killed.
func (h *Host) Start(epoch uint64) *Process {
	h.process = &Process{Features: links.AllFeatures, host: h, epoch: epoch}
	h.net.retryDials()
	return h.process
}

// Kill takes the process off the network for good, and ends any halt. With reset its
// neighbors are told, as by the kernel on TCP, and otherwise they time out.
func (p *Process) Kill(reset bool) {
	h := p.host
	if h.process != p {
		return
	}
	h.process = nil
	for len(p.members) > 0 {
		p.members[0].detach(reset)
	}
	if h.halt != Running {
		h.SetHalt(Running)
	}
}

// Kill crashes the process that the host is running, if any.
func (h *Host) Kill() {
	if h.process != nil {
		h.process.Kill(false)
	}
}

func (p *Process) member(room string) *Member {
	for _, m := range p.members {
		if m.room == room {
			return m
		}
	}
	return nil
}

// meet notes a connection to another host that has no link on it.
func (p *Process) meet(other *Host) {
	now := p.host.Now()
	p.met = slices.DeleteFunc(p.met, func(m meeting) bool { return m.host == other || now-m.at > connLinger })
	p.met = append(p.met, meeting{other, now})
}

// acquaintances returns those to whom the process has a connection.
func (p *Process) acquaintances() (peers []links.Peer) {
	for _, m := range p.met {
		if p.host.Now()-m.at <= connLinger {
			peers = append(peers, m.host.peer())
		}
	}
	for _, m := range p.members {
		for _, e := range m.ends {
			peers = append(peers, e.out.To.peer())
		}
	}
	return peers
}
