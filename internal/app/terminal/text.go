// Package terminal shows a room to a person: as a live view, as a table, and as
// text in which a peer can hide no command to the terminal.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain spells out what a terminal would obey rather than show: control
// characters, line separators and direction overrides as \uXXXX, and bytes that
// are not UTF-8 as \xXX. One line of JSON stays JSON, with the same meaning.
func Plain(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case r >= ' ' && r <= '~': // most text, spared the search below
			out.WriteByte(text[0])
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}
