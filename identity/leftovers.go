package identity

import (
	"errors"
	"os"
	"regexp"

	"github.com/presencenode/presence-node/internal/jsonfile"
	"github.com/presencenode/presence-node/internal/textfile"
)

// draftPattern matches the name of a file that was never put in place. Those of
// the first release end in a random number.
var draftPattern = regexp.MustCompile(`^((?:keys|epoch|preferences)\.json)(\.tmp|[0-9]+)$`)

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
		maybeBackup := file == keysFile && suffix != jsonfile.DraftSuffix && holdsKeys(path)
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
	return err == nil || errors.Is(err, jsonfile.ErrNewer)
}
