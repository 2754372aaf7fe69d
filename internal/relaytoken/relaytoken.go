// Package relaytoken is the tokens that get a node into a closed relay: what one may be,
// and the files that hold them. The local API keeps its access token in such a file too.
// No error of its own quotes a token.
package relaytoken

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/textfile"
)

const (
	// MaxHeld is how many tokens a node, a ticket or a room has. A relay may have more.
	MaxHeld = 8
	// maxInFile bounds the proofs that a relay works out for each node.
	maxInFile          = 256
	minBytes, maxBytes = 16, 128
)

var note = regexp.MustCompile(`(^|[\s\pZ])#.*`)

// Check refuses a list that a node, a ticket or a room could not have.
func Check(tokens []string) error {
	if len(tokens) > MaxHeld {
		return fmt.Errorf("%w relay tokens: there are %d, limit %d", ephemeral.ErrInvalid, len(tokens), MaxHeld)
	}
	for _, token := range tokens {
		if err := check(token); err != nil {
			return fmt.Errorf("%w relay token: it %w", ephemeral.ErrInvalid, err)
		}
	}
	return nil
}

func check(token string) error {
	switch {
	case !utf8.ValidString(token) || strings.ContainsFunc(token, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("is not plain text")
	case strings.TrimSpace(token) != token:
		return errors.New("starts or ends with white space")
	case note.MatchString(token):
		return errors.New("has a # that would begin a note in the relay's file")
	// Tickets carry tokens, so the wrong file must not pass for them.
	case strings.HasPrefix(token, "-----") || strings.HasPrefix(token, "{"):
		return errors.New("looks like part of a key or a certificate")
	case len(token) < minBytes || len(token) > maxBytes:
		return fmt.Errorf("is %d bytes, and a token has %d to %d; make one with: openssl rand -hex 16", len(token), minBytes, maxBytes)
	}
	return nil
}

// Merge returns a new list of up to [MaxHeld] different tokens, the first lists' first.
func Merge(lists ...[]string) (merged []string) {
	for _, token := range slices.Concat(lists...) {
		if len(merged) < MaxHeld && !slices.Contains(merged, token) {
			merged = append(merged, token)
		}
	}
	return merged
}

// Parse reads one token from each line, and requires some. A # at the start of a line or
// after white space begins a note.
func Parse(text string) (tokens []string, err error) {
	for i, line := range strings.Split(text, "\n") {
		token := strings.TrimSpace(note.ReplaceAllString(strings.TrimSpace(line), ""))
		if token == "" || slices.Contains(tokens, token) {
			continue
		}
		if err := check(token); err != nil {
			return nil, fmt.Errorf("line %d %w", i+1, err)
		}
		if tokens = append(tokens, token); len(tokens) > maxInFile {
			return nil, fmt.Errorf("it has over %d tokens", maxInFile)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("it has no token")
	}
	return tokens, nil
}

// ReadFile is [Parse] for a named file.
func ReadFile(name string) ([]string, error) { return readFile(name, "relay token") }

// ReadAccessToken returns the local API's token, which is the only one in its file.
func ReadAccessToken(name string) (string, error) {
	tokens, err := readFile(name, "access token")
	if err != nil {
		return "", err
	}
	if len(tokens) > 1 {
		return "", fmt.Errorf("%w token file %q: it has %d tokens, and the local API takes one", ephemeral.ErrInvalid, name, len(tokens))
	}
	return tokens[0], nil
}

func readFile(name, what string) ([]string, error) {
	text, err := textfile.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("reading the %s from %q: %w", what, name, err)
	}
	tokens, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%w token file %q: %w", ephemeral.ErrInvalid, name, err)
	}
	return tokens, nil
}

// MakeFile writes a new token to a file of mode 0600, unless that exists. The file appears
// with its token in it, so processes that start together all read the same.
func MakeFile(name string) (made bool, err error) {
	if _, err := os.Lstat(name); err == nil {
		return false, nil
	}
	draft := name + "." + rand.Text()
	if err = writeNew(draft); err == nil {
		defer os.Remove(draft)
		err = os.Link(draft, name) // unlike a rename, it replaces nothing
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = writeNew(name) // some file systems have no links
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("making the token file: %w", err)
	}
	return err == nil, nil
}

func writeNew(name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, rand.Text())
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
