//go:build linux

package network

import (
	"bytes"
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"strings"
	"testing"
)

var ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// contentsOf returns the protobuf message in a ticket that starts with prefix.
func contentsOf(t *testing.T, prefix, ticket string) []byte {
	t.Helper()
	text, ok := strings.CutPrefix(ticket, prefix)
	raw, err := ticketEncoding.DecodeString(text)
	if !ok || err != nil || len(raw) < crc32.Size {
		t.Fatalf("%s is no %s ticket: %v", ticket, prefix, err)
	}
	return raw[:len(raw)-crc32.Size]
}

// namesAddress reports whether a ticket holds a multiaddr with an IPv4 address.
func namesAddress(t *testing.T, ticket, ip string) bool {
	t.Helper()
	const ip4 = 4 // the multiaddr code
	return bytes.Contains(contentsOf(t, "presence1x", ticket), append([]byte{ip4}, netip.MustParseAddr(ip).AsSlice()...))
}

// withoutOwner turns an owned room's ticket that has no seat into one of version 1, with the
// same URI, secret and addresses.
func withoutOwner(t *testing.T, ticket string) string {
	t.Helper()
	const ownerField = 2 + 32 // it comes last: a tag, a length and a key
	raw := contentsOf(t, "presence2x", ticket)
	raw = raw[:len(raw)-ownerField]
	return "presence1x" + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}
