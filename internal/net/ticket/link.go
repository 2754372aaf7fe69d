package ticket

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/hostopts"
)

const (
	// linkMark comes between a page's address and a ticket. A browser sends no server a fragment.
	linkMark        = "#ticket="
	maxPageURLBytes = 2048
)

// ParsePageURL checks the address of a page that is to be given tickets, and returns it in its
// usual form. Its errors do not repeat the text, which may hold a secret.
func ParsePageURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	problem := ""
	switch {
	case len(text) > maxPageURLBytes:
		problem = fmt.Sprintf("it is %d bytes, limit %d", len(text), maxPageURLBytes)
	case strings.Contains(text, "#"):
		problem = "it has a fragment, which is where the ticket goes; leave out the # and what follows"
	case err != nil || u.Hostname() == "" || !isPort(u.Port()) || u.Scheme != "https" && u.Scheme != "http" || !isOneWord(text):
		problem = "want one such as https://example.org/room/"
	case u.User != nil:
		problem = "it has a user name or a password, which every link would give away"
	case u.Scheme == "http" && !isLocalhost(u.Hostname()):
		problem = "it must be https, or http on localhost; otherwise anyone on the way could change the page, and browsers give it no cryptography"
	case HoldsSecret(text):
		problem = "it holds a ticket, or the token of a node's own page; give the address of the static page"
	}
	if problem != "" {
		return "", fmt.Errorf("%w page URL: %s", ephemeral.ErrInvalid, problem)
	}
	if u.Path == "" {
		u.Path = "/"
	}
	// Escapes may have lengthened it, and what is stored must pass again.
	if text = u.String(); len(text) > maxPageURLBytes {
		return ParsePageURL(text)
	}
	return text, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && port > 0
}

func isOneWord(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(` \"<>`, r) })
}

func isLocalhost(name string) bool {
	ip, _ := netip.ParseAddr(name)
	return ip.IsLoopback() || strings.HasSuffix("."+strings.ToLower(name), ".localhost")
}

// Link returns the ticket as a link to a page that [ParsePageURL] has checked. [Parse] reads that too.
func (t Ticket) Link(pageURL string) string { return pageURL + linkMark + t.String() }

// OpensIn reports whether the ticket has an address that a browser can dial from that page.
func (t Ticket) OpensIn(pageURL string) bool {
	addrs := slices.Concat(t.Addrs, t.Relays)
	isPlainWebSocket := func(text string) bool { return strings.Contains(text, "/ws/p2p/") }
	return ForBrowsers(addrs) || strings.HasPrefix(pageURL, "http:") && slices.ContainsFunc(addrs, isPlainWebSocket)
}

// ForBrowsers reports whether a page that was served by https can dial any of addrs.
func ForBrowsers(addrs []string) bool {
	return slices.ContainsFunc(addrs, func(text string) bool {
		addr, err := ma.NewMultiaddr(text)
		return err == nil && hostopts.ForBrowsers(addr)
	})
}

// isCutLink reports whether text is a link that ends before its ticket has properly begun.
func isCutLink(text string) bool {
	page, rest, found := strings.Cut(strings.TrimSpace(text), linkMark)
	return found && strings.HasPrefix(page, "http") && (strings.HasPrefix(prefix, rest) || strings.HasPrefix(ownedPrefix, rest))
}
