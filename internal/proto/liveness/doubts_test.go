package liveness

import (
	"errors"
	"slices"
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
	config := listenerConfig()
	config.Neighbors, config.Notary = true, &counter{}
	l := &listener{Machine: New(config)}
	l.Publish(0, []byte("{}"))
	for _, id := range others {
		l.Linked(0, id)
		l.takePromise(id, 1, 0, l.env.self)
	}
	return l
}

// takePromise takes a beat that was made age ago, and that names a watcher.
func (l *listener) takePromise(from identity.ClientID, seq uint64, age time.Duration, watcher key) {
	frame := &pb.Frame{Kind: &pb.Frame_Beat{Beat: &pb.Beat{
		HeartbeatMs: 5000, PromiseMs: 3_600_000, Pulses: true, Watchers: []key{watcher},
		Body: &pb.Beat_State{State: []byte("{}")},
	}}}
	r := overlay.Record{From: ephemeral.Sender{Agent: "agent", Client: from}, Epoch: 1, Seq: seq, Payload: encode(frame)}
	l.intake.accept(r, frame, hearsay{passedOn: age > 0, age: age})
}

// pulsedUntil has every neighbor pulse each heartbeat.
func (l *listener) pulsedUntil(end time.Duration) {
	for at := l.env.now; at <= end; at += 5 * time.Second {
		l.runUntil(at)
		for _, n := range l.neighbors.all {
			l.Told(at, n.id, encode(&pb.Note{Pulse: &pb.Pulse{Digest: l.roster.digest()}}))
		}
	}
	l.runUntil(end)
}

// doubtsToldTo counts the items that tell a client that it is doubted.
func doubtsToldTo(client identity.ClientID, tells []Tell) (count int) {
	for _, tell := range tells {
		note, _ := parseNote(tell.Payload)
		for _, item := range note.GetSummary().GetItems() {
			if tell.To == client && item.GetClient() == KeyOf(client) && item.GetSilenceMs() > 0 {
				count++
			}
		}
	}
	return count
}

func TestPartnerPassesOnADoubtThatItsOwnPulsesBelie(t *testing.T) {
	l := newWatcher("bo", "cy")
	l.pulsedUntil(21 * time.Second)
	item := clock{1, 1}.item(KeyOf("bo"))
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

func TestStartingToWatchAClientDoesNotPutOffADoubtOfIt(t *testing.T) {
	starts := map[string]func(l *listener){
		"an old beat names the watcher": func(l *listener) { l.takePromise("bo", 2, 20*time.Second, l.env.self) },
		"the link ends":                 func(l *listener) { l.Linked(l.env.now, "bo"); l.Unlinked(l.env.now, "bo") },
	}
	for name, start := range starts {
		t.Run(name, func(t *testing.T) {
			l := newWatcher("cy")
			l.takePromise("bo", 1, 0, KeyOf("cy"))
			l.pulsedUntil(30 * time.Second)
			start(l)
			doubt := &pb.Frame{Kind: &pb.Frame_Doubt{Doubt: &pb.Doubt{Clients: []key{KeyOf("bo")}}}}
			l.Heard(31*time.Second, overlay.Record{Payload: encode(doubt)}, "cy")
			l.runUntil(35*time.Second - 1)
			l.wantRungs(t, Online, Online)
			l.runUntil(35 * time.Second)
			l.wantRungs(t, Online, Online, Idle)
		})
	}
}

// doubtsUntil returns the doubts that are broadcast while only "cy" pulses.
func (l *listener) doubtsUntil(end time.Duration) (doubts [][]key) {
	for now, pulseAt := l.env.now, l.env.now; now <= end; now = min(l.WakeAt(), pulseAt) {
		if now == pulseAt {
			l.Told(now, "cy", encode(&pb.Note{Pulse: &pb.Pulse{Digest: l.roster.digest()}}))
			pulseAt += 5 * time.Second
		}
		for _, r := range l.Advance(now).Floods {
			if frame, _ := parseFrame(r.Payload); frame.GetDoubt() != nil {
				doubts = append(doubts, frame.GetDoubt().GetClients())
			}
		}
	}
	return doubts
}

func TestLostPartnerIsDoubtedWithItsOtherWatchersAndThenEveryoneIs(t *testing.T) {
	l := newWatcher("bo", "cy")
	l.takePromise("di", 1, 0, KeyOf("cy"))
	l.takePromise("bo", 2, 0, KeyOf("di"))
	l.pulsedUntil(20 * time.Second)
	both := []key{KeyOf("bo"), KeyOf("di")}
	slices.Sort(both)
	if got, want := l.doubtsUntil(33*time.Second), [][]key{both, nil}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("broadcast the doubts %v, want %v", got, want)
	}
}

