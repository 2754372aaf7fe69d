package rooms

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

const remedy = `restore it from a backup, or drop the room with "room forget --force"`

// A shelf holds the records of a book, each under its name. It needs the book's lock.
type shelf struct {
	// folder is empty if they are only in memory.
	folder string
	// latest has each as it was last read or written, which spares checking its signatures again.
	latest map[string]shelved
}

type shelved struct {
	text   []byte
	record record
}

var namePattern = regexp.MustCompile(`^[0-9a-f]{32}\.json$`)

// nameOf is a hash, since a URI may be too long for a file's name, or differ only in case.
func nameOf(uri string) string {
	sum := sha256.Sum256([]byte(uri))
	return hex.EncodeToString(sum[:16]) + ".json"
}

func (s *shelf) path(name string) string { return filepath.Join(s.folder, name) }

// read returns a copy of a record, or nil if there is none.
func (s *shelf) read(name string) (*record, error) {
	if s.folder != "" {
		err := jsonfile.Read(s.path(name), remedy, func(text []byte) error { return s.take(name, text) })
		if errors.Is(err, fs.ErrNotExist) && !s.has(name) {
			delete(s.latest, name)
		} else if err != nil {
			return nil, err
		}
	}
	if latest, ok := s.latest[name]; ok {
		return &latest.record, nil
	}
	return nil, nil
}

// has counts a link to a file that is out of reach, which must not pass for no room.
func (s *shelf) has(name string) bool {
	_, err := os.Lstat(s.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (s *shelf) take(name string, text []byte) error {
	if latest, ok := s.latest[name]; ok && bytes.Equal(latest.text, text) {
		return nil
	}
	r, err := decodeRecord(text)
	if err != nil {
		return err
	}
	if nameOf(r.dataset.URI) != name {
		return fmt.Errorf("it holds the room %.80q, whose file is %s", r.dataset.URI, nameOf(r.dataset.URI))
	}
	s.latest[name] = shelved{text, *r}
	return nil
}

// locked runs change while no other process changes the shelf.
func (s *shelf) locked(change func() error) error {
	if s.folder == "" {
		return change()
	}
	return jsonfile.Edit(s.folder, change)
}

// update replaces a room's record, which is nil if there is none, with what change returns.
// If that is nil or no different, nothing is written.
func (s *shelf) update(uri string, change func(*record) (*record, error)) error {
	name := nameOf(uri)
	return s.locked(func() error {
		r, err := s.read(name)
		if err != nil {
			return err
		}
		if r, err = change(r); r == nil || err != nil {
			return err
		}
		text := r.encode()
		if s.folder != "" && !bytes.Equal(text, s.latest[name].text) {
			if err := jsonfile.Write(s.path(name), text); err != nil {
				return err
			}
		}
		s.latest[name] = shelved{text, *r}
		return nil
	})
}

// remove needs to be locked.
func (s *shelf) remove(name string) error {
	delete(s.latest, name)
	if s.folder == "" {
		return nil
	}
	_ = os.Remove(s.path(name) + jsonfile.DraftSuffix) // there is seldom one
	return os.Remove(s.path(name))
}

func (s *shelf) names() (names []string, err error) {
	if s.folder == "" {
		return slices.Collect(maps.Keys(s.latest)), nil
	}
	entries, err := os.ReadDir(s.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if namePattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// A stamp changes when a file does.
type stamp struct{ modified, size int64 }

// stamp needs no lock.
func (s *shelf) stamp(name string) stamp {
	info, err := os.Stat(s.path(name))
	if err != nil {
		return stamp{}
	}
	return stamp{info.ModTime().UnixNano(), info.Size()}
}
