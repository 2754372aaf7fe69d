//go:build linux

package network

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The stream is 1.2 MB/s for 20 s.
const (
	streamMessages = 400
	streamPayload  = 60_000
	streamGap      = 50 * time.Millisecond

	// maxAge is how old a message may be when it arrives over a free link.
	maxAge = 1500 * time.Millisecond
	// drainTime is how long after the stream the slowest link may still be busy.
	drainTime = 2 * time.Minute
	// gapReportTime is longer than a node takes to report a gap.
	gapReportTime = 3 * time.Second
)

// This measures time, so it is not parallel: the tests that are wait for it. The
// slowest link comes first, and drains while the others are measured.
func TestSlowLinkCostsOnlyThePeerBehindIt(t *testing.T) {
	for _, rate := range []string{"250kbit", "2mbit", "5mbit", "8mbit"} {
		t.Run(rate, func(t *testing.T) {
			lan := newSegment(t)
			slowHost := lan.newHost("10.1.0.4/24")
			run(t, lan.command("tc", "qdisc", "add", "dev", slowHost.port, "root", "tbf", "rate", rate, "burst", "16kb", "latency", "200ms"))
			ana, bo, cy := lan.newHost("10.1.0.2/24").join(room), lan.newHost("10.1.0.3/24").join(room), slowHost.join(room)
			for _, pair := range [][2]*node{{ana, bo}, {ana, cy}, {bo, cy}} {
				a, b := pair[0], pair[1]
				within(t, patience, "linking", func() bool { return a.sees(b) && b.sees(a) && a.linkTo(b) != link{} })
			}

			s := stream(ana)
			s.wantAccepted(ana)
			s.wantAllFresh(bo)
			t.Parallel() // only now, so that the next rate starts while this link drains
			s.wantAllAccountedFor(cy)
		})
	}
}

// A sentStream is numbered broadcasts, one every streamGap from its start.
type sentStream struct{ start time.Time }

// stream keeps to its schedule whatever the answers, as a camera would.
func stream(from *node) sentStream {
	from.t.Helper()
	s := sentStream{time.Now()}
	filler := strings.Repeat("x", streamPayload)
	for i := range streamMessages {
		time.Sleep(time.Until(s.due(i)))
		from.request("channel.publish", params{"dataset": from.dataset, "tag": tag, "payload": fmt.Sprint(i, " ", filler)})
	}
	return s
}

func (s sentStream) due(i int) time.Time { return s.start.Add(time.Duration(i) * streamGap) }

func (sentStream) wantAccepted(sender *node) {
	sender.t.Helper()
	var refusals []string
	for range streamMessages {
		if m := sender.receive(sender.answers, "an answer to channel.publish"); m.Error != nil {
			refusals = append(refusals, m.Error.Message)
		}
	}
	if len(refusals) > 0 {
		sender.t.Errorf("the sender got %d errors, first %q", len(refusals), refusals[0])
	}
}

func (s sentStream) wantAllFresh(n *node) {
	n.t.Helper()
	got := reception{sentStream: s, newest: -1}
	got.readUntil(n, s.due(streamMessages).Add(maxAge), got.complete)
	n.t.Logf("over the free link: %v", got)
	if got.received != streamMessages || got.missed > 0 || got.disordered > 0 || got.worstAge >= maxAge {
		n.t.Errorf("want all %d over the free link, in order and under %v old", streamMessages, maxAge)
	}
}

func (s sentStream) wantAllAccountedFor(n *node) {
	n.t.Helper()
	got := reception{sentStream: s, newest: -1}
	got.readUntil(n, s.due(streamMessages).Add(drainTime), got.complete)
	got.readUntil(n, time.Now().Add(gapReportTime), func() bool { return false }) // nothing may be counted twice
	n.t.Logf("over the slow link: %v", got)
	if got.received+got.missed != streamMessages || got.disordered > 0 || got.newest != streamMessages-1 {
		n.t.Errorf("want each of %d either received over the slow link or reported missed, in order and ending with the newest", streamMessages)
	}
}

// A reception is what one node has had of a stream.
type reception struct {
	sentStream
	received, missed, disordered int
	newest                       int
	worstAge                     time.Duration
}

func (r reception) String() string {
	return fmt.Sprintf("%d received, %d reported missed, %d out of order, the newest number %d, the worst age %v",
		r.received, r.missed, r.disordered, r.newest, r.worstAge.Round(time.Millisecond))
}

func (r *reception) complete() bool {
	return r.received+r.missed >= streamMessages && r.newest == streamMessages-1
}

// readUntil counts what n has got and gets, until done or the deadline.
func (r *reception) readUntil(n *node, deadline time.Time, done func() bool) {
	n.t.Helper()
	for !done() && (len(n.inbox) > 0 || time.Now().Before(deadline)) {
		select {
		case m := <-n.inbox:
			r.count(n.t, m)
		case <-time.After(time.Until(deadline)):
		}
	}
}

func (r *reception) count(t *testing.T, m message) {
	t.Helper()
	if m.Method == "channel.lagged" {
		r.missed += m.Params.Missed
		return
	}
	number, filler, _ := strings.Cut(m.Params.Payload, " ")
	i, err := strconv.Atoi(number)
	if err != nil || len(filler) != streamPayload {
		t.Fatalf("received %.40q, of %d bytes, which was never sent", m.Params.Payload, len(m.Params.Payload))
	}
	r.received++
	if i <= r.newest {
		r.disordered++
	}
	r.newest = max(r.newest, i)
	r.worstAge = max(r.worstAge, m.arrived.Sub(r.due(i)))
}
