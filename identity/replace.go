package identity

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/natefinch/atomic"

	"github.com/presencenode/presence-node/internal/textfile"
)

const (
	draftSuffix = ".tmp"
	// A file that another program has open is tried again this often, for this long.
	inUsePause    = 10 * time.Millisecond
	inUsePatience = 2 * time.Second
)

// draftPattern matches the name of a file that was never put in place. Those of
// the first release end in a random number.
var draftPattern = regexp.MustCompile(`^((?:keys|epoch|preferences)\.json)(\.tmp|[0-9]+)$`)

// write replaces a file in one step, with one of mode 0600. It needs the lock that
// guards the file, and so one name for the draft is enough.
func (f folder) write(file string, text []byte) error {
	draft := f.path(file + draftSuffix)
	_ = os.Remove(draft) // if one is left and stays, making the next says so
	out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("replacing %s: %w", file, err)
	}
	_, err = out.Write(text)
	if err = cmp.Or(err, out.Sync(), out.Close()); err == nil {
		err = retryWhile(isInUse, func() error { return atomic.ReplaceFile(draft, f.path(file)) })
	}
	if err != nil {
		return errors.Join(fmt.Errorf("replacing %s: %w", file, err), os.Remove(draft))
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

// removeLeftovers removes the drafts of processes that were killed while writing.
// Only the holder of deviceLock knows that an epoch's is one. Those that cannot
// be removed do no harm.
func (f folder) removeLeftovers(hasDeviceLock bool) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		match := draftPattern.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		file, suffix, path := match[1], match[2], f.path(entry.Name())
		maybeBackup := file == keysFile && suffix != draftSuffix && holdsKeys(path)
		if !maybeBackup && (file != epochFile || hasDeviceLock) {
			// Once the lock is ours, a draft that was being written has gone.
			_ = f.edit(func() error { return os.Remove(path) })
		}
	}
}

// holdsKeys reports whether a file may have keys in it.
func holdsKeys(path string) bool {
	text, err := textfile.ReadFile(path)
	if err != nil {
		return true
	}
	_, err = decodeKeys(text)
	return err == nil || errors.Is(err, errNewer)
}
