package main

import (
	"fmt"
	"io"
	"os"
	"time"
)

const (
	// reminderGap is how long a log goes without a line.
	reminderGap = 30 * time.Second
	// statusWidth keeps the status from wrapping, after which it could not be erased.
	statusWidth = 79
	eraseLine   = "\r\x1b[K"
)

// A console shows progress on stderr: on a terminal as one line below the table,
// and otherwise as a log. One goroutine does all its printing, because callers
// in virtual time cannot read the real clock.
type console struct {
	work chan func()
	done chan struct{}

	terminal  bool
	start     time.Time
	shown     time.Time
	row, step string
}

// newConsole must be called in real time. It lasts as long as the program.
func newConsole() *console {
	info, err := os.Stderr.Stat()
	c := &console{
		work: make(chan func()), done: make(chan struct{}), start: time.Now(),
		terminal: err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb",
	}
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case f := <-c.work:
				f()
				c.done <- struct{}{}
			case <-tick:
				if c.terminal || time.Since(c.shown) >= reminderGap {
					c.show()
				}
			}
		}
	}()
	return c
}

func (c *console) do(f func()) {
	c.work <- f
	<-c.done
}

// beginRow counts from 1.
func (c *console) beginRow(number, total int, name string) {
	c.do(func() { c.row = fmt.Sprintf("row %d of %d, %s: ", number, total, name) })
	c.doing("starting")
}

func (c *console) doing(format string, args ...any) {
	c.do(func() {
		c.step = fmt.Sprintf(format, args...)
		c.show()
	})
}

// write prints a line that stays.
func (c *console) write(to io.Writer, line string) {
	c.do(func() {
		c.erase()
		fmt.Fprintln(to, line)
	})
}

// finish leaves no status behind.
func (c *console) finish() {
	c.do(func() {
		c.erase()
		c.step = ""
	})
}

func (c *console) show() {
	if c.step == "" {
		return
	}
	c.shown = time.Now()
	seconds := int(time.Since(c.start).Seconds())
	status := fmt.Sprintf("[%d:%02d] %s%s", seconds/60, seconds%60, c.row, c.step)
	if c.terminal {
		fmt.Fprintf(os.Stderr, "%s%.*s", eraseLine, statusWidth, status)
	} else {
		fmt.Fprintln(os.Stderr, status)
	}
}

func (c *console) erase() {
	if c.terminal {
		fmt.Fprint(os.Stderr, eraseLine)
	}
}
