package liveness

import (
	"errors"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

const (
	// noteBytes is the size at which records start a new note.
	noteBytes = 64 << 10
	// A neighbor is sent the whole roster and spareRecords more once a
	// heartbeat, or serveBurst times that at once.
	spareRecords = 256
	serveBurst   = 4
)

var errMislabelled = errors.New("a record is not the one that its item names")

// serve charges a neighbor for the given number of records, since asking for them
// costs it far less than sending does.
func (m *Machine[S]) serve(n *neighbor, records int) bool {
	heartbeat := m.config.Timings.Heartbeat
	cost := heartbeat * time.Duration(records) / time.Duration(m.size()+spareRecords)
	ok := n.served.spend(m.now, cost, serveBurst*heartbeat)
	if !ok {
		m.config.Dropped("request-rate", nil)
	}
	return ok
}

func (m *Machine[S]) tellRecords(n *neighbor, clients []key) {
	var records []*pb.Record
	size := 0
	for _, client := range clients {
		if !m.serve(n, 1) {
			break
		}
		record := m.recordOf(client)
		records, size = append(records, record), size+len(record.Latest)+len(record.State)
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
	for _, record := range records {
		if err := m.toldRecord(n, record); err != nil {
			m.config.Dropped("invalid-record", err)
			return
		}
	}
}

func (m *Machine[S]) toldRecord(n *neighbor, record *pb.Record) error {
	item := record.GetItem()
	client := item.GetClient()
	if delete(m.wanted, client); len(m.wanted) == 0 {
		m.wantedUntil = Never
	}
	if client == n.key {
		m.showed(n)
	}
	if client == m.self || !itemClock(item).after(itemClock(m.itemOf(client))) {
		return nil // not worth a signature check
	}
	h := hearsay{via: n, passedOn: true, age: fromMillis(record.GetAgeMs()), silence: fromMillis(item.GetSilenceMs())}
	for _, raw := range [][]byte{record.GetLatest(), record.GetState()} {
		r, err := m.config.Notary.Verify(raw)
		if err != nil {
			return err
		}
		frame, err := parseFrame(r.Payload)
		if err != nil {
			return err
		}
		if keyOf(r.From.Client) != client || clockOf(r).after(itemClock(item)) {
			return errMislabelled
		}
		if m.accept(r, frame, h) {
			m.offer(client)
		}
		if e := m.entries[client]; e == nil || !e.lacking() || len(record.GetState()) == 0 {
			break
		}
	}
	return nil
}
