//go:build !race

package virtual

// RaceDetector is true in a build with -race.
const RaceDetector = false
