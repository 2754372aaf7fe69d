// Package slots decides whom a relay serves when it cannot serve all. A connection waits in
// the [Lobby] until its node has a slot in the [Table]. In both, those who do nothing give
// way to a newcomer, so that they cannot keep anyone out. [Circuits] then open by turns.
//
// It has no goroutine, lock, clock or I/O. A node is any string that the driver chooses.
package slots

import "time"

const (
	// PerAddress lets an office behind one router into an open relay.
	PerAddress = 256
	// settling is how long a node has to name a room before it counts as idle.
	settling = 3 * time.Second
)

// An Origin is where a node connects from.
type Origin struct {
	// Address is an IPv4 address, or an IPv6 network of the size that a customer gets.
	Address string
	// Trusted lifts the limit of [PerAddress].
	Trusted bool
}

// A Slot is one node's place.
type Slot struct {
	node    string
	address string
	since   time.Duration
	// asked counts its circuits, and circuits those of them that have had their turn.
	asked, circuits int
}

// A Table holds the slots of a relay.
type Table struct {
	limit     int
	inRoom    func(node string) bool
	slots     map[string]*Slot
	byAddress census
}

// NewTable returns one with so many slots. InRoom tells it whether a node has named a room.
func NewTable(limit int, inRoom func(node string) bool) *Table {
	return &Table{limit: limit, inRoom: inRoom, slots: map[string]*Slot{}, byAddress: census{}}
}

// Take gives a slot to a node that has none. Displaced, unless empty, has lost its own for it.
func (t *Table) Take(now time.Duration, node string, from Origin) (slot *Slot, displaced string, err error) {
	var loser *Slot
	switch {
	case !from.Trusted && t.byAddress[from.Address] >= PerAddress:
		if loser = t.longestIdle(now, func(s *Slot) bool { return s.address == from.Address }); loser == nil {
			return nil, "", Refusal{NodesPerAddress, PerAddress}
		}
	case len(t.slots) >= t.limit:
		if loser = t.longestIdle(now, func(*Slot) bool { return true }); loser == nil {
			loser = t.pastItsShare(from.Address)
		}
		if loser == nil {
			return nil, "", Refusal{Nodes, t.limit}
		}
	}
	if loser != nil {
		displaced = loser.node
		t.Free(displaced)
	}
	slot = &Slot{node: node, address: from.Address, since: now}
	t.slots[node] = slot
	t.byAddress.add(from.Address, +1)
	return slot, displaced, nil
}

// longestIdle returns the oldest of some slots whose node has no room and no circuit.
func (t *Table) longestIdle(now time.Duration, among func(*Slot) bool) (oldest *Slot) {
	for _, s := range t.slots {
		if s.circuits == 0 && now-s.since >= settling && among(s) && (oldest == nil || s.before(oldest)) && !t.inRoom(s.node) {
			oldest = s
		}
	}
	return oldest
}

// pastItsShare returns the newest slot with no circuit of the address that has most, since anyone
// can make up a room. That address is left with no fewer than the newcomer's, or they would take turns.
func (t *Table) pastItsShare(newcomer string) (found *Slot) {
	most := t.byAddress[newcomer] + 2
	for _, s := range t.slots {
		if held := t.byAddress[s.address]; s.circuits == 0 && (held > most || held == most && (found == nil || found.before(s))) {
			found, most = s, held
		}
	}
	return found
}

func (s *Slot) before(other *Slot) bool {
	return s.since < other.since || s.since == other.since && s.node < other.node
}

// Free ends a node's slot, if it has one.
func (t *Table) Free(node string) {
	if s := t.slots[node]; s != nil {
		delete(t.slots, node)
		t.byAddress.add(s.address, -1)
	}
}

// A census counts by address, and holds no zeros.
type census map[string]int

func (c census) add(address string, change int) {
	if c[address] += change; c[address] == 0 {
		delete(c, address)
	}
}
