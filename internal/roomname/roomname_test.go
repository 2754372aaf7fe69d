package roomname

import (
	"strings"
	"testing"
)

func TestAURIThatLooksLikeAnotherGetsAWarning(t *testing.T) {
	for uri, want := range map[string]string{
		"demo://cafe\u0301":     `use "demo://café"`,
		"demo://lob\u200bby":    "U+200B",
		"demo://lobby\ufeff":    "U+FEFF",
		"demo://\u202alobby":    "U+202A",
		"demo://lob\u00adby":    "U+00AD",
		"demo://the\u00a0lobby": "U+00A0",
		"demo://lobby\u3164":    "U+3164",
		"room: demo://lobby":    "label",
		"demo://lobby.":         "punctuation",
		"demo://café":           "",
		"demo://the lobby":      "",
		"demo://会議室/مريم":       "",
		"wiki://Go_(language)":  "",
	} {
		if got := Warning(uri); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%+q: got %q, want %q", uri, got, want)
		}
	}
}
