//go:build !windows

package identity

// isInUse is false, since an open file can be replaced here.
func isInUse(error) bool { return false }
