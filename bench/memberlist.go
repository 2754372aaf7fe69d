package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// A cluster is memberlist nodes with the LAN preset, unencrypted, on a simulated
// network with the same latency as ours.
type cluster struct {
	mu    sync.Mutex
	wires map[string]*wire
	nodes []*clusterNode
}

type clusterNode struct {
	*memberlist.Memberlist
	wire *wire
	meta atomic.Value // string
	// metas is what its events have told it about every member.
	metas sync.Map
}

func newCluster(size int) (*cluster, error) {
	c := &cluster{wires: map[string]*wire{}}
	for range size {
		node, err := c.add()
		if err == nil && len(c.nodes) > 1 {
			err = c.join(node)
		}
		if err != nil {
			return c, err
		}
	}
	time.Sleep(settle)
	return c, nil
}

func (c *cluster) add() (*clusterNode, error) {
	i := len(c.nodes)
	w := &wire{
		cluster: c, addr: &net.UDPAddr{IP: net.IPv4(11, byte(i>>8), byte(i), 1), Port: 7946},
		packets: make(chan *memberlist.Packet, 1024), streams: make(chan net.Conn, 64),
	}
	c.mu.Lock()
	c.wires[w.addr.String()] = w
	c.mu.Unlock()

	node := &clusterNode{wire: w}
	node.meta.Store("/")
	config := memberlist.DefaultLANConfig()
	config.Name, config.Transport, config.LogOutput = "node-"+strconv.Itoa(i), w, io.Discard
	config.Delegate, config.Events = node, node
	var err error
	if node.Memberlist, err = memberlist.Create(config); err != nil {
		return nil, err
	}
	c.nodes = append(c.nodes, node)
	return node, nil
}

// join points the newest node at any other.
func (c *cluster) join(node *clusterNode) error {
	_, err := node.Join([]string{c.nodes[rand.IntN(len(c.nodes)-1)].wire.addr.String()})
	return err
}

func (c *cluster) received() (bytes int64) {
	for _, node := range c.nodes {
		bytes += node.wire.received.Load()
	}
	return bytes
}

func (c *cluster) whole() bool {
	return !slices.ContainsFunc(c.nodes, func(n *clusterNode) bool { return n.NumMembers() != len(c.nodes) })
}

func (c *cluster) arrive() (func() bool, error) {
	node, err := c.add()
	if err != nil {
		return nil, err
	}
	seen := c.allSee(node, "/")
	go func() { _ = c.join(node) }() // a failure shows as a join that never ends
	return func() bool { return node.NumMembers() == len(c.nodes) && seen() }, nil
}

func (c *cluster) change(path string) (func() bool, error) {
	node := c.nodes[rand.IntN(len(c.nodes))]
	node.meta.Store(path)
	go func() { _ = node.UpdateNode(time.Minute) }() // likewise
	return c.allSee(node, path), nil
}

func (c *cluster) allSee(node *clusterNode, meta string) func() bool {
	name, waiting := node.LocalNode().Name, slices.Clone(c.nodes)
	return func() bool {
		waiting = slices.DeleteFunc(waiting, func(observer *clusterNode) bool {
			got, _ := observer.metas.Load(name)
			return got == meta
		})
		return len(waiting) == 0
	}
}

func (c *cluster) close() {
	for _, node := range c.nodes {
		_ = node.Shutdown() // only a transport can make it fail
	}
	time.Sleep(2 * time.Minute) // for probes and exchanges to time out
}

func (n *clusterNode) NodeMeta(int) []byte             { return []byte(n.meta.Load().(string)) }
func (n *clusterNode) NotifyJoin(m *memberlist.Node)   { n.metas.Store(m.Name, string(m.Meta)) }
func (n *clusterNode) NotifyUpdate(m *memberlist.Node) { n.NotifyJoin(m) }
func (n *clusterNode) NotifyLeave(m *memberlist.Node)  { n.metas.Delete(m.Name) }
func (*clusterNode) NotifyMsg([]byte)                  {}
func (*clusterNode) GetBroadcasts(_, _ int) [][]byte   { return nil }
func (*clusterNode) LocalState(bool) []byte            { return nil }
func (*clusterNode) MergeRemoteState([]byte, bool)     {}

const (
	udpHeaders = 20 + 8
	tcpHeaders = 20 + 20
	tcpSegment = 1460
)

// A wire is a memberlist.Transport that delays what it carries and counts it,
// headers included.
type wire struct {
	cluster  *cluster
	addr     *net.UDPAddr
	packets  chan *memberlist.Packet
	streams  chan net.Conn
	received atomic.Int64
}

func (w *wire) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return w.addr.IP, w.addr.Port, nil
}
func (w *wire) PacketCh() <-chan *memberlist.Packet { return w.packets }
func (w *wire) StreamCh() <-chan net.Conn           { return w.streams }
func (w *wire) Shutdown() error                     { return nil }

func (w *wire) find(addr string) (*wire, error) {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	if far := w.cluster.wires[addr]; far != nil {
		return far, nil
	}
	return nil, fmt.Errorf("no node at %s", addr)
}

func (w *wire) WriteTo(b []byte, addr string) (time.Time, error) {
	far, err := w.find(addr)
	if err == nil {
		b = slices.Clone(b)
		time.AfterFunc(latency, func() {
			far.received.Add(int64(len(b) + udpHeaders))
			far.packets <- &memberlist.Packet{Buf: b, From: w.addr, Timestamp: time.Now()}
		})
	}
	return time.Now(), err
}

// DialTimeout plays TCP: a round trip to open, and three bare segments each way
// to open and close. Acknowledgements of data are left out, in memberlist's favor.
func (w *wire) DialTimeout(addr string, _ time.Duration) (net.Conn, error) {
	far, err := w.find(addr)
	if err != nil {
		return nil, err
	}
	time.Sleep(2 * latency)
	w.received.Add(3 * tcpHeaders)
	far.received.Add(3 * tcpHeaders)
	nearEnd, nearTap := net.Pipe()
	farEnd, farTap := net.Pipe()
	// A node that has shut down never takes its end.
	deadline := time.Now().Add(time.Minute)
	_, _ = nearTap.SetDeadline(deadline), farTap.SetDeadline(deadline)
	go far.carry(nearTap, farTap)
	go w.carry(farTap, nearTap)
	far.streams <- farEnd
	return nearEnd, nil
}

// carry moves one direction of a stream to w.
func (w *wire) carry(from, to net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 64)
	go func() {
		defer close(chunks)
		buf := make([]byte, 64<<10)
		for {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			chunks <- chunk{slices.Clone(buf[:n]), time.Now().Add(latency)}
		}
	}()
	defer to.Close()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		w.received.Add(int64(len(c.data) + tcpHeaders*((len(c.data)+tcpSegment-1)/tcpSegment)))
		_, _ = to.Write(c.data) // the reader may have gone
	}
}
