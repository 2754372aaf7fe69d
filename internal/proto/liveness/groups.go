package liveness

// groups is a disjoint-set forest: each element holds the index of its parent.
type groups []int

func newGroups(size int) groups {
	g := make(groups, size)
	for i := range g {
		g[i] = i
	}
	return g
}

func (g groups) root(i int) int {
	for g[i] != i {
		g[i] = g[g[i]]
		i = g[i]
	}
	return i
}

func (g groups) join(i, j int) {
	i, j = g.root(i), g.root(j)
	g[i] = j
}

func (g groups) together(i, j int) bool { return g.root(i) == g.root(j) }
