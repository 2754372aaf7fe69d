package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/sim"
)

// Report shrinks a history that fails, and returns its transcript with the failure
// as a comment.
func Report(h History) string {
	h, failure := Shrink(h)
	return fmt.Sprintf("# %v\n%v", failure, h)
}

// Shrink returns the simplest history that it finds to fail the same check, and how
// that fails.
func Shrink(h History) (History, *Failure) {
	failure := Play(h, nil)
	for shrunk := failure != nil; shrunk; {
		shrunk = false
		for _, simplify := range simplifications {
			for i := 0; ; {
				simpler, more := simplify(h.clone(), i)
				if !more {
					break
				}
				if simpler.String() == h.String() {
					i++
				} else if f := Play(simpler, nil); f != nil && f.Check == failure.Check {
					h, failure, shrunk = simpler, f, true
				} else {
					i++
				}
			}
		}
	}
	return h, failure
}

func (h History) clone() History {
	h.Steps = slices.Clone(h.Steps)
	for i := range h.Steps {
		h.Steps[i].Who = slices.Clone(h.Steps[i].Who)
	}
	return h
}

// Each simplification changes a history in the ith of its ways, or reports that it
// has not so many.
var simplifications = []func(h History, i int) (History, bool){
	withoutStep, withoutClient, withoutSubject, withCleanerNetwork, withPlainerVerb, withRounderTime,
	withoutOwner, withPlainerSeat,
}

// withoutStep goes backwards, since a late step is the likeliest not to matter.
func withoutStep(h History, i int) (History, bool) {
	at := len(h.Steps) - 1 - i
	if at >= 0 {
		h.Steps = slices.Delete(h.Steps, at, at+1)
	}
	return h, at >= 0
}

// withoutClient has those that it invited join by its own inviter.
func withoutClient(h History, i int) (History, bool) {
	if i >= len(h.Steps) {
		return h, false
	}
	if start := h.Steps[i]; start.Verb.starts() && start.Other != Nobody {
		gone := start.Who[0]
		for j := range h.Steps {
			s := &h.Steps[j]
			if s.Who = slices.DeleteFunc(slices.Clone(s.Who), func(c Client) bool { return c == gone }); s.Other == gone {
				s.Other = start.Other
			}
		}
		h.Steps = slices.DeleteFunc(h.Steps, func(s Step) bool { return len(s.Who) == 0 && s.Verb != Heals })
	}
	return h, true
}

func withoutSubject(h History, i int) (History, bool) {
	for j := range h.Steps {
		switch s := &h.Steps[j]; {
		case len(s.Who) < 2:
		case i < len(s.Who):
			s.Who = slices.Delete(s.Who, i, i+1)
			return h, true
		default:
			i -= len(s.Who)
		}
	}
	return h, false
}

func withCleanerNetwork(h History, i int) (History, bool) {
	switch q := &h.Quality; i {
	case 0:
		*q = sim.Quality{Latency: 20 * time.Millisecond}
	case 1:
		q.Miss = 0
	case 2:
		q.Loss = 0
	case 3:
		q.Reorder = 0
	case 4:
		q.Jitter = 0
	default:
		return h, false
	}
	return h, true
}

var plainerVerbs = map[Verb]Verb{
	JoinsConfigured: Joins, JoinsPlain: Joins, JoinsFlooding: Joins, JoinsLeaf: Joins, Observes: Joins,
	Resets: Crashes, Sleeps: Pauses, Types: Moves, Teases: Withholds,
}

func withPlainerVerb(h History, i int) (History, bool) {
	if i < len(h.Steps) && plainerVerbs[h.Steps[i].Verb] != "" {
		h.Steps[i].Verb = plainerVerbs[h.Steps[i].Verb]
	}
	return h, i < len(h.Steps)
}

func withRounderTime(h History, i int) (History, bool) {
	if i < len(h.Steps) {
		if at := h.Steps[i].At.Truncate(time.Second); i == 0 || at >= h.Steps[i-1].At {
			h.Steps[i].At = at
		}
	}
	return h, i < len(h.Steps)
}

func withoutOwner(h History, i int) (History, bool) {
	h.Owned, h.Steps = false, slices.DeleteFunc(h.Steps, func(s Step) bool { return s.Verb.needsOwner() })
	return h, i == 0
}

// withPlainerSeat has three ways for each step: a member's role, no expiry, and a rounder one.
func withPlainerSeat(h History, i int) (History, bool) {
	const ways = 3
	if i/ways >= len(h.Steps) {
		return h, false
	}
	switch s := &h.Steps[i/ways]; {
	case s.Verb != GetsSeat:
	case i%ways == 0:
		s.Key = member
	case i%ways == 1:
		s.Span = 0
	default:
		s.Span = s.Span.Truncate(time.Second)
	}
	return h, true
}
