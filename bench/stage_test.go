package main

import (
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A knownStage spends 100 bytes and 50 µs on each delivery, which takes its delay.
type knownStage struct {
	audience
	delay time.Duration
	// deaf is a member that receives nothing, unless it is 0.
	deaf       int
	deliveries atomic.Int64
}

func (s *knownStage) move(author int, cursor []byte) error {
	time.AfterFunc(s.delay, func() {
		for member := range s.members {
			if member != author && (member != s.deaf || s.deaf == 0) {
				s.deliveries.Add(1)
				s.received(member, numberOf(cursor))
			}
		}
	})
	return nil
}

func (s *knownStage) meter() (reading, error) {
	n := s.deliveries.Load()
	return reading{bytes: 100 * n, cpu: []time.Duration{time.Duration(n) * 50 * time.Microsecond}, spare: time.Since(time.Unix(0, 0))}, nil
}

func (s *knownStage) mustPlay(t *testing.T) outcome {
	t.Helper()
	o, err := s.play(s, load{5, 30}, 2*time.Second, 0)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestTurnsAddUpToTheKnownCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &knownStage{audience: audience{members: 20}, delay: 70 * ms}
		o := outcome{}.plus(s.mustPlay(t)).plus(s.mustPlay(t))
		if o.deliveries != 2*2*5*30*19 || o.bytesPerMove() != 100 || math.Abs(o.microsPerMove()-50) > 1e-6 ||
			together(o.receptions).ageMillis(99) != 70 || o.doubts("it") != nil {
			t.Errorf("%d deliveries: %v; doubts %q", o.deliveries, o, o.doubts("it"))
		}
	})
}

func TestLostMovesPutAMetTargetInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := (&knownStage{audience: audience{members: 20}, deaf: 19}).mustPlay(t)
		if result := atMost(200).judge(o.bytesPerMove(), o.doubts("it")); !strings.HasSuffix(result, "it delivered only 94.7%") {
			t.Errorf("the result is %q", result)
		}
	})
}

func TestSaturationIsADoubt(t *testing.T) {
	complete := []reception{{ages: []time.Duration{0}, delivered: 1}}
	for name, o := range map[string]outcome{
		"the machine": {window: time.Second, receptions: complete, cpu: []time.Duration{100 * ms}, spare: 50 * ms},
		"one process": {window: time.Second, receptions: complete, cpu: []time.Duration{100 * ms, 950 * ms}, spare: 400 * ms},
	} {
		if doubts := o.doubts("it"); len(doubts) != 1 || !strings.HasPrefix(doubts[0], name) {
			t.Errorf("with %s saturated, the doubts are %q", name, doubts)
		}
	}
}

func TestStragglerOfAnEarlierLoadIsNoDelivery(t *testing.T) {
	a := &audience{members: 3}
	_, first := a.begin(twoMovers())
	second := twoMovers()
	a.begin(second)
	a.received(2, first)
	if got := second.deliveries(0, never); got != 0 {
		t.Errorf("%d deliveries, want none", got)
	}
}

func TestCursorIs39Bytes(t *testing.T) {
	for _, number := range []int{firstNumber, firstNumber + 899, 2 * firstNumber} {
		if c := cursor(number); len(c) != 39 || numberOf(c) != number {
			t.Errorf("cursor %d is %s, of %d bytes", number, c, len(c))
		}
	}
}
