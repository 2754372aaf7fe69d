package simnet

import "github.com/presencenode/presence-node/internal/sim"

// SetLink sets the quality of every path, undoing [Network.SetPath]. What is
// already on its way keeps its time of arrival.
func (n *Network) SetLink(link Link) error {
	link, err := link.withDefaults(n.config.Engine)
	if err != nil {
		return err
	}
	n.lock()
	defer n.unlock()
	n.sim.SetQuality(sim.Quality(link))
	return nil
}

// SetPath sets the quality of the path from one node to another, but not back.
func (n *Network) SetPath(from, to *Node, link Link) error {
	link, err := link.withDefaults(n.config.Engine)
	if err != nil {
		return err
	}
	n.lock()
	defer n.unlock()
	n.sim.SetPath(from.pathTo(to), sim.Quality(link))
	return nil
}

// Partition cuts nodes off from all others, both ways, until [Network.Heal].
// They still reach each other. Each call makes one more side.
func (n *Network) Partition(nodes ...*Node) {
	n.lock()
	defer n.unlock()
	n.sim.Partition(hostsOf(nodes)...)
}

// Cut drops everything from one node to another, but not back, until
// [Network.Heal].
func (n *Network) Cut(from, to *Node) {
	n.lock()
	defer n.unlock()
	n.sim.Cut(from.pathTo(to))
}

// Heal ends every partition and cut. It leaves pauses and the quality of paths
// as they are.
func (n *Network) Heal() {
	n.lock()
	defer n.unlock()
	n.sim.Heal()
}

func (n *Node) pathTo(other *Node) sim.Path { return sim.Path{From: n.host, To: other.host} }

func hostsOf(nodes []*Node) (hosts []*sim.Host) {
	for _, node := range nodes {
		hosts = append(hosts, node.host)
	}
	return hosts
}
