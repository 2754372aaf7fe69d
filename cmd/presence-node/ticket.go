package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/roomname"
	"github.com/presencenode/presence-node/internal/textfile"
	"github.com/presencenode/presence-node/p2p"
)

// readTicket reads a ROOM argument.
func readTicket(room string) (p2p.Ticket, error) {
	where := ""
	if name, ok := strings.CutPrefix(room, "@"); ok {
		text, err := textfile.ReadFile(name)
		if err != nil {
			return p2p.Ticket{}, fmt.Errorf("reading the room from %q: %w", name, err)
		}
		room, where = string(text), name+": "
	}
	ticket, err := p2p.ParseTicket(room)
	if errors.Is(err, ephemeral.ErrNoDataset) {
		err = invalidf("room: it is empty; give a URI such as demo://lobby, or a ticket")
	}
	if err != nil && where == "" && isFileName(room) {
		err = invalidf("room %.200q: that is the name of a file; to read the room from it, give %q", room, "@"+room)
	}
	if err != nil {
		return ticket, fmt.Errorf("%s%w", where, err)
	}
	// A ticket leads to its issuer's room, however that is spelled.
	if warning := roomname.Warning(ticket.Dataset.URI); warning != "" && roomname.Spells(room, ticket.Dataset.URI) {
		warn(where + warning)
	}
	return ticket, nil
}

// readRoom also gives it the secret of --secret-file.
func (f *nodeFlags) readRoom(room string) (p2p.Ticket, error) {
	ticket, err := readTicket(room)
	if err != nil {
		return ticket, err
	}
	if err := f.readSecret(); err != nil || f.secret == nil {
		return ticket, err
	}
	if len(ticket.Dataset.Secret) > 0 && !bytes.Equal(ticket.Dataset.Secret, f.secret) {
		return ticket, invalidf("--secret-file: the ticket holds another secret; give one or the other")
	}
	ticket.Dataset.Secret = f.secret
	return ticket, nil
}

// isFileName reports whether text that is no room names a file, or is meant to.
func isFileName(text string) bool {
	info, err := os.Stat(text)
	if err != nil {
		return strings.EqualFold(filepath.Ext(text), ".txt")
	}
	return !info.IsDir()
}

// minSecret is what the port demands. A server checks it before its first room.
const minSecret = 16

// readSecret reads --secret-file, which may be a pipe and so is read only once.
func (f *nodeFlags) readSecret() error {
	if f.secretFile == "" {
		return nil
	}
	secret, err := textfile.ReadFile(f.secretFile)
	if err != nil {
		return fmt.Errorf("reading the secret from %q: %w", f.secretFile, err)
	}
	if f.secret = bytes.TrimRight(secret, "\r\n"); len(f.secret) < minSecret {
		return invalidf("secret in %s: it is %d bytes, and needs at least %d; make one with: openssl rand -hex 32", f.secretFile, len(f.secret), minSecret)
	}
	// A stray space makes another room, in which one is simply alone.
	if utf8.Valid(f.secret) && len(bytes.TrimSpace(f.secret)) < len(f.secret) {
		warn(fmt.Sprintf("the secret in %q starts or ends with white space, which counts as part of it", f.secretFile))
	}
	if t, err := p2p.ParseTicket(string(f.secret)); err == nil && !roomname.Spells(string(f.secret), t.Dataset.URI) {
		warn(fmt.Sprintf("the secret in %q is a ticket, which as a secret makes a different room; to enter the ticket's, give %q as the room", f.secretFile, "@"+f.secretFile))
	}
	return nil
}

func checkTag(tag string) error {
	switch {
	case tag == "":
		return invalidf("tag: it is empty")
	case strings.HasPrefix(tag, "$"):
		return invalidf("tag %.80q: tags that start with $ are reserved", tag)
	}
	return nil
}
