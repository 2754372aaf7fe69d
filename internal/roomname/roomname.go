// Package roomname looks at a dataset URI as a person gave it. Peers compare URIs
// byte for byte, so one that only looks like another is a different room.
package roomname

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/presencenode/presence-node/ephemeral"
)

// Spells reports whether text is uri itself, rather than a ticket to it.
func Spells(text, uri string) bool {
	parsed, err := ephemeral.ParseURI(text)
	return err == nil && parsed == uri
}

var (
	label         = regexp.MustCompile(`^[^:]*:\s`)
	endOfSentence = regexp.MustCompile("[\\pL\\pN/][.,;\"'”’>`]$")
)

// Warning says why uri is probably not the room that was meant, or is empty.
func Warning(uri string) string {
	var fault, remedy string
	switch at := strings.IndexFunc(uri, unseen); {
	case at >= 0:
		fault = fmt.Sprintf("holds %U, which does not show or passes for a space", []rune(uri[at:])[0])
		remedy = "type it again"
	case !norm.NFC.IsNormalString(uri):
		fault = "holds a decomposed accent, or another character that is not in Unicode's usual form (NFC)"
		remedy = fmt.Sprintf("use %.200q", norm.NFC.String(uri))
	case label.MatchString(uri):
		fault, remedy = "starts with what looks like a label", "leave that out"
	case endOfSentence.MatchString(uri):
		fault, remedy = "ends in punctuation", "leave that out"
	default:
		return ""
	}
	return fmt.Sprintf("the URI %+.200q %s, so it is a different room from the one that it looks like; unless that is meant, %s", uri, fault, remedy)
}

func unseen(r rune) bool {
	return r != ' ' && unicode.In(r, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
