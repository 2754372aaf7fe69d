package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
)

type target struct {
	sign  string
	bound float64
}

// noTarget is for a figure that is only shown.
var noTarget target

func atMost(bound float64) target  { return target{"≤", bound} }
func atLeast(bound float64) target { return target{"≥", bound} }

func (t target) text(unit string) string {
	if t == noTarget {
		return ""
	}
	return t.sign + " " + figure(t.bound) + unit
}

// judge never calls a target met by a figure that there are doubts about.
func (t target) judge(value float64, doubts []string) string {
	switch {
	case len(doubts) > 0:
		return "**in doubt**: " + strings.Join(doubts, "; ")
	case t == noTarget:
		return ""
	case t.sign == "≤" && value <= t.bound, t.sign == "≥" && value >= t.bound:
		return "met"
	}
	return "**missed**"
}

// figure keeps three significant digits, and all of a whole number.
func figure(value float64) string {
	switch {
	case math.IsInf(value, 1):
		return "∞"
	case value >= 100:
		return strconv.Itoa(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func (c *console) header() {
	c.write(os.Stdout, fmt.Sprintf("%s, %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU()))
	c.cells("Measure", "presence-node", "Beside", "Ratio", "Target", "Result")
	c.write(os.Stdout, "|---|---|---|---|---|---|")
}

func (c *console) cells(cells ...string) {
	line := "| " + strings.Join(cells, " | ") + " |"
	c.write(os.Stdout, strings.Join(strings.Fields(line), " "))
}

func (c *console) ratio(name, unit string, value float64, beside string, other float64, t target, doubts ...string) {
	if math.IsInf(other, 1) {
		doubts = append(doubts, beside+" has no finite figure")
	}
	c.cells(name, figure(value)+" "+unit, beside+": "+figure(other)+" "+unit, figure(value/other)+"×", t.text("×"), t.judge(value/other, doubts))
}

func (c *console) absolute(name, unit string, value float64, t target) {
	c.cells(name, figure(value)+" "+unit, "", "", t.text(" "+unit), t.judge(value, nil))
}
