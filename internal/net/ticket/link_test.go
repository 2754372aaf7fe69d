package ticket

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
)

var linked = Ticket{
	Dataset: ephemeral.Dataset{URI: "demo://lobby", Secret: []byte("sixteen or more bytes")}, Relays: []string{},
	Addrs: []string{"/ip4/127.0.0.1/tcp/1/ws/p2p/12D3KooWH9UDjbcoZytP1c493ZZYo9c5ep3mepff5LTu2wYtPQHM"},
}

func TestPageURLs(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://example.org":              "https://example.org/",
		"https://example.org:8443/a/?b=c":  "https://example.org:8443/a/?b=c",
		"http://localhost:5173/index.html": "http://localhost:5173/index.html",
		"http://app.localhost":             "http://app.localhost/",
		"http://[::1]:80/":                 "http://[::1]:80/",
	} {
		if got, err := ParsePageURL(" " + text + "\r\n"); got != want || err != nil {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
	for want, texts := range map[string][]string{
		"want one such as": {"", "example.org", "https:example.org", "https://", "javascript:alert(1)", "file:///index.html", "https://a:99999", "https://a/b c", `https://a/\b`, "https://a/?\u202e"},
		"must be https":    {"http://example.org", "http://192.168.1.2", "http://localhost.example.org", "http://notlocalhost"},
		"fragment":         {"https://example.org/#", linked.Link("https://example.org/")},
		"password":         {"https://ana:hunter2@example.org", "http://localhost@example.org"},
		"holds a ticket":   {"https://example.org/" + linked.String(), "http://127.0.0.1:7420/?token=hunter2hunter2hunter2"},
		"limit 2048":       {"https://example.org/" + strings.Repeat("é", 1000)},
	} {
		for _, text := range texts {
			_, err := ParsePageURL(text)
			if !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || HoldsSecret(err.Error()) {
				t.Errorf("%.80q gives %v, want %q", text, err, want)
			}
		}
	}
}

func TestALinkThatEndsBeforeItsTicketOpensNoRoom(t *testing.T) {
	link := linked.Link("https://example.org/")
	for end := strings.Index(link, "=") + 1; end < len(link); end++ {
		if got, err := Parse(link[:end]); !errors.Is(err, errDamaged) {
			t.Errorf("%s gives %v and %v", link[:end], got.Dataset, err)
		}
	}
	if _, err := Parse("https://tracker.example.org/#ticket=12"); err != nil {
		t.Errorf("a URI is refused: %v", err)
	}
}

func TestPlainWebSocketServesOnlyAPageOnLocalhost(t *testing.T) {
	if linked.OpensIn("https://example.org/") || !linked.OpensIn("http://localhost/") {
		t.Error("it is taken the other way")
	}
}

func FuzzPageURL(f *testing.F) {
	for _, text := range []string{"https://example.org", "http://localhost:1/a?b", "https://bücher.example/presence1x/ü", "https://[::1%25a]/%zz"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		page, err := ParsePageURL(text)
		if err != nil {
			return
		}
		if again, err := ParsePageURL(page); again != page {
			t.Errorf("%q gives %q, and then %q and %v", text, page, again, err)
		}
		if got, err := Parse(linked.Link(page)); !reflect.DeepEqual(got, linked) {
			t.Errorf("the link to %q gives %v and %v", page, got, err)
		}
	})
}
