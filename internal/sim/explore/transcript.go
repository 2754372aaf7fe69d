package explore

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/presencenode/presence-node/internal/sim"
)

const headFormat = "seed %d latency %s jitter %s loss %g reorder %g miss %g"

// ownedMark ends the head of a room that has an owner.
const ownedMark = " owned"

// String returns the history as a transcript, which [Parse] reads:
//
//	seed 7 latency 20ms jitter 0s loss 0 reorder 0 miss 0.05
//	0s a joins
//	1.5s b,c joins a
//	40s a parts
//	1m50s heals
func (h History) String() string {
	q := h.Quality
	lines := []string{fmt.Sprintf(headFormat, h.Seed, q.Latency, q.Jitter, q.Loss, q.Reorder, q.Miss)}
	if h.Owned {
		lines[0] += ownedMark
	}
	for _, step := range h.Steps {
		lines = append(lines, step.String())
	}
	return strings.Join(lines, "\n") + "\n"
}

func (s Step) String() string {
	names := make([]string, len(s.Who))
	for i, c := range s.Who {
		names[i] = c.String()
	}
	words := []string{s.At.String(), strings.Join(names, ","), string(s.Verb), s.Key}
	if s.Other != Nobody {
		words = append(words, s.Other.String())
	}
	if s.Span != 0 || s.Verb == Skews {
		words = append(words, s.Span.String())
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// Parse reads a transcript. It skips empty lines, and all that follows a #.
func Parse(transcript string) (History, error) {
	var h History
	headed := false
	for i, line := range strings.Split(strings.TrimPrefix(transcript, "\ufeff"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		var err error
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case headed:
			err = h.parseStep(words)
		default:
			headed, err = true, h.parseHead(strings.Join(words, " "))
		}
		if err != nil {
			return History{}, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if !headed {
		return History{}, errors.New("the transcript is empty")
	}
	return h, nil
}

func (h *History) parseHead(line string) error {
	var latency, jitter string
	var q sim.Quality
	line, h.Owned = strings.CutSuffix(line, ownedMark)
	if _, err := fmt.Sscanf(line, headFormat, &h.Seed, &latency, &jitter, &q.Loss, &q.Reorder, &q.Miss); err != nil {
		return fmt.Errorf("want the form %q: %w", headFormat, err)
	}
	for _, chance := range []float64{q.Loss, q.Reorder, q.Miss} {
		if valid := chance >= 0 && chance <= 1; !valid {
			return fmt.Errorf("the chance %g is not from 0 to 1", chance)
		}
	}
	var latencyErr, jitterErr error
	q.Latency, latencyErr = parseTime(latency)
	q.Jitter, jitterErr = parseTime(jitter)
	h.Quality = q
	return errors.Join(latencyErr, jitterErr)
}

const longestHistory = 24 * time.Hour

func parseTime(word string) (time.Duration, error) {
	d, err := time.ParseDuration(word)
	if err == nil && (d < 0 || d > longestHistory) {
		err = fmt.Errorf("the time %v is not from 0 to %v", d, longestHistory)
	}
	return d, err
}

var validName = regexp.MustCompile(`^[a-z]{1,2}$`)

func parseClient(name string) (Client, error) {
	if !validName.MatchString(name) {
		return Nobody, fmt.Errorf("%q is no client's name: want a to zz", name)
	}
	return clientNamed(name), nil
}

func (h *History) parseStep(words []string) (err error) {
	s := Step{Other: Nobody}
	if s.At, err = parseTime(words[0]); err != nil {
		return err
	}
	if len(h.Steps) > 0 && s.At < h.Steps[len(h.Steps)-1].At {
		return fmt.Errorf("%v is earlier than the step before", s.At)
	}
	switch {
	case len(words) == 2 && Verb(words[1]) == Heals:
		s.Verb = Heals
	case len(words) > 2 && Verb(words[2]).needsOwner() && !h.Owned:
		err = fmt.Errorf("%s needs a room with an owner: end the first line with%s", words[2], ownedMark)
	case len(words) == 5 && Verb(words[2]) == GetsSeat:
		if s.Span, err = parseTime(words[4]); err == nil {
			err = s.parseSentence(words[1], GetsSeat, words[3])
		}
	case len(words) == 3 || len(words) == 4:
		err = s.parseSentence(words[1], Verb(words[2]), strings.Join(words[3:], ""))
	default:
		err = errors.New("want a time, clients, a verb and maybe its object")
	}
	h.Steps = append(h.Steps, s)
	return err
}

func (s *Step) parseSentence(who string, verb Verb, object string) (err error) {
	for name := range strings.SplitSeq(who, ",") {
		c, err := parseClient(name)
		if err != nil {
			return err
		}
		s.Who = append(s.Who, c)
	}
	switch s.Verb = verb; verb {
	case Joins, JoinsConfigured, JoinsPlain, JoinsFlooding, JoinsLeaf, Observes:
		if object != "" {
			s.Other, err = parseClient(object)
		}
	case Mutes, Cuts, Shares, Removes:
		s.Other, err = parseClient(object)
	case GetsSeat:
		if s.Key = object; object != member && object != viewer && object != rogue {
			err = fmt.Errorf("%q is no role: want %s, %s or %s", object, member, viewer, rogue)
		}
	case Skews:
		if s.Span, err = time.ParseDuration(object); err == nil && s.Span.Abs() > maxSkew {
			err = fmt.Errorf("a clock is wrong by %v, limit %v", s.Span, maxSkew)
		}
	case Claims, Releases, Points, Retains, Clears:
		if s.Key = object; object == "" {
			err = fmt.Errorf("%s needs a key", verb)
		}
	case Quits, Crashes, Resets, Pauses, Sleeps, Wakes, Hides, Vanishes, Shows, Moves, Types, Says, Withholds, Teases, Parts, Returns, Forgets:
		if object != "" {
			err = fmt.Errorf("%s takes no object, and has %q", verb, object)
		}
	default:
		err = fmt.Errorf("%q is no verb that clients take", verb)
	}
	return err
}
