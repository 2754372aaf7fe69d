package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// useOneCore is for a command that runs one node beside other programs. Its work comes in
// small pieces that pass from goroutine to goroutine, and with more cores Go wakes a thread
// at each step, which costs more than the step. GOMAXPROCS in the environment overrides it.
func useOneCore() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}

// useLessMemory is for a relay, whose memory is nearly all connections that stay, and which makes
// little garbage. Go would otherwise let that double. GOGC in the environment overrides it.
func useLessMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
