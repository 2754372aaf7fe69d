package liveness

import (
	"errors"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// noteBytes is the size at which records start a new note. A receiver reads no
// further, which bounds the time that one note takes.
const noteBytes = 64 << 10

var errMislabelled = errors.New("a record is not the one that its item names")

func sizeOf(record *pb.Record) int { return len(record.GetLatest()) + len(record.GetState()) }

func (m *Machine[S]) tellRecords(n *neighbor, clients []key) {
	var records []*pb.Record
	size := 0
	for _, client := range clients {
		record := m.recordOf(client)
		if !m.serve(n, itemBytes+sizeOf(record)) {
			break
		}
		records, size = append(records, record), size+sizeOf(record)
		if size >= noteBytes {
			m.tell(n, &pb.Note{Records: records})
			records, size = nil, 0
		}
	}
	if len(records) > 0 {
		m.tell(n, &pb.Note{Records: records})
	}
}

func (m *Machine[S]) recordOf(client key) *pb.Record {
	record := &pb.Record{Item: m.itemOf(client)}
	switch e := m.entries[client]; {
	case client == m.self:
		record.Latest, record.AgeMs = m.latest.Raw, toMillis(m.now-m.beatenAt)
		if clockOf(m.stateBeat) != clockOf(m.latest) {
			record.State = m.stateBeat.Raw
		}
	case e != nil:
		record.Latest, record.AgeMs = e.latest, toMillis(m.now-e.heardAt)
		if e.stateClock != e.clock {
			record.State = e.stateBeat
		}
	default:
		g, _ := m.graves.Peek(client)
		record.Latest = g.bye
	}
	return record
}

// toldRecords stops at the first that is invalid, since no honest neighbor sends one.
func (m *Machine[S]) toldRecords(n *neighbor, records []*pb.Record) {
	size := 0
	for _, record := range records {
		if size >= noteBytes {
			m.config.Dropped("record-rate", nil)
			return
		}
		size += sizeOf(record)
		err := m.toldRecord(n, record)
		m.delivered(n, record.GetItem().GetClient())
		if err != nil {
			n.checked.owe(m.now, invalidFine)
			m.config.Dropped("invalid-record", err)
			return
		}
	}
}

func (m *Machine[S]) toldRecord(n *neighbor, record *pb.Record) error {
	item := record.GetItem()
	client := item.GetClient()
	if client == n.key {
		m.showed(n)
	}
	if !m.worthChecking(n, item) {
		return nil
	}
	h := hearsay{via: n, passedOn: true, age: fromMillis(record.GetAgeMs()), silence: fromMillis(item.GetSilenceMs())}
	news := false
	for i, raw := range [][]byte{record.GetLatest(), record.GetState()} {
		if !m.mayCheck(n, len(raw)) {
			return nil
		}
		r, err := m.config.Notary.Verify(raw)
		if err != nil {
			return err
		}
		frame, err := parseFrame(r.Payload)
		if err != nil {
			return err
		}
		if latest := i == 0; keyOf(r.From.Client) != client || clockOf(r).after(itemClock(item)) || latest && clockOf(r) != itemClock(item) {
			return errMislabelled
		}
		news = m.accept(r, frame, h) || news
		if news {
			m.offer(client)
		}
		if e := m.entries[client]; e == nil || !e.lacking() || len(record.GetState()) == 0 {
			break
		}
	}
	if !news {
		n.checked.owe(m.now, uselessFine)
	}
	return nil
}

// worthChecking reports whether a record could be taken if it is what its item says.
func (m *Machine[S]) worthChecking(n *neighbor, item *pb.Item) bool {
	client := item.GetClient()
	if client == m.self || !itemClock(item).after(itemClock(m.itemOf(client))) {
		return false
	}
	unknown := m.entries[client] == nil && !m.graves.Contains(client)
	if unknown && m.now < n.newcomers.readyAt(newcomerCost, newcomerBurst) {
		m.config.Dropped("new-client-rate", nil)
		return false
	}
	return true
}
