package relay

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Rate is bytes a second. A pointer to one is a command's flag.
type Rate int

// minRate lets a chunk through in half a second, and maxRate fits an int everywhere.
const minRate, maxRate = 8e3, 2e9

var (
	ratePattern = regexp.MustCompile(`(?i)^([0-9]*\.?[0-9]+) *([kmg]i?|)(b|bytes?|bits?|)(/s|/sec|ps|)$`)
	multiples   = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
)

// Set reads a rate such as 500kB, 2 MB/s, 10Mbit or 100Mbps. Zero is no limit.
func (r *Rate) Set(text string) error {
	parts := ratePattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return errors.New("want a rate such as 500kB/s, 2MB/s or 10Mbit/s")
	}
	value, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity, which is out of range
	value *= multiples[strings.ToLower(parts[2])]
	switch unit, per := parts[3], parts[4]; {
	case strings.HasPrefix(strings.ToLower(unit), "bit"), unit == "b" && strings.EqualFold(per, "ps"):
		value /= 8
	case unit == "b":
		return errors.New("b may mean bits or bytes: write bit or B")
	}
	if value != 0 && (value < minRate || value > maxRate) {
		return fmt.Errorf("that is %.0f bytes a second: want 8kB/s to 2GB/s, or 0 for no limit", value)
	}
	*r = Rate(value)
	return nil
}

// String is the reverse of [Rate.Set].
func (r *Rate) String() string { return strconv.Itoa(int(*r)) }

// Type names it in a command's help.
func (*Rate) Type() string { return "RATE" }
