package localapi

import "testing"

func TestRunIDTellsARestartFromAReconnect(t *testing.T) {
	story(t, func(w world) {
		runID := func(s *Server) string { return notified[Ready](w.window(s), "ready")[0].RunID }
		first := w.node(Config{})
		restarted := New(Config{Node: first.node})
		defer restarted.Close()
		if id := runID(first); id == "" || id != runID(first) || id == runID(restarted) {
			t.Errorf("the run ids are %q and %q, and %q after a restart", id, runID(first), runID(restarted))
		}
	})
}
