package explore

import "slices"

// groups says who can hear whom. Nodes that are joined form a group. A leaf is in the group
// of each node that it is joined to, and makes no two of them one.
type groups struct {
	roots []Client
	// nodes has those that each leaf is joined to. It is nil until there is one.
	nodes [][]Client
}

func newGroups(size int) *groups {
	g := &groups{roots: make([]Client, size)}
	for c := range g.roots {
		g.roots[c] = Client(c)
	}
	return g
}

// root numbers the group of a node.
func (g *groups) root(c Client) Client { return g.roots[c] }

// nodesOf returns nothing for a client that is no leaf.
func (g *groups) nodesOf(leaf Client) []Client {
	if g.nodes == nil {
		return nil
	}
	return g.nodes[leaf]
}

func (g *groups) together(a, b Client) bool {
	if g.roots[a] == g.roots[b] {
		return true
	}
	if len(g.nodesOf(a)) == 0 {
		a, b = b, a
	}
	return slices.ContainsFunc(g.nodesOf(a), func(node Client) bool { return g.together(node, b) })
}

// join treats both as nodes.
func (g *groups) join(a, b Client) {
	if from, to := g.roots[a], g.roots[b]; from != to {
		for c := range g.roots {
			if g.roots[c] == from {
				g.roots[c] = to
			}
		}
	}
}

// link joins two processes, each as what it is.
func (g *groups) link(p, other *process) {
	if other.leaf {
		p, other = other, p
	}
	switch {
	case other.leaf:
	case !p.leaf:
		g.join(p.self, other.self)
	case !slices.Contains(g.nodesOf(p.self), other.self):
		if g.nodes == nil {
			g.nodes = make([][]Client, len(g.roots))
		}
		g.nodes[p.self] = append(g.nodes[p.self], other.self)
	}
}
