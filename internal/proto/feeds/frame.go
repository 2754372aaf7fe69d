package feeds

// A Name is all that the values of one feed have in common.
type Name struct {
	// Author is the device key, or in a simulation any string that stands for it.
	Author string
	Epoch  uint64
	// Form stands for the grant, the tag and the keys.
	Form string
}

// A Value is one coalesced broadcast. It outdates those of its feed with a lower Seq,
// and never changes.
type Value struct {
	Feed Name
	Seq  uint64
	// WholeBytes is its size as an envelope, and CompactBytes that of what sets it
	// apart in its feed. That is zero if the envelope cannot be rebuilt from it.
	WholeBytes, CompactBytes int
	// Content is the driver's own.
	Content any
}

// A Frame is all that one client says of feeds to a neighbor at one time.
type Frame struct {
	Entries []Entry
	Offers  []Offer
	// Mute and Unmute hold aliases of the neighbor's.
	Mute, Unmute []uint64
}

// An Entry is a value on a link.
type Entry struct {
	Alias uint64
	// Whole says that it travels as an envelope, and gives Alias its meaning. If not,
	// it arrives without its Feed.
	Whole bool
	// Value is nil if what has arrived is none.
	Value *Value
}

// An Offer tells a neighbor that has muted a feed how far the feed has come.
type Offer struct {
	Alias, Seq uint64
	// Last is true if the feed is at rest, so that no offer need follow.
	Last bool
}

// noteBytes is about the size of an offer, a mute or an unmute.
const noteBytes = 8

// Bytes returns about how large f is on the wire.
func (f *Frame) Bytes() int {
	bytes := noteBytes * (len(f.Offers) + len(f.Mute) + len(f.Unmute))
	for _, e := range f.Entries {
		bytes += e.bytes()
	}
	return bytes
}

func (e Entry) bytes() int {
	if e.Whole {
		return e.Value.WholeBytes
	}
	return e.Value.CompactBytes
}
