package identity

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

// A Profile is an identity that is kept on disk, open for one run of one node.
// Its methods are safe for concurrent use.
type Profile struct {
	name   string
	folder folder
	id     *Identity
}

// Preferences are the choices of a user that outlast a run, so that someone who
// chose to be invisible does not flash online at the next start. Each is empty
// if the user never chose.
type Preferences struct {
	// Availability and FocusDepth have the values of package presence.
	Availability string `json:"availability,omitempty"`
	FocusDepth   string `json:"focusDepth,omitempty"`
	// Name is the display name, which need not be the profile's.
	Name string `json:"name,omitempty"`
}

// Open starts a run on a profile, which is made if there is none of that name:
// a folder of mode 0700 with files of mode 0600. The run's epoch is stored before
// Open returns. A damaged file is an error, and is never overwritten.
//
// While a profile is open, opening it again, in any process, gives the same
// agent with a new device key that is never stored.
func (h Home) Open(name string) (*Profile, error) {
	f, err := h.folder(name)
	if err != nil {
		return nil, err
	}
	k, err := f.keysOrMake(newKey())
	if err != nil {
		return nil, err
	}
	lock := jsonfile.Lock(f.path(deviceLock))
	first, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the profile: %w", err)
	}
	f.removeLeftovers(first)
	if !first {
		return secondary(name, f, k), nil
	}
	epoch, err := f.advanceEpoch()
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	id := newIdentity(k.agent, k.device, epoch)
	id.lock = lock
	return &Profile{name, f, id}, nil
}

// OpenSecondary is [Home.Open] as if the profile were in use, for a short task that must
// not take the device key from a node that is starting. If there is no such profile, the
// error wraps [fs.ErrNotExist].
func (h Home) OpenSecondary(name string) (*Profile, error) {
	f, k, err := h.existing(name)
	if err != nil {
		return nil, err
	}
	return secondary(name, f, k), nil
}

func secondary(name string, f folder, k keys) *Profile {
	return &Profile{name, f, newIdentity(k.agent, newKey(), nextEpoch(0, time.Now()))}
}

// Name returns the name that the profile was opened by.
func (p *Profile) Name() string { return p.name }

// Dir returns the path of the profile's folder.
func (p *Profile) Dir() string { return string(p.folder) }

// Identity returns who this run speaks as.
func (p *Profile) Identity() *Identity { return p.id }

// Secondary reports whether the profile was in use when it was opened, so that
// this run's client id is a temporary one.
func (p *Profile) Secondary() bool { return p.id.lock == nil }

// Preferences reads what was saved last, by any run.
func (p *Profile) Preferences() (Preferences, error) { return p.folder.preferences() }

// SavePreferences stores the fields of chosen that are not empty, and keeps the
// others.
func (p *Profile) SavePreferences(chosen Preferences) error {
	return p.folder.edit(func() error {
		saved, err := p.folder.preferences()
		if err != nil {
			return err
		}
		return p.folder.write(preferencesFile, jsonfile.Encode(storedPreferences{jsonfile.Current, Preferences{
			Availability: cmp.Or(chosen.Availability, saved.Availability),
			FocusDepth:   cmp.Or(chosen.FocusDepth, saved.FocusDepth),
			Name:         cmp.Or(chosen.Name, saved.Name),
		}}))
	})
}

// SaveName stores the display name, or removes it if name is empty, and keeps the other
// preferences. It writes nothing if that name is stored already.
func (p *Profile) SaveName(name string) error {
	return p.folder.edit(func() error {
		saved, err := p.folder.preferences()
		if err != nil || saved.Name == name {
			return err
		}
		saved.Name = name
		return p.folder.write(preferencesFile, jsonfile.Encode(storedPreferences{jsonfile.Current, saved}))
	})
}

// Close frees the device key for another run, so stop the node first. It can be
// called twice. A process that ends, however abruptly, frees it too.
func (p *Profile) Close() error {
	if p.Secondary() {
		return nil
	}
	return p.id.lock.Unlock()
}
