package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/presencenode/presence-node/internal/rooms"
	"github.com/presencenode/presence-node/p2p"
)

// Lines returns lines of text as [Plain] does one.
func Lines(lines ...string) string {
	plain := make([]string, len(lines))
	for i, line := range lines {
		plain[i] = Plain(line)
	}
	return strings.Join(plain, "\n")
}

// Seats returns a line for each seat of a room: its id, name, role and terms.
func Seats(seats []p2p.Seat) string {
	var rows [][]string
	for i, seat := range seats {
		var terms []string
		if seat.Removed {
			terms = append(terms, "removed")
		}
		if expires := seat.Expires.Local().Format(time.DateTime + " MST"); seat.Expired {
			terms = append(terms, "expired "+expires)
		} else if !seat.Expires.IsZero() {
			terms = append(terms, "expires "+expires)
		}
		if seat.For != "" && i > 0 { // the first is the owner's
			terms = append(terms, "for "+Plain(string(seat.For)))
		}
		rows = append(rows, []string{seat.Seat, Plain(seat.Name), Plain(string(seat.Role)), strings.Join(terms, ", ")})
	}
	return strings.Join(align(rows), "\n")
}

// Rooms returns a line for each room that is remembered.
func Rooms(list []p2p.RememberedRoom) string {
	var rows [][]string
	for _, room := range list {
		row := []string{Plain(room.URI), rooms.Kind(room.Private, room.Owner != ""), ""}
		if m := room.Member; m != nil {
			row[2] = Plain(fmt.Sprintf("you are %s, %s", m.Name, m.Role))
		}
		if room.Removed {
			row[2] += " (the seat has ended)"
		}
		rows = append(rows, row)
	}
	return strings.Join(align(rows), "\n")
}
