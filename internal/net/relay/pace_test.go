package relay

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const paced Rate = 400_000

// press has so many circuits of each room send all they can for 20 s, while meanwhile runs.
// It returns the bytes a second that each room got.
func press(t *testing.T, circuits map[string]int, meanwhile func(*pacer)) map[string]float64 {
	const seconds = 20
	ctx, cancel := context.WithTimeout(t.Context(), seconds*time.Second)
	defer cancel()
	p, sent := newPacer(paced), map[string]*atomic.Int64{}
	p.allows(p.limiter.Burst())
	var senders sync.WaitGroup
	for room, count := range circuits {
		total := new(atomic.Int64)
		sent[room] = total
		for range count {
			senders.Go(func() {
				for p.allows(chunkBytes) || p.wait(ctx, room, chunkBytes) == nil {
					total.Add(chunkBytes)
				}
			})
		}
	}
	meanwhile(p)
	senders.Wait()
	if len(p.rooms) != 0 {
		t.Errorf("the pacer still has the rooms %v", p.rooms)
	}
	rates := map[string]float64{}
	for room, total := range sent {
		rates[room] = float64(total.Load()) / seconds
	}
	return rates
}

func TestRoomsShareALimitEquallyHoweverManyCircuitsTheyHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rates := press(t, map[string]int{"pair": 1, "team": 10, "crowd": 200}, func(*pacer) {})
		for room, got := range rates {
			if share := float64(paced) / 3; math.Abs(got-share) > share/50 {
				t.Errorf("the %s gets %.0f B/s, want a third of %d", room, got, paced)
			}
		}
	})
}

func TestAQuietRoomHardlyWaitsBesideAHeavyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const chunkTime = chunkBytes * time.Second / time.Duration(paced)
		rates := press(t, map[string]int{"crowd": 200}, func(p *pacer) {
			// The heavy room's own pulses do not queue either.
			for room, size := range map[string]int{"quiet": chunkBytes, "crowd": sparseBytes} {
				time.Sleep(time.Second)
				began := time.Now()
				if err := p.wait(t.Context(), room, size); err != nil || time.Since(began) > 2*chunkTime {
					t.Errorf("%d bytes of the %s room wait %v: %v", size, room, time.Since(began), err)
				}
			}
		})
		if got := rates["crowd"]; got < 0.99*float64(paced) || got > float64(paced) {
			t.Errorf("the heavy room gets %.0f B/s, want the rest of %d", got, paced)
		}
	})
}
