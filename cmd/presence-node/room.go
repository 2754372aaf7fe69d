package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/textfile"
	"github.com/presencenode/presence-node/p2p"
)

// readRoom reads a ROOM argument, and gives it the secret of --secret-file.
func (f *nodeFlags) readRoom(room string) (p2p.Ticket, error) {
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
	if err != nil {
		return ticket, fmt.Errorf("%s%w", where, err)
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

// minSecret is what the port demands. A server checks it before its first dataset.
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
		fmt.Fprintf(os.Stderr, "presence-node: the secret in %q starts or ends with white space, which counts as part of it\n", f.secretFile)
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
