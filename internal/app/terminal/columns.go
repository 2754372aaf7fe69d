package terminal

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// The columns of a roster.
const (
	livenessColumn = iota
	markColumn
	nameColumn
	roleColumn
	chosenNameColumn
	idColumn
	availabilityColumn
	placeColumn
	activitiesColumn
)

const (
	gutter    = 2
	leastName = 12
)

// A cut narrows a column, down to a least width. At zero the column goes.
type cut struct{ column, least int }

// cuts go from what is missed least, so that no long name or path pushes out what
// someone is doing.
var cuts = []cut{
	{placeColumn, 20}, {activitiesColumn, 32}, {idColumn, 0},
	{chosenNameColumn, 14}, {nameColumn, leastName}, {placeColumn, 12}, {activitiesColumn, 18},
}

// fit returns the lines of each row of a roster: one if that fits, and otherwise
// two, with who it is above what they do.
func fit(rows [][]string, width int) [][]string {
	cuts, names := cuts, map[string]bool{}
	for _, row := range rows {
		names[ansi.Truncate(row[nameColumn], leastName, "…")] = true
	}
	if len(names) < len(rows) { // only their ids tell them apart
		cuts = slices.DeleteFunc(slices.Clone(cuts), func(c cut) bool { return c.column == idColumn })
	}
	lines := make([][]string, len(rows))
	if narrowed, fits := narrow(rows, width, cuts); fits {
		for r, line := range align(narrowed) {
			lines[r] = []string{line}
		}
		return lines
	}
	who := make([][]string, len(rows))
	for r, row := range rows {
		who[r] = row[:availabilityColumn]
	}
	who, _ = narrow(who, width, cuts)
	for r, line := range align(who) {
		doing := ansi.Truncate(rows[r][activitiesColumn], width/2, "…")
		details := slices.DeleteFunc([]string{rows[r][availabilityColumn], doing, rows[r][placeColumn]}, func(s string) bool { return s == "" })
		lines[r] = []string{line, "  " + strings.Join(details, faint.Render(" · "))}
	}
	return lines
}

// narrow returns a copy of rows with as many of the cuts as they need to fit.
func narrow(rows [][]string, width int, cuts []cut) (narrowed [][]string, fits bool) {
	widths := columnWidths(rows)
	excess := -gutter - width
	for _, w := range widths {
		if w > 0 {
			excess += w + gutter
		}
	}
	for _, c := range cuts {
		switch spare := widths[c.column] - c.least; {
		case excess <= 0 || spare <= 0:
		case c.least == 0:
			widths[c.column], excess = 0, excess-spare-gutter
		default:
			spare = min(spare, excess)
			widths[c.column], excess = widths[c.column]-spare, excess-spare
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if widths[i] > 0 {
				cells[i] = ansi.Truncate(cell, widths[i], "…")
			}
		}
		narrowed = append(narrowed, cells)
	}
	return narrowed, excess <= 0
}

func columnWidths(rows [][]string) map[int]int {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	return widths
}

// align pads cells into columns, and leaves out the columns that are empty.
func align(rows [][]string) []string {
	widths := columnWidths(rows)
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+gutter))
			}
		}
		lines[r] = strings.TrimRight(line.String(), " ")
	}
	return lines
}
