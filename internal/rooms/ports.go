package rooms

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/presencenode/presence-node/internal/jsonfile"
	"github.com/presencenode/presence-node/internal/net/hostopts"
)

const portsFile = "ports.json"

type storedPorts struct {
	jsonfile.Versioned
	Listen []string `json:"listen"`
}

// LastPorts returns the multiaddrs on which the profile's node last listened, if it
// remembers any room. Others remember those, so the node should try them again.
func (b *Book) LastPorts() ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.keepsPorts() {
		return nil, nil
	}
	return b.readPorts()
}

// The methods below need the lock.

func (b *Book) keepsPorts() bool {
	names, _ := b.shelf.names() // opening a room reports it
	return b.primary && b.shelf.folder != "" && len(names) > 0
}

func (b *Book) readPorts() ([]string, error) {
	var stored storedPorts
	err := jsonfile.Read(b.shelf.path(portsFile), "delete it to take new ports", func(text []byte) error {
		return jsonfile.Decode(text, &stored)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return stored.Listen, err
}

// savePorts keeps those of other addresses, as from a run with or without Loopback.
func (b *Book) savePorts() error {
	listening := b.node.Listening
	if len(listening) == 0 || !b.keepsPorts() {
		return nil
	}
	return b.shelf.locked(func() error {
		last, err := b.readPorts()
		if err != nil {
			return err
		}
		next := slices.DeleteFunc(slices.Clone(last), func(old string) bool {
			return slices.ContainsFunc(listening, func(addr string) bool { return hostopts.AnyPort(addr) == hostopts.AnyPort(old) })
		})
		if next = slices.Sorted(slices.Values(append(next, listening...))); slices.Equal(next, last) {
			return nil
		}
		return jsonfile.Write(b.shelf.path(portsFile), jsonfile.Encode(storedPorts{jsonfile.Current, next}))
	})
}
