package ticket

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/presencenode/presence-node/ephemeral"
)

// None of these repeats the text, which may hold a secret.
var (
	errDamaged  = fmt.Errorf("%w ticket: it is cut short or damaged; copy the whole of it again", ephemeral.ErrInvalid)
	errHeadless = fmt.Errorf("%w ticket: its start is cut off or damaged; copy the whole of it again, from %s or %s on", ephemeral.ErrInvalid, prefix, ownedPrefix)
	errPageLink = fmt.Errorf("%w room: that is the link to a node's own page or API, and its token is private; "+
		"give the ticket that the page shows under Invite, or a URI such as demo://lobby", ephemeral.ErrInvalid)
)

// These match text in lower case.
var (
	// A word that starts as a ticket does, where a ticket would be: after a
	// label, or after the # of a link. Every body starts with a b, and the first release
	// took any other word that starts as an owned room's ticket for part of a URI.
	ticketInPlace = regexp.MustCompile(`(?:^\s*(?:ticket|invite|invitation):|:[^\pL\pN/:]+|#(?:\S*[=/])?)` +
		`(?:` + prefix + `[a-z0-9]*|` + ownedPrefix + `(?:b[a-z0-9]*)?)(?:$|[^\pL\pN_/-])`)
	// A word that is too long to be anything but a ticket, of any version.
	longTicket = regexp.MustCompile(`presence([0-9]+)x[a-z0-9]{48}`)
	anyTicket  = regexp.MustCompile(`presence([0-9]+)x`)
	prefixEnd  = regexp.MustCompile(`[12]x`)
	// Nothing but base32, after any label and what is left of the prefix.
	ticketTail = regexp.MustCompile(`^(?:\s*ticket:|[^:]*:\s)?[^\pL\pN]*((?:[a-z]*1x)?[a-z2-7]{24}[a-z2-7\s>]*)[^\pL\pN]*$`)
	// The bytes of a ticket start with the field that holds its URI.
	uriField = regexp.MustCompile(`^\n(?s:.{1,2})[a-z][a-z0-9+.-]+:`)
	nodeLink = regexp.MustCompile(`(?:http|ws)://(?:localhost|127[0-9.]+|\[::1\]):[0-9]+/[a-z]*\?token=[a-z0-9%+/=._~-]{16}`)
)

// HoldsSecret reports whether text holds a ticket, whole or not, or the link to a node's
// own page or API. Neither belongs in text that peers see, such as a name or a path.
func HoldsSecret(text string) bool {
	text = strings.ToLower(text)
	return longTicket.MatchString(text) || holdsTicketBody(lettersAndDigits(text)) || nodeLink.MatchString(text)
}

// mispasted says what text was meant to be, if it holds no whole ticket and is
// no room's name either. Much text has the form of a URI, as "Ticket: …" does,
// and would open an empty public room. Since any URI may be somebody's room, it
// takes more to refuse one of those than other text.
func mispasted(text string, isURI bool) error {
	text = strings.ToLower(text)
	letters := lettersAndDigits(text)
	ticket := longTicket.FindStringSubmatch(text)
	if ticket == nil && !isURI {
		ticket = anyTicket.FindStringSubmatch(letters)
	}
	hasBody := holdsTicketBody(letters)
	switch {
	case ticket != nil && !knownPrefix.MatchString(ticket[0]):
		return fmt.Errorf("%w ticket: it has version %.10s and this program reads versions 1 and 2; upgrade it", ephemeral.ErrInvalid, ticket[1])
	case ticket != nil, ticketInPlace.MatchString(text), isCutLink(text), hasBody && knownPrefix.MatchString(letters):
		return errDamaged
	case hasBody, isTicketTail(text):
		return errHeadless
	case nodeLink.MatchString(text):
		return errPageLink
	}
	return nil
}

// holdsTicketBody reports whether the end of a prefix is followed by what
// decodes as the start of a ticket.
func holdsTicketBody(letters string) bool {
	const enough = 128 // for the longest scheme that anyone uses
	for _, end := range prefixEnd.FindAllStringIndex(letters, -1) {
		if uriField.Match(decodeStart(letters[end[1]:min(end[1]+enough, len(letters))])) {
			return true
		}
	}
	return false
}

func isTicketTail(text string) bool {
	tail := ticketTail.FindStringSubmatch(text)
	return tail != nil && strings.ContainsAny(tail[1], "234567") // words have no digits
}
