// Package textfile reads the small files that people save by hand, which an
// editor or a Windows shell may have given a byte order mark.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize keeps the wrong file, or an endless one, from filling memory.
const maxSize = 128 << 10

// Read returns all of r. If it starts with a byte order mark it is returned as
// UTF-8 without one, and otherwise unchanged.
func Read(r io.Reader) ([]byte, error) { return read(r, maxSize) }

func read(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(text) > limit {
		return nil, fmt.Errorf("it is over the limit of %d bytes", limit)
	}
	return text, err
}

// ReadFile is [Read] for a named file.
func ReadFile(name string) ([]byte, error) { return ReadFileUpTo(name, maxSize) }

// ReadFileUpTo is [ReadFile] for one that may be larger.
func ReadFileUpTo(name string, limit int) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(f, limit)
}
