package liveness

import (
	"reflect"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

// A doorman is "ana" in an owned room, linked to "cy", who passes on the records of "bo".
type doorman struct {
	*Machine[string]
	counter
	// endsAt is when each seat ends, and record the one that any bytes verify as.
	endsAt map[*admission.Seat]time.Duration
	record overlay.Record
}

func newDoorman(endsAt map[*admission.Seat]time.Duration) *doorman {
	d, config := &doorman{endsAt: endsAt}, listenerConfig()
	config.Neighbors, config.Notary = true, d
	config.Remaining = func(seat *admission.Seat) time.Duration { return max(d.endsAt[seat]-d.env.now, 0) }
	d.Machine = New(config)
	d.Linked(0, "cy")
	d.Advance(0)
	return d
}

func (d *doorman) Verify([]byte) (overlay.Record, error) { return d.record, nil }

func itemOfBo(seq uint64) *pb.Item { return clock{1, seq}.item(KeyOf("bo")) }

// passOn has cy send a beat of bo's, and returns the changes to the roster.
func (d *doorman) passOn(seat *admission.Seat, seq uint64) []Event[string] {
	beat := &pb.Beat{HeartbeatMs: 5000, Body: &pb.Beat_State{State: []byte("{}")}}
	d.record = overlay.Record{
		From: ephemeral.Sender{Agent: "bo", Client: "bo"}, Seat: seat, Epoch: 1, Seq: seq,
		Payload: encode(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}),
	}
	d.Told(d.env.now, "cy", encode(&pb.Note{Records: []*pb.Record{{Item: itemOfBo(seq), Latest: []byte("signed")}}}))
	return d.Advance(d.env.now).Events
}

func seatNamed(name string) *admission.Seat {
	return &admission.Seat{Member: ephemeral.Member{Seat: name, Name: name, Role: ephemeral.RoleMember}}
}

func wantEvents(t *testing.T, got []Event[string], want ...Event[string]) {
	t.Helper()
	for i := range want {
		want[i].From = ephemeral.Sender{Agent: "bo", Client: "bo"}
		if want[i].Rung == Online {
			want[i].Epoch = 1
		}
	}
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Fatalf("the events are %+v, want %+v", got, want)
	}
}

func TestRecordOfAnEndedSeatIsNotShownNorHeldAgainstItsBearer(t *testing.T) {
	good, ended := seatNamed("good"), seatNamed("ended")
	d, control := newDoorman(nil), newDoorman(map[*admission.Seat]time.Duration{good: time.Hour})
	wantEvents(t, d.passOn(ended, 1))
	wantEvents(t, control.passOn(good, 1), Event[string]{Seat: good, State: new("{}"), Rung: Online})
	if got, want := d.neighbors.find("cy").account.checked, control.neighbors.find("cy").account.checked; got != want {
		t.Errorf("its bearer's account is %v, want %v as after a good record", got, want)
	}
}

func TestRecordOfAnEndedSeatIsNotAskedForAgain(t *testing.T) {
	d := newDoorman(nil)
	answersOffer := func(seq uint64) bool {
		d.Told(0, "cy", encode(&pb.Note{Summary: &pb.Summary{Items: []*pb.Item{itemOfBo(seq)}}}))
		return len(d.Advance(0).Tells) > 0
	}
	if !answersOffer(1) {
		t.Fatal("it does not ask for a record that it has not seen")
	}
	if d.passOn(seatNamed("ended"), 1); answersOffer(1) {
		t.Error("it answers an offer of the same record")
	}
	if !answersOffer(2) {
		t.Error("it does not ask for a later record, which may have another seat")
	}
}

func TestClientLeavesTheRosterWhenItsSeatExpiresAndMayComeBackOnAnother(t *testing.T) {
	first, next := seatNamed("first"), seatNamed("next")
	d := newDoorman(map[*admission.Seat]time.Duration{first: 100 * time.Millisecond, next: time.Hour})
	d.passOn(first, 1)
	if at := d.WakeAt(); at > d.endsAt[first] {
		t.Fatalf("it sleeps until %v, past the expiry", at)
	}
	wantEvents(t, d.Advance(d.endsAt[first]-1).Events)
	wantEvents(t, d.Advance(d.endsAt[first]).Events, Event[string]{Seat: first, Rung: Offline, Removed: true})
	wantEvents(t, d.passOn(next, 3), Event[string]{Seat: next, State: new("{}"), Rung: Online})
	wantEvents(t, d.passOn(first, 2))
}

func TestNewSeatIsShownThoughTheStateIsTheSame(t *testing.T) {
	first, next := seatNamed("first"), seatNamed("next")
	d := newDoorman(map[*admission.Seat]time.Duration{first: time.Hour, next: time.Hour})
	d.passOn(first, 1)
	wantEvents(t, d.passOn(first, 2))
	wantEvents(t, d.passOn(next, 3), Event[string]{Seat: next, State: new("{}"), Rung: Online})
}
