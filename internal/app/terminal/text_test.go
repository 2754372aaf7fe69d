package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestPlain(t *testing.T) {
	for text, want := range map[string]string{
		"<b>Zoë</b> 李 مريم 👩\u200d💻": "<b>Zoë</b> 李 مريم 👩\u200d💻",
		"\x1b[2J\r\n\t\x7f":          `\u001b[2J\u000d\u000a\u0009\u007f`,
		"\u009b31m\u2028":            `\u009b31m\u2028`,
		"\u202eana\u2066\u200f":      `\u202eana\u2066\u200f`,
		"\x9b\xff\ufffd":             `\x9b\xff` + "\ufffd",
	} {
		if got := Plain(text); got != want {
			t.Errorf("Plain(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzPlain(f *testing.F) {
	f.Add("\x1b]52;c;eA==\a\\\u202e\u0085\x7f")
	f.Add("\xc2\x1b\x9b")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Plain(text); !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("Plain(%q) = %q", text, got)
		}
		text = strings.ToValidUTF8(text, "")
		line, _ := json.Marshal(text)
		var got string
		if err := json.Unmarshal([]byte(Plain(string(line))), &got); err != nil || got != text {
			t.Errorf("as JSON, %q became %q (%v)", text, got, err)
		}
	})
}
