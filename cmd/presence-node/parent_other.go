//go:build !windows

package main

import "os"

// watchParent returns a function that reports whether the parent process has
// ended, after which this one has another.
func watchParent() (ended func() bool) {
	parent := os.Getppid()
	return func() bool { return os.Getppid() != parent }
}
