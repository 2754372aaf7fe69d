package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
)

// The layout, in pixels.
const (
	chartWidth  = 680
	titleHeight = 34
	barsLeft    = 300
	longestBar  = 270
	// cutBar is the length of a bar that is off the scale.
	cutBar    = 320
	barHeight = 14
	barPitch  = 19
	groupGap  = 14
)

// ink is the gray that has the same contrast with white as with a dark page. An
// image cannot ask the page around it which of the two it is on.
const ink = "#777d85"

// chartSystems are in the order of their bars.
var chartSystems = []struct{ name, color string }{
	{ourName, "#2f81f7"}, {yjsName, "#d9822b"}, {namedName, "#e3b072"},
	{bareName, "#8c959f"}, {releaseName, "#a371f7"},
}

type bar struct {
	load   load
	system string
}

// A chart is the bytes per delivered move that a run has measured.
type chart map[bar]float64

func (c chart) add(l load, system string, bytesPerMove float64) { c[bar{l, system}] = bytesPerMove }

// svg draws a group of bars for each load. The release does not set the scale,
// since it would make the others too short to compare; its bar is cut instead.
func (c chart) svg() ([]byte, error) {
	var scale float64
	for b, value := range c {
		if b.system != releaseName {
			scale = max(scale, value)
		}
	}
	if scale == 0 {
		return nil, errors.New("the row bytes gave no figures")
	}

	var body bytes.Buffer
	text := func(x float64, y int, attributes, content string) {
		fmt.Fprintf(&body, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, y+barHeight-2, attributes, html.EscapeString(content))
	}
	rect := func(x, width float64, y int, color string) {
		fmt.Fprintf(&body, "<rect x=\"%.0f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y, width, barHeight, color)
	}
	title := fmt.Sprintf("Bytes per delivered cursor move in a room of %d (fewer is better)", roomSize)
	text(0, 4, ` font-size="15" font-weight="bold"`, title)
	y := titleHeight
	for _, l := range []load{lightLoad, mediumLoad, heavyLoad} {
		text(0, y, ` font-weight="bold"`, l.String())
		for _, system := range chartSystems {
			value, measured := c[bar{l, system.name}]
			if !measured {
				continue
			}
			length := longestBar * value / scale
			if length > cutBar {
				length = cutBar
				rect(barsLeft, length-30, y, system.color)
				rect(barsLeft+length-25, 5, y, system.color)
				rect(barsLeft+length-15, 15, y, system.color)
			} else {
				rect(barsLeft, length, y, system.color)
			}
			text(barsLeft-8, y, ` text-anchor="end"`, system.name)
			text(barsLeft+length+6, y, ` font-weight="bold"`, figure(value))
			y += barPitch
		}
		y += groupGap
	}
	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img"` +
		` font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">` + "\n<title>%s</title>\n%s</svg>\n"
	return fmt.Appendf(nil, frame, chartWidth, y-groupGap, ink, title, &body), nil
}
