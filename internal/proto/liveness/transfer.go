package liveness

import (
	"errors"

	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// noteBytes is the size at which records start a new note. A receiver reads no
// further, which bounds the time that one note takes.
const noteBytes = 64 << 10

var errMislabelled = errors.New("a record is not the one that its item names")

// transfer sends neighbors the signed records that they lack, and checks those
// that they send.
type transfer struct {
	env      *env
	own      *own
	out      *outbox
	roster   *roster
	budgets  *budgets
	offers   *offers
	items    *items
	requests *requests
	anchors  *anchors
	intake   *intake
	notary   Notary
}

func sizeOf(record *pb.Record) int { return len(record.GetLatest()) + len(record.GetState()) }

// send tells n the records of some clients, as far as its budget goes.
func (t *transfer) send(n *neighbor, clients []key) {
	var records []*pb.Record
	size := 0
	for _, client := range clients {
		record := t.recordOf(client)
		if !t.budgets.spendOnBytes(n, itemBytes+sizeOf(record)) {
			break
		}
		records = append(records, record)
		size += sizeOf(record)
		if size >= noteBytes {
			t.out.tell(n, &pb.Note{Records: records})
			records, size = nil, 0
		}
	}
	if len(records) > 0 {
		t.out.tell(n, &pb.Note{Records: records})
	}
}

func (t *transfer) recordOf(client key) *pb.Record {
	record := &pb.Record{Item: t.items.of(client)}
	switch e := t.roster.entries[client]; {
	case client == t.env.self:
		record.Latest = t.own.latest.Raw
		record.AgeMs = toMillis(t.env.since(t.own.beatenAt))
		if clockOf(t.own.stateBeat) != clockOf(t.own.latest) {
			record.State = t.own.stateBeat.Raw
		}
	case e != nil:
		record.Latest = e.latest
		record.AgeMs = toMillis(t.env.since(e.heardAt))
		if e.stateClock != e.clock {
			record.State = e.stateBeat
		}
	default:
		g, _ := t.roster.graves.Peek(client)
		record.Latest = g.bye
	}
	return record
}

// told takes a note's records. It stops at the first that is invalid, since no
// honest neighbor sends one.
func (t *transfer) told(n *neighbor, records []*pb.Record) {
	size := 0
	for _, record := range records {
		if size >= noteBytes {
			t.env.dropped("record-rate", nil)
			return
		}
		size += sizeOf(record)
		err := t.take(n, record)
		t.requests.delivered(n, record.GetItem().GetClient())
		if err != nil {
			t.budgets.fine(n, invalidFine)
			t.env.dropped("invalid-record", err)
			return
		}
	}
}

// take applies a record's latest frame, and then its state if that is still lacking.
func (t *transfer) take(n *neighbor, record *pb.Record) error {
	item := record.GetItem()
	client := item.GetClient()
	if client == n.key {
		t.anchors.showedItself(n)
	}
	if client == t.env.self || !t.items.takesFrom(n, client) || !t.items.behind(client, itemClock(item)) {
		return nil
	}
	if !t.roster.known(client) && !t.budgets.affordsNewcomer(n) {
		t.env.dropped("new-client-rate", nil)
		return nil
	}
	h := hearsay{via: n, passedOn: true, age: fromMillis(record.GetAgeMs()), silence: fromMillis(item.GetSilenceMs())}
	news := false
	for i, raw := range [][]byte{record.GetLatest(), record.GetState()} {
		if !t.budgets.spendOnCheck(n, len(raw)) {
			return nil
		}
		r, frame, err := t.verify(raw, item, i == 0)
		if err != nil {
			return err
		}
		if i == 0 && !t.items.welcomesFrom(n, client, frame.GetBeat()) {
			return nil
		}
		if t.intake.accept(r, frame, h) {
			news = true
			t.offers.add(client)
		}
		if t.intake.seats.ended(r.Seat) {
			return nil // the neighbor may not have heard, and is not fined
		}
		if e := t.roster.entries[client]; e == nil || !e.lacksState() || len(record.GetState()) == 0 {
			break
		}
	}
	if !news {
		t.budgets.fine(n, uselessFine)
	}
	return nil
}

// verify opens one of a record's frames, and checks it against the record's item.
func (t *transfer) verify(raw []byte, item *pb.Item, latest bool) (overlay.Record, *pb.Frame, error) {
	r, err := t.notary.Verify(raw)
	if err != nil {
		return r, nil, err
	}
	frame, err := parseFrame(r.Payload)
	if err != nil {
		return r, nil, err
	}
	signed, claimed := clockOf(r), itemClock(item)
	if KeyOf(r.From.Client) != item.GetClient() || signed.after(claimed) || latest && signed != claimed {
		return r, nil, errMislabelled
	}
	return r, frame, nil
}
