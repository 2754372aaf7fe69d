package identity

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/presencenode/presence-node/internal/textfile"
)

// Home is the path of a folder that holds profiles, each in a folder of its own.
// The empty Home is "presence-node" in [os.UserConfigDir]. On Windows, where that
// roams between machines, it is in %LocalAppData%, and the roaming folder serves
// only the profiles that are there already. Any number of processes may use one
// Home at once.
//
// A profile's name ignores case and surrounding space. It starts with a letter
// or digit of any script, may go on with those, spaces and any of . _ - + @ ',
// does not end in a dot, and is at most 128 bytes.
type Home string

// ErrProfileName is wrapped by the error for a name that no profile can have.
var ErrProfileName = errors.New("invalid profile name")

const maxNameBytes = 128

var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM ._+@'’-]*$`)

// Agent returns the agent of a profile, which is made if there is none of that
// name. It does not count as using the profile.
func (h Home) Agent(name string) (AgentID, error) {
	f, err := h.folder(name)
	if err != nil {
		return "", err
	}
	k, err := f.keysOrMake(newKey())
	if err != nil {
		return "", err
	}
	return AgentIDOf(publicKey(k.agent)), nil
}

// Export returns a profile's agent as a line of text, for [Home.Import] on
// another device. It holds the private key: whoever has it is that agent. If
// there is no such profile, the error wraps [fs.ErrNotExist].
func (h Home) Export(name string) ([]byte, error) {
	_, k, err := h.existing(name)
	if err != nil {
		return nil, err
	}
	return encodeExport(k.agent), nil
}

func (h Home) existing(name string) (folder, keys, error) {
	f, err := h.folder(name)
	if err != nil {
		return f, keys{}, err
	}
	k, err := f.keys()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no profile %q in %s: %w", name, filepath.Dir(string(f)), fs.ErrNotExist)
	}
	return f, k, err
}

// Import makes a profile of the agent that [Home.Export] gave, with a new device
// key. It never overwrites: a profile of that name is left as it is, and unless
// it has this very agent the error wraps [fs.ErrExist].
func (h Home) Import(name string, exported io.Reader) (AgentID, error) {
	f, err := h.folder(name)
	if err != nil {
		return "", err
	}
	text, err := textfile.Read(exported)
	if err != nil {
		return "", fmt.Errorf("reading the exported agent: %w", err)
	}
	agent, err := decodeExport(text)
	if err != nil {
		return "", fmt.Errorf("the exported agent cannot be read: %w", err)
	}
	k, err := f.keysOrMake(agent)
	if err != nil {
		return "", err
	}
	id := AgentIDOf(publicKey(k.agent))
	if !k.agent.Equal(agent) {
		return "", fmt.Errorf("profile %q has another agent, %s; import under a new name: %w", name, id, fs.ErrExist)
	}
	return id, nil
}

func (h Home) folder(name string) (folder, error) {
	folded := norm.NFC.String(cases.Fold().String(strings.TrimSpace(name)))
	switch {
	case len(folded) > maxNameBytes:
		return "", fmt.Errorf("%w: it is %d bytes, limit %d", ErrProfileName, len(folded), maxNameBytes)
	// Windows drops a final dot, and IsLocal knows the names that it reserves.
	case !namePattern.MatchString(folded), strings.HasSuffix(folded, "."), !filepath.IsLocal(folded):
		return "", fmt.Errorf("%w %q: use letters and digits, with spaces or . _ - + @ ' between them", ErrProfileName, name)
	case h != "":
		return folder(filepath.Join(string(h), folded)), nil
	}
	homes, err := defaultHomes(runtime.GOOS)
	if err != nil {
		return "", fmt.Errorf("finding a folder for profiles: %w", err)
	}
	return findFolder(homes, folded), nil
}

// defaultHomes returns where a system keeps profiles, the place for new ones first.
func defaultHomes(goos string) ([]string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return nil, err
	}
	homes := []string{filepath.Join(config, "presence-node")}
	// On Windows the config folder roams, and would take a device key to other machines.
	if local := os.Getenv("LocalAppData"); goos == "windows" && local != "" {
		homes = slices.Insert(homes, 0, filepath.Join(local, "presence-node"))
	}
	return homes, nil
}

// findFolder returns a profile's folder in the first home that has it, or else in
// the first of all. One that is there but out of reach is not passed over.
func findFolder(homes []string, name string) folder {
	for _, home := range homes {
		path := filepath.Join(home, name)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return folder(path)
		}
	}
	return folder(filepath.Join(homes[0], name))
}
