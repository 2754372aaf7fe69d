package identity

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

// The files of a profile. The keys have one to themselves, which is written once
// and so cannot be lost to a later write.
const (
	keysFile        = "keys.json"
	epochFile       = "epoch.json"
	preferencesFile = "preferences.json"
	// deviceLock is held by the one process that uses the device key and epoch.
	deviceLock = "device.lock"
)

// A folder is the path of one profile.
type folder string

func (f folder) path(file string) string { return filepath.Join(string(f), file) }

func (f folder) read(file, remedy string, decode func([]byte) error) error {
	return jsonfile.Read(f.path(file), remedy, decode)
}

func (f folder) write(file string, text []byte) error { return jsonfile.Write(f.path(file), text) }

func (f folder) edit(change func() error) error { return jsonfile.Edit(string(f), change) }

func (f folder) keys() (k keys, err error) {
	err = f.read(keysFile, "restore it from a backup, or move it away to start as a new agent", func(text []byte) (err error) {
		k, err = decodeKeys(text)
		return err
	})
	return k, err
}

// keysOrMake returns the profile's keys, which get agent if there are none yet.
func (f folder) keysOrMake(agent ed25519.PrivateKey) (keys, error) {
	k, err := f.keys()
	if !errors.Is(err, fs.ErrNotExist) {
		return k, err
	}
	err = f.edit(func() error {
		// Another process may have won the race. A link to keys that are out of
		// reach, as on a disk that is not mounted, must not be replaced either.
		if _, err := os.Lstat(f.path(keysFile)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Chmod(string(f), 0o700); err != nil {
			return err
		}
		return f.write(keysFile, encodeKeys(keys{agent, newKey()}))
	})
	if err != nil {
		return keys{}, err
	}
	return f.keys()
}

// advanceEpoch stores and returns the epoch of a new run. It needs deviceLock.
func (f folder) advanceEpoch() (uint64, error) {
	var last uint64
	err := f.read(epochFile, "check the clock, then delete the file", func(text []byte) (err error) {
		last, err = decodeEpoch(text)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	epoch := nextEpoch(last, time.Now())
	return epoch, f.write(epochFile, jsonfile.Encode(storedEpoch{jsonfile.Current, epoch}))
}

func (f folder) preferences() (Preferences, error) {
	var stored storedPreferences
	err := f.read(preferencesFile, "delete it to go back to the defaults", func(text []byte) error {
		return jsonfile.Decode(text, &stored)
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Preferences{}, err
	}
	return stored.Preferences, nil
}
