// Package unwrap finds an optional ability of a transport behind whatever wraps it.
package unwrap

// To returns the first of v and the values that it wraps to be a T, or else the zero T. A
// wrapper has a method Unwrap that returns a V.
func To[T, V any](v V) T {
	for {
		found, ok := any(v).(T)
		wrapper, wraps := any(v).(interface{ Unwrap() V })
		if ok || !wraps {
			return found
		}
		v = wrapper.Unwrap()
	}
}
