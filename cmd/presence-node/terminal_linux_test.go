package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/presencenode/presence-node/presence"
)

// onTerminal starts a command on a pseudo-terminal, whose screen is its stdout.
func onTerminal(t *testing.T, args ...string) *process {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	t.Cleanup(func() { keyboard.Close() })
	fd := int(keyboard.Fd())
	for _, err := range []error{unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 160})} {
		if err != nil {
			t.Fatal(err)
		}
	}
	tty := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(fd, unix.TIOCGPTN))), os.O_RDWR|syscall.O_NOCTTY, 0))
	defer tty.Close()

	p := command(t, args...)
	p.cmd.Env = append(p.cmd.Env, "TERM=xterm-256color")
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr, p.stdin = tty, tty, tty, keyboard
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go io.Copy(&p.stdout, keyboard) //nolint:errcheck // it ends in an error when the process does
	return p.start()
}

func (p *process) wantShown(text string) {
	p.Helper()
	eventually(p.T, fmt.Sprintf("%q on the screen", text), func() bool { return strings.Contains(p.stdout.String(), text) })
}

func TestKeysOfTheLiveView(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	home := t.TempDir()
	bo := onTerminal(t, "join", ana.ready.Ticket, "--as", "Bo", "--home", home)
	bo.wantShown("presence1x")
	bo.wantShown("online now")
	ana.wantOnline(2)
	for _, change := range notifications[presence.Change](ana, "presence.changed") {
		if i := slices.IndexFunc(change.Added, func(p presence.Peer) bool { return !p.Self }); i >= 0 {
			bo.ready.Client = change.Added[i].Client
		}
	}

	fmt.Fprint(bo.stdin, "p/boardq\x7f\rb")
	eventually(t, "Bo to be busy at /board", func() bool {
		got := ana.view(bo)
		return got.Availability == presence.Busy && got.Focus.Path == "/board"
	})
	fmt.Fprint(bo.stdin, "\x03")
	bo.wantExit(0)
	ana.wantGone(bo, presence.ReasonLeft)
}

func TestPeersTextStaysTextOnATerminal(t *testing.T) {
	t.Parallel()
	const odd, spelled = "\x1b]0;x\a\u009b\u202e", `\u001b]0;x\u0007`
	ana := launch(t, "serve", "--stdio").attend(odd)
	ana.request("presence.update", params{"dataset": lobby, "custom": params{"name": odd}})
	ana.request("presence.setActivity", params{"dataset": lobby, "activity": params{"type": odd}})
	eventually(t, "Ana's activity", func() bool { return len(ana.view(ana).Activities) > 0 })

	var screens []*process
	for _, args := range [][]string{{"join"}, {"join", "--json"}, {"peers", "--timeout=20s"}, {"sub", "chat"}} {
		screens = append(screens, onTerminal(t, append([]string{args[0], lobby, "--peer", ana.ready.Addrs[0]}, args[1:]...)...))
	}
	eventually(t, "sub to print", func() bool {
		ana.request("channel.publish", params{"dataset": lobby, "tag": "chat", "payloadBase64": []byte(odd)})
		return strings.Contains(screens[3].stdout.String(), spelled)
	})
	for _, p := range screens {
		p.wantShown(spelled)
		for _, raw := range []string{"\x1b]0;x", "\u009b", "\u202e"} {
			if strings.Contains(p.stdout.String(), raw) {
				t.Errorf("%s sent %q to the terminal", p.cmd.Args[1], raw)
			}
		}
	}
}

func TestTheLiveViewShowsAChoiceThatWasNotSaved(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	bo := onTerminal(t, "join", lobby, "--as", "bo", "--home", home)
	bo.wantShown("online now")
	if err := os.Mkdir(home+"/bo/preferences.json", 0o700); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(bo.stdin, "i")
	bo.wantShown("applies now, but was not saved")
	bo.wantShown("send them no presence")
}

func TestTheLiveViewEndsWithItsSeat(t *testing.T) {
	t.Parallel()
	owner := newPerson(t, "Ana")
	owner.room("create", design)
	ana := owner.join(design)
	bo := onTerminal(t, "join", owner.room("invite", design, "--name", "Bo"))
	bo.wantShown("Only the owner of this room can invite")
	ana.wantOnline(2)
	owner.room("remove", design, "Bo")
	bo.wantExit(1)
	bo.wantShown(`the owner has removed the seat "Bo" from this room; it takes a new invitation`)
	if strings.Contains(bo.stdout.String(), "presence2x") {
		t.Error("the view showed a ticket that admits nobody")
	}
}
