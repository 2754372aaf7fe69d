package liveness

// One partner is kept, and named in the promise, because it may be the only one
// between two parts of the room. That joins their chains of watchers, so that the
// next cut there shows on time.

// keep makes n that partner.
func (p *partners) keep(n *neighbor) {
	p.kept = n
	p.chooseSoon()
}

// keepIfHealing keeps a new neighbor that has been silent, if enough clients are
// silent to have been a part of the room with partners of its own.
func (p *partners) keepIfHealing(n *neighbor) {
	if e := p.roster.entries[n.key]; e == nil || e.rung == Online {
		return
	}
	silent := 0
	for _, e := range p.roster.agenda {
		if e.rung != Online {
			silent++
		}
	}
	if silent > wantPartners {
		p.keep(n)
	}
}

func (p *partners) isKept(n *neighbor) bool { return n == p.kept }

func (p *partners) stopKeeping(n *neighbor) {
	if p.isKept(n) {
		p.kept = nil
	}
}

// keptIsUnnamed reports whether the kept partner answers, and the last beat left it out.
func (p *partners) keptIsUnnamed() bool {
	return p.kept != nil && p.answering(p.kept) && !p.own.names(p.kept)
}
