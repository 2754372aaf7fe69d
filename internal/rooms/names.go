package rooms

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
)

// defaultName is that of an owner who gives none, and has no profile's to use.
const defaultName = "Owner"

// maxListed is how many seats an error names.
const maxListed = 12

var isSeatID = regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString

// checkName returns a name as it goes on a pass.
func checkName(name string) (string, error) {
	if !utf8.ValidString(name) {
		return "", fmt.Errorf("%w name %.80q: it is not UTF-8", ephemeral.ErrInvalid, name)
	}
	name = norm.NFC.String(strings.TrimSpace(name))
	if err := envelope.CheckName(name); err != nil {
		return "", fmt.Errorf("%w name %.80q: %w", ephemeral.ErrInvalid, name, err)
	}
	if isSeatID(strings.ToLower(name)) { // the seat with that id could not be told from it, to remove it
		return "", fmt.Errorf("%w name %q: it has the form of a seat's id", ephemeral.ErrInvalid, name)
	}
	return name, nil
}

// SameName reports whether a person would take two names for one.
func SameName(a, b string) bool {
	fold := func(name string) string {
		return norm.NFC.String(cases.Fold().String(strings.Join(strings.Fields(name), " ")))
	}
	return fold(a) == fold(b)
}

// findSeat returns the seat that the owner means to remove. A name stands for the one seat
// that has it and has not ended, or else for the latest, so that a removal can be handed over
// again. An id need not be listed, since another device may have issued it.
func findSeat(uri string, seats []Seat, text string) (Seat, error) {
	id := strings.ToLower(text)
	matches := slices.DeleteFunc(slices.Clone(seats[1:]), func(s Seat) bool { return s.Seat != id && !SameName(s.Name, text) })
	good := slices.DeleteFunc(slices.Clone(matches), Seat.ended)
	switch {
	case len(good) > 1:
		return Seat{}, fmt.Errorf("%w name %.80q: %d seats have it, so give an id: %s", ephemeral.ErrInvalid, text, len(good), list(good, true))
	case len(good) == 1:
		return good[0], nil
	case len(matches) > 0:
		return matches[len(matches)-1], nil
	case id == admission.OwnerSeat || SameName(seats[0].Name, text):
		return Seat{}, fmt.Errorf("%w: %q is the owner of %s, who cannot be removed", ephemeral.ErrForbidden, seats[0].Name, uri)
	case isSeatID(id):
		return Seat{Member: ephemeral.Member{Seat: id}}, nil
	}
	known := cmp.Or(list(slices.DeleteFunc(seats[1:], Seat.ended), false), "none")
	return Seat{}, fmt.Errorf("%w name %.80q: no seat of %s that this device issued has that name or id; it has %s", ephemeral.ErrInvalid, text, uri, known)
}

func list(seats []Seat, byID bool) string {
	var items []string
	for _, s := range seats[:min(len(seats), maxListed)] {
		item := strconv.Quote(s.Name)
		if byID {
			item = fmt.Sprintf("%s (%s)", s.Seat, s.Role)
		}
		items = append(items, item)
	}
	if len(seats) > maxListed {
		items = append(items, "…")
	}
	return strings.Join(items, ", ")
}

var wholeDays = regexp.MustCompile(`^([0-9]{1,4})([dw])(.*)$`)

// ParseExpiry reads a Go duration above zero, which may start with days or weeks, as in 7d.
func ParseExpiry(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	var days time.Duration
	rest := strings.Join(strings.Fields(text), "")
	if strings.HasSuffix(rest, "M") {
		return 0, fmt.Errorf("%w expiry %.40q: M could be minutes or months; write m for minutes, or days as in 30d", ephemeral.ErrInvalid, text)
	}
	rest = strings.ToLower(rest)
	if match := wholeDays.FindStringSubmatch(rest); match != nil {
		count, _ := strconv.Atoi(match[1]) // it is digits
		days, rest = time.Duration(count)*day, cmp.Or(match[3], "0")
		if match[2] == "w" {
			days *= 7
		}
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || days+d <= 0 {
		return 0, fmt.Errorf("%w expiry %.40q: want a time from now, such as 90m, 12h, 7d or 2w", ephemeral.ErrInvalid, text)
	}
	return days + d, nil
}
