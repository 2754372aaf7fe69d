package identity

import (
	"maps"
	"sync"
	"time"
)

// sequences keeps numbering rising for a whole epoch. A sequence resumes at the
// milliseconds since the epoch began, which anyone can work out, so only those
// that have outrun that clock need to be remembered.
type sequences struct {
	started time.Time
	before  uint64 // milliseconds of the epoch that had passed by then

	mu    sync.Mutex
	clock uint64
	ahead map[string]uint64
}

func newSequences(epoch uint64) *sequences {
	now := time.Now()
	return &sequences{started: now, before: max(uint64(max(now.UnixMilli(), 0)), epoch) - epoch, ahead: map[string]uint64{}}
}

// tick needs s.mu.
func (s *sequences) tick() {
	s.clock = max(s.clock, s.before+uint64(max(time.Since(s.started).Milliseconds(), 0)))
}

// Sequence is for a backend that numbers its messages, as in one dataset. It
// returns a number to count on from, and a function to give the last one used to.
// Numbers under one name then rise for the whole epoch, from one node to the next,
// and show nothing of those under another.
func (id *Identity) Sequence(name string) (start uint64, suspend func(last uint64)) {
	s := id.sequences
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tick()
	return max(s.clock, s.ahead[name]), func(last uint64) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tick()
		s.ahead[name] = max(s.ahead[name], last)
		maps.DeleteFunc(s.ahead, func(_ string, last uint64) bool { return last <= s.clock })
	}
}
