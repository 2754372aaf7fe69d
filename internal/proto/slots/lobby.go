package slots

import "time"

const (
	// LobbySize is how many connections may wait: all of a full relay's nodes, after a restart.
	LobbySize = 1024
	// LobbyPatience is how long one may wait.
	LobbyPatience = 10 * time.Second
)

// A Lobby is the connections whose node has no slot. Its zero value is empty.
type Lobby[Conn comparable] struct {
	waiting   map[Conn]waiter
	byAddress census
	arrivals  uint64
}

type waiter struct {
	address string
	arrival uint64
}

// Add lets a connection in. If that is one too many, it evicts the oldest from the address that
// has most, so a crowd pushes out only its own.
func (l *Lobby[Conn]) Add(conn Conn, address string) (evicted Conn, full bool) {
	if l.waiting == nil {
		l.waiting, l.byAddress = map[Conn]waiter{}, census{}
	}
	l.arrivals++
	l.waiting[conn] = waiter{address, l.arrivals}
	l.byAddress.add(address, +1)
	if len(l.waiting) <= LobbySize {
		return evicted, false
	}
	most, first := 0, uint64(0)
	for c, w := range l.waiting {
		if count := l.byAddress[w.address]; count > most || count == most && w.arrival < first {
			evicted, most, first = c, count, w.arrival
		}
	}
	l.Remove(evicted)
	return evicted, true
}

// Remove reports whether the connection was still waiting.
func (l *Lobby[Conn]) Remove(conn Conn) bool {
	w, ok := l.waiting[conn]
	if ok {
		delete(l.waiting, conn)
		l.byAddress.add(w.address, -1)
	}
	return ok
}

// Len returns how many are waiting.
func (l *Lobby[Conn]) Len() int { return len(l.waiting) }
