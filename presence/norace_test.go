//go:build !race

package presence_test

const raceDetector = false
