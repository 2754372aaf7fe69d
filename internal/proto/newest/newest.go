// Package newest keeps a coalescing channel from delivering an older value of a key
// after a newer one. Values can arrive so: by two paths, or in batches whose other keys
// differ. The package is pure, and its caller holds the lock.
package newest

import "github.com/hashicorp/golang-lru/v2/simplelru"

// A Filter remembers the newest value of each K, such as a client and a key.
type Filter[K comparable] struct{ versions *simplelru.LRU[K, version] }

type version struct{ epoch, seq uint64 }

// NewFilter remembers that many keys, which must be one or more.
func NewFilter[K comparable](keys int) Filter[K] {
	versions, _ := simplelru.NewLRU[K, version](keys, nil)
	return Filter[K]{versions}
}

// Outdated reports whether a newer value of key has passed, and otherwise records this
// one as the newest.
func (f Filter[K]) Outdated(key K, epoch, seq uint64) bool {
	if v, ok := f.versions.Get(key); ok && (epoch < v.epoch || epoch == v.epoch && seq < v.seq) {
		return true
	}
	f.versions.Add(key, version{epoch, seq})
	return false
}
