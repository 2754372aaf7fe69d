package liveness

import (
	"errors"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

type counter struct{ seq uint64 }

func (c *counter) Sign(payload []byte, _ bool) overlay.Record {
	c.seq++
	return overlay.Record{Epoch: 1, Seq: c.seq, Payload: payload}
}

func (*counter) Verify([]byte) (overlay.Record, error) {
	return overlay.Record{}, errors.ErrUnsupported
}

// newWatcher returns "ana", who is linked to the others and has their promises.
func newWatcher(others ...identity.ClientID) *listener {
	l := newListener()
	l.config.Neighbors, l.config.Notary = true, &counter{}
	l.Publish(0, []byte("{}"))
	for _, id := range others {
		l.Linked(0, id)
		beat := &pb.Beat{
			HeartbeatMs: 5000, PromiseMs: 3_600_000, Pulses: true, Watchers: []key{l.self},
			Body: &pb.Beat_State{State: []byte("{}")},
		}
		l.Heard(0, overlay.Record{
			From: ephemeral.Sender{Agent: "agent", Client: id}, Epoch: 1, Seq: 1,
			Payload: encode(&pb.Frame{Kind: &pb.Frame_Beat{Beat: beat}}),
		}, id)
	}
	return l
}

// pulsedUntil has every neighbor pulse each heartbeat.
func (l *listener) pulsedUntil(end time.Duration) {
	for at := l.now; at <= end; at += 5 * time.Second {
		l.runUntil(at)
		for _, n := range l.neighbors {
			l.Told(at, n.id, encode(&pb.Note{Pulse: &pb.Pulse{Digest: l.rosterDigest()}}))
		}
	}
	l.runUntil(end)
}

// doubtsToldTo counts the items that tell a client that it is doubted.
func doubtsToldTo(client identity.ClientID, tells []Tell) (count int) {
	for _, tell := range tells {
		note, _ := parseNote(tell.Payload)
		for _, item := range note.GetSummary().GetItems() {
			if tell.To == client && item.GetClient() == keyOf(client) && item.GetSilenceMs() > 0 {
				count++
			}
		}
	}
	return count
}

func TestPartnerPassesOnADoubtThatItsOwnPulsesBelie(t *testing.T) {
	l := newWatcher("bo", "cy")
	l.pulsedUntil(21 * time.Second)
	item := clock{1, 1}.item(keyOf("bo"))
	item.SilenceMs = 12_000
	inquiry := encode(&pb.Note{Summary: &pb.Summary{Items: []*pb.Item{item}}})
	for _, at := range []time.Duration{21 * time.Second, 22 * time.Second} {
		for range 10 {
			l.Told(at, "cy", inquiry)
		}
		if got := doubtsToldTo("bo", l.Advance(at).Tells); got != 1 {
			t.Fatalf("at %v bo was told %d times that cy doubts it, want once", at, got)
		}
	}
}
