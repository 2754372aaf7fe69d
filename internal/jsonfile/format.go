// Package jsonfile reads and writes the files of a profile. Each is one JSON object with a
// format version, is readable by its owner alone, and is replaced in one step. One that
// cannot be read gives an error that names it, and is left as it is.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Versioned is embedded in all that is stored or exported.
type Versioned struct {
	Version int `json:"version"`
}

var (
	// Current is the version that is written, and the latest that is read.
	Current = Versioned{1}

	// ErrDamaged is wrapped by the error for text that is not what was written.
	ErrDamaged = errors.New("it is cut short or damaged")
	// ErrNewer is wrapped by the error for a later version.
	ErrNewer = errors.New("upgrade this program")
)

// Encode returns v, which must be a value that always encodes, as one line.
func Encode(v any) []byte {
	text, _ := json.Marshal(v)
	return append(text, '\n')
}

// Decode is the reverse of [Encode].
func Decode(text []byte, v any) error {
	var header Versioned
	switch err := json.Unmarshal(text, &header); {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("it is empty")
	case err != nil:
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	case header.Version > Current.Version:
		return fmt.Errorf("it has format version %d and the latest known is %d: %w", header.Version, Current.Version, ErrNewer)
	case header != Current:
		return fmt.Errorf("%w (it has no format version)", ErrDamaged)
	}
	if err := json.Unmarshal(text, v); err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return nil
}
