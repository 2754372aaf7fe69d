package jsonfile

import (
	"errors"

	"golang.org/x/sys/windows"
)

// isInUse reports whether err may mean only that the file is open elsewhere.
func isInUse(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
