package jsonfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/presencenode/presence-node/internal/textfile"
)

const (
	// DraftSuffix ends the name of a file that has yet to be put in place.
	DraftSuffix = ".tmp"
	// MaxBytes is the size of the largest file.
	MaxBytes = 16 << 20
	// editLock is held for a moment, by whoever changes a file that all share.
	editLock = "edit.lock"
	// A file that another program has open is tried again this often, for this long.
	inUsePause    = 10 * time.Millisecond
	inUsePatience = 2 * time.Second
)

// Read hands a file to decode. If that fails, the error ends in remedy.
func Read(path, remedy string, decode func([]byte) error) error {
	var text []byte
	err := retryWhile(isInUse, func() (err error) {
		text, err = textfile.ReadFileUpTo(path, MaxBytes)
		return err
	})
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return err
	}
	if err == nil {
		err = decode(text)
	}
	if errors.Is(err, ErrNewer) {
		return fmt.Errorf("%s cannot be read: %w", path, err)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read, and was left as it is: %w; %s", path, err, remedy)
	}
	return nil
}

// Lock returns the lock of a path, which is not yet held.
func Lock(path string) *flock.Flock { return flock.New(path, flock.SetPermissions(0o600)) }

// Edit runs change while no other process does in a folder, which is made if need be.
func Edit(folder string, change func() error) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return fmt.Errorf("making the profile: %w", err)
	}
	lock := Lock(filepath.Join(folder, editLock))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking the profile: %w", err)
	}
	return errors.Join(change(), lock.Unlock())
}

// Write replaces a file in one step, with one of mode 0600. It needs the lock that
// guards the file, and so one name for the draft is enough.
func Write(path string, text []byte) error {
	if len(text) > MaxBytes {
		return fmt.Errorf("replacing %s: it would be %d bytes, limit %d", filepath.Base(path), len(text), MaxBytes)
	}
	draft := path + DraftSuffix
	_ = os.Remove(draft) // if one is left and stays, making the next says so
	out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("replacing %s: %w", filepath.Base(path), err)
	}
	_, err = out.Write(text)
	if err = cmp.Or(err, out.Sync(), out.Close()); err == nil {
		err = retryWhile(isInUse, func() error { return atomic.ReplaceFile(draft, path) })
	}
	if err != nil {
		return errors.Join(fmt.Errorf("replacing %s: %w", filepath.Base(path), err), os.Remove(draft))
	}
	return nil
}

// retryWhile waits out a file that is in use. Windows will not replace one that is
// being read, as by another node or a virus scanner, nor open one being replaced.
func retryWhile(inUse func(error) bool, try func() error) error {
	deadline := time.Now().Add(inUsePatience)
	for {
		if err := try(); !inUse(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(inUsePause)
	}
}
