package relay

import (
	"net"
	"time"

	"github.com/presencenode/presence-node/internal/proto/slots"
)

// A turn is a circuit's leave to open, and then its place among those of its two nodes.
type turn struct {
	door    *door
	circuit *slots.Circuit
}

// awaitTurn returns a turn that must be ended.
func (d *door) awaitTurn(a, b *node) (turn, error) {
	t, granted := turn{door: d}, make(chan struct{})
	var err error
	d.withCircuits(func() {
		if t.circuit, err = d.circuits.Ask(a.slot, b.slot); err == nil {
			d.granted[t.circuit] = granted
		}
	})
	if err != nil {
		return t, err
	}
	select {
	case <-granted:
		time.AfterFunc(slots.OpeningPatience, t.opened)
		return t, nil
	case <-time.After(slots.TurnPatience):
		err = slots.Refusal{Reason: slots.Busy, Limit: slots.MaxOpening}
	case <-d.tasks.Context().Done():
		err = net.ErrClosed
	}
	t.end()
	return t, err
}

// opened lets the next circuit open. It and end can be called twice.
func (t turn) opened() { t.door.withCircuits(func() { t.door.circuits.Opened(t.circuit) }) }

func (t turn) end() {
	t.door.withCircuits(func() {
		t.door.circuits.End(t.circuit)
		delete(t.door.granted, t.circuit)
	})
}

// withCircuits makes a change under the lock, and hands out the turns that are then free.
func (d *door) withCircuits(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	for next := d.circuits.Next(); next != nil; next = d.circuits.Next() {
		close(d.granted[next])
		delete(d.granted, next)
	}
}
