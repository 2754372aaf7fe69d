//go:build !windows

package jsonfile

// isInUse is false, since an open file can be replaced here.
func isInUse(error) bool { return false }
