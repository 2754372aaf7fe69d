package main

import (
	"os"

	"golang.org/x/sys/windows"
)

// watchParent returns a function that reports whether the parent process has
// ended. On Windows the parent's id stays with its children, so this holds a
// handle to it for the life of the process. A parent that has gone already, or
// may not be opened, never ends: then the end of stdin has to do.
func watchParent() (ended func() bool) {
	parent, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(os.Getppid()))
	// A process that is younger than this one has only been given the parent's id.
	if err != nil || createdAt(parent) > createdAt(windows.CurrentProcess()) {
		return func() bool { return false }
	}
	return func() bool {
		event, err := windows.WaitForSingleObject(parent, 0)
		return err == nil && event == windows.WAIT_OBJECT_0
	}
}

// createdAt returns when a process started, in nanoseconds, or zero if that is unknown.
func createdAt(process windows.Handle) int64 {
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(process, &created, &exited, &kernel, &user) != nil {
		return 0
	}
	return created.Nanoseconds()
}
