package tasks

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestQueuedCallsRunInOrderAndWithoutTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Guard
		var order []string
		note := func(name string) {
			g.Lock()
			order = append(order, name)
			g.Unlock()
		}
		go func() {
			g.Lock()
			g.Later(func() { time.Sleep(time.Second); note("slow") })
			g.Unlock()
		}()
		synctest.Wait()

		g.Lock()
		g.Later(func() { note("second") })
		g.UnlockAndWait()
		note("after")
		if want := []string{"slow", "second", "after"}; !slices.Equal(order, want) {
			t.Errorf("got %q, want %q", order, want)
		}
	})
}
