package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"github.com/presencenode/presence-node/p2p"
	"github.com/presencenode/presence-node/presence"
)

// idleFor is how long a process runs before it is weighed.
const idleFor = 30 * time.Second

// idleMemory returns the resident megabytes of a process in a room of size, and
// of a bare one with as many connections. Both are this program, run again.
func idleMemory(size int) (ours, bare float64, err error) {
	ctx := context.Background()
	var nodes []*p2p.Node
	var inviter []string
	for range size - 1 {
		node, _, err := joinOnLoopback(ctx, inviter)
		if err != nil {
			return 0, 0, err
		}
		defer node.Close()
		nodes, inviter = append(nodes, node), node.Addrs()
	}
	ours, links, err := weigh("ours", nodes[0].Addrs(), size)
	if err != nil {
		return 0, 0, err
	}
	var addrs []string
	for range links {
		peer, err := newBarePeer(stockQueue)
		if err != nil {
			return 0, 0, err
		}
		defer peer.Close()
		addrs = append(addrs, peer.addr())
	}
	bare, _, err = weigh("bare", addrs, links+1)
	return ours, bare, err
}

func joinOnLoopback(ctx context.Context, peers []string) (*p2p.Node, *presence.Room, error) {
	node, err := newLoopbackNode(ctx, peers...)
	if err != nil {
		return nil, nil, err
	}
	var room *presence.Room
	scope, err := node.Open(ctx, dataset(0))
	if err == nil {
		room, err = presence.Join(scope, presence.Config{})
	}
	if err != nil {
		return nil, nil, errors.Join(err, node.Close())
	}
	return node, room, nil
}

// weigh runs idleAs in a new process, which must come to see that many members.
func weigh(kind string, peers []string, members int) (megabytes float64, links int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, 0, err
	}
	child := exec.Command(self, append([]string{"-idle-as", kind}, peers...)...)
	child.Stderr = os.Stderr
	stdin, inErr := child.StdinPipe()
	stdout, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, stdin.Close(), child.Wait()) }()
	var seen int
	if _, err := fmt.Fscan(bufio.NewReader(stdout), &seen, &links); err != nil {
		return 0, 0, err
	}
	if seen != members {
		return 0, 0, fmt.Errorf("the %s process saw %d members, not %d", kind, seen, members)
	}
	process, err := procfs.NewProc(child.Process.Pid)
	if err != nil {
		return 0, 0, err
	}
	stat, err := process.Stat()
	return float64(stat.ResidentMemory()) / 1e6, links, err
}

// idleAs joins peers, prints its members and links after a while, and then waits
// for the end of its input.
func idleAs(kind string, peers []string) error {
	if kind == "bare" {
		peer, err := newBarePeer(stockQueue, peers...)
		if err != nil {
			return err
		}
		time.Sleep(idleFor)
		fmt.Println(len(peer.topic.ListPeers())+1, len(peer.Network().Peers()))
	} else {
		node, room, err := joinOnLoopback(context.Background(), peers)
		if err != nil {
			return err
		}
		time.Sleep(idleFor)
		fmt.Println(room.Roster().Online, node.Stats().Links)
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