// It may be one of a group that watched only each other, and crashed together.
func TestNeighborThatIsNoPartnerIsDoubtedWhenItsLinkDies(t *testing.T) {
	l := newWatcher("cy")
	l.pulsedUntil(20 * time.Second)
	l.Linked(l.env.now, "di")
	l.takePromise("di", 1, 0, KeyOf("cy"))
	l.Unlinked(l.env.now, "di")
	if got, want := l.doubtsUntil(32*time.Second), [][]key{{KeyOf("di")}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("broadcast the doubts %v, want %v", got, want)
	}
}

func TestPartnerOfTheFirstReleaseThatOffersToPartIsStillPulsedAndBelieved(t *testing.T) {
	l := newWatcher("bo", "cy", "di", "ed", "flo")
	pulses := 0
	for at := time.Duration(0); at < time.Minute; at += 5 * time.Second {
		for _, n := range l.neighbors.all {
			l.Told(at, n.id, encode(&pb.Note{Pulse: &pb.Pulse{Kind: pb.Pulse_SPARE, Digest: l.roster.digest()}}))
		}
		for _, tell := range l.Advance(at).Tells {
			if p, ok := parseLonePulse(tell.Payload); ok && p.kind == pb.Pulse_PARTNER {
				pulses++
			}
		}
	}
	if online := l.roster.total.online; pulses != 5*12 || online != 5 {
		t.Errorf("sent %d pulses and shows %d online, want 60 and 5", pulses, online)
	}
}

func TestRejoiningClientTakesADoubtedRecordBackOnlyOnce(t *testing.T) {
	l := newWatcher("bo")
	l.takePromise("di", 1, 0, KeyOf("bo"))
	l.pulsedUntil(20 * time.Second)
	l.Unlinked(l.env.now, "bo")
	l.runUntil(40 * time.Second)
	l.Linked(l.env.now, "cy")
	di, doubted := l.roster.entries[KeyOf("di")], clock{1, 1}.item(KeyOf("di"))
	doubted.SilenceMs = 11_000
	for round, wantDoubt := range []bool{false, true} {
		l.takePromise("di", 1, 40*time.Second, KeyOf("bo"))
		if di.doubted() != wantDoubt {
			t.Errorf("in round %d di is doubted: %t, want %t", round, di.doubted(), wantDoubt)
		}
		l.Told(l.env.now, "cy", encode(&pb.Note{Summary: &pb.Summary{Items: []*pb.Item{doubted}}}))
	}
}

func TestClientThatHadALaterPulseInquiresForANeighborThatDoubts(t *testing.T) {
	l := newWatcher("bo", "cy", "di")
	l.pulsedUntil(20 * time.Second)
	l.Shed(l.env.now, "di")
	doubted := clock{1, 1}.item(KeyOf("di"))
	doubted.SilenceMs = 11_000
	inquiries := 0
	for at := 21 * time.Second; at < 24*time.Second; at += 100 * time.Millisecond {
		l.Told(at, "bo", encode(&pb.Note{Summary: &pb.Summary{Items: []*pb.Item{doubted}}}))
		for _, tell := range l.Advance(at).Tells {
			if note, _ := parseNote(tell.Payload); tell.To == "cy" && len(note.GetSummary().GetItems()) > 0 {
				inquiries++
			}
		}
	}
	if inquiries != 6 {
		t.Errorf("asked cy about di %d times in 3 s, want twice a second", inquiries)
	}
}
