package transfer

// A Budget bounds the bytes that payloads take up while they are sent, received or handled.
// No one client's have more than half of it.
type Budget struct {
	limit, used int
	byClient    map[string]int
}

// NewBudget returns one of so many bytes.
func NewBudget(limit int) *Budget { return &Budget{limit: limit, byClient: map[string]int{}} }

// Limit returns its size.
func (b *Budget) Limit() int { return b.limit }

// Take reports whether there is room for a payload to or from a client, which must then be
// given back. An unused budget has room for any one.
func (b *Budget) Take(client string, size int) bool {
	if b.used > 0 && (b.used+size > b.limit || b.byClient[client]+size > b.limit/2) {
		return false
	}
	b.used += size
	b.byClient[client] += size
	return true
}

// Give undoes a Take.
func (b *Budget) Give(client string, size int) {
	b.used -= size
	if b.byClient[client] -= size; b.byClient[client] == 0 {
		delete(b.byClient, client)
	}
}
