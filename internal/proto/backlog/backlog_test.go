package backlog

import (
	"slices"
	"testing"
	"time"
)

const size = 64 << 10

var start = time.Unix(1000, 0)

func drain(l *Lane[int], now time.Time) (popped []int) {
	for m, ok := l.Pop(now); ok; m, ok = l.Pop(now) {
		popped = append(popped, m)
	}
	return popped
}

func TestAuthorsTakeTurnsAndEachKeepsItsOrder(t *testing.T) {
	l := New[int]("self", func() { t.Error("one was dropped") }).Open()
	for i, author := range []string{"loud", "loud", "loud", "quiet", "self"} {
		l.Push(start, author, i, 1)
	}
	if got, want := drain(l, start.Add(time.Hour)), []int{0, 3, 4, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("sent %v, want %v", got, want)
	}
}

func TestAFullLaneDropsTheOldestOfItsLoudestAuthor(t *testing.T) {
	dropped := 0
	l := New[int]("self", func() { dropped++ }).Open()
	l.Push(start, "quiet", -1, size)
	for i := range 1000 {
		l.Push(start, "loud", i, size)
	}
	got := drain(l, start)
	if got[0] != -1 || got[1] != dropped || got[len(got)-1] != 999 || len(got)*size > laneBytes {
		t.Errorf("sent %d, from %v to %d, and dropped %d", len(got), got[:2], got[len(got)-1], dropped)
	}
}

// run has the node send whenever it may, to lanes that take one broadcast in so
// many milliseconds, and returns how many each has sent and all have dropped.
func run(pace ...int) (sent []int, dropped int) {
	b := New[int]("self", func() { dropped++ })
	var lanes []*Lane[int]
	for range pace {
		lanes, sent = append(lanes, b.Open()), append(sent, 0)
	}
	for ms := range 60_000 {
		now := start.Add(time.Duration(ms) * time.Millisecond)
		congested := b.Congested()
		for i, l := range lanes {
			if !congested {
				l.Push(now, "self", ms, size)
			}
			if ms%pace[i] == 0 {
				if _, ok := l.Pop(now); ok {
					sent[i]++
				}
			}
		}
	}
	return sent, dropped
}

func TestTheFastestLaneSetsThePaceHoweverSlowAnotherIs(t *testing.T) {
	for _, slow := range []int{11, 50, 2000, 60_000} {
		if sent, _ := run(10, slow); sent[0] != 6000 {
			t.Errorf("beside a lane at %d ms the fast one sent %d, want 6000", slow, sent[0])
		}
	}
}

func TestANodeWhoseLanesAreAllSlowWaitsAndLosesNothing(t *testing.T) {
	if _, dropped := run(2000, 2100, 2200); dropped > 0 {
		t.Errorf("%d were dropped", dropped)
	}
}

func TestALeafSetsThePaceOnlyIfThereIsNoOtherLane(t *testing.T) {
	b := New[int]("self", func() { t.Error("one was dropped") })
	leaf, node := b.OpenLeaf(), b.Open()
	for i := 0; !b.Congested(); i++ {
		if i*size > congestedBytes {
			t.Fatal("the node keeps pace with its leaf")
		}
		node.Push(start, "self", i, size)
		leaf.Push(start, "self", i, size)
		leaf.Pop(start)
	}
	if node.Close(); b.Congested() {
		t.Error("it waits for an empty lane")
	}
	for range congestedBytes/size + 1 {
		leaf.Push(start, "self", 0, size)
	}
	if !b.Congested() {
		t.Error("it does not wait for its only lane")
	}
}

func TestLeavesTakeNoRoomFromOtherLanes(t *testing.T) {
	b := New[int]("self", func() { t.Error("one was dropped") })
	for range 64 {
		b.OpenLeaf()
	}
	node := b.Open()
	for i := range laneBytes / (size + overhead) {
		node.Push(start, "bo", i, size)
	}
}
