package rooms

import (
	"errors"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

const day = 24 * time.Hour

var expiries = map[string]time.Duration{
	"90m": 90 * time.Minute, "1.5h": 90 * time.Minute, "12H": 12 * time.Hour, "7d": 7 * day, " 7 D ": 7 * day,
	"2w": 14 * day, "1d12h": 36 * time.Hour, "0d1s": time.Second, "9999w": 9999 * 7 * day,
	// These are refused.
	"": 0, "7": 0, "0": 0, "0d": 0, "-1h": 0, "1d-1h": 0, "1.5d": 0, "7 days": 0, "6M": 0, "6mo": 0, "1y": 0,
	"2027-01-01": 0, "10000d": 0, "9999w2000000h": 0,
}

func TestParseExpiry(t *testing.T) {
	for text, want := range expiries {
		if got, err := ParseExpiry(text); got != want || errors.Is(err, ephemeral.ErrInvalid) != (want == 0) {
			t.Errorf("%q gives %v and the error %v, want %v", text, got, err, want)
		}
	}
}

// Zero would mean a seat that never expires.
func FuzzParseExpiry(f *testing.F) {
	for text := range expiries {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseExpiry(text)
		if err != nil {
			wantError(t, err, ephemeral.ErrInvalid)
			return
		}
		if again, err := ParseExpiry(d.String()); d <= 0 || again != d {
			t.Errorf("%q gives %v, and that gives %v and the error %v", text, d, again, err)
		}
	})
}
