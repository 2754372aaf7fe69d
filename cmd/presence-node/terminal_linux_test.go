package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"

	"github.com/presencenode/presence-node/presence"
)

const (
	up, down, right, left = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"

	turnInvisible = "\t" + left + "\r"
	strayTyping   = "hi" + "hi\r" + "okay" + "pasta\r" + "what?" + "quick question\r" + "y\r" + "a\tb\t\r\n" +
		"\x1b[200~a paste\t\rwith a tab\x1b[201~\r"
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

// wantView waits for a view with all the phrases, and returns it. The program sends only
// the cells that change, so this resizes the terminal to have it draw them all.
func (p *process) wantView(phrases ...string) (view string) {
	p.Helper()
	control := must(p.stdin.(*os.File).SyscallConn())
	seen, columns := len(p.stdout.String()), uint16(160)
	eventually(p.T, fmt.Sprintf("%q in the view", phrases), func() bool {
		view = strings.Join(strings.Fields(ansi.Strip(cursorMove.ReplaceAllString(p.stdout.String()[seen:], " "))), " ")
		columns ^= 1
		_ = control.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: columns})
		})
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(view, phrase) })
	})
	return view
}

var cursorMove = regexp.MustCompile(`\x1b\[[\d;]*[A-H]`)

// joinOnTerminal starts a join that host sees.
func joinOnTerminal(host *process, args ...string) *process {
	host.Helper()
	earlier := len(notifications[presence.Change](host, "presence.changed"))
	p := onTerminal(host.T, append([]string{"join", host.ready.Ticket}, args...)...)
	p.wantView("2 online now")
	eventually(host.T, "a newcomer", func() bool {
		for _, change := range notifications[presence.Change](host, "presence.changed")[earlier:] {
			if i := slices.IndexFunc(change.Added, func(p presence.Peer) bool { return !p.Self }); i >= 0 {
				p.ready.Client = change.Added[i].Client
			}
		}
		return p.ready.Client != ""
	})
	return p
}

func (p *process) quit() {
	p.Helper()
	fmt.Fprint(p.stdin, "\x03")
	p.wantExit(0)
}

func TestKeysOfTheLiveView(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby)
	bo := joinOnTerminal(ana, "--as", "Bo")
	bo.wantShown("presence1x")

	fmt.Fprint(bo.stdin, "\t"+up+"\r/boardq\x7f\r"+"\t"+right+"\r")
	eventually(t, "Bo to be busy at /board", func() bool {
		got := ana.view(bo)
		return got.Availability == presence.Busy && got.Focus.Path == "/board"
	})
	bo.wantView("Others see: Bo · busy · at /board")
	fmt.Fprint(bo.stdin, "\t"+down+right+"\r")
	bo.wantView("Others see: Bo · busy · no place (focus depth off)")
	eventually(t, "Bo to be at no place", func() bool { return ana.view(bo).Focus == presence.Focus{} })
	bo.quit()
	ana.wantGone(bo, presence.ReasonLeft)
}

func TestAProfileKeepsChoicesAndNoStrayTyping(t *testing.T) {
	t.Parallel()
	ana := launch(t, "join", lobby, "--private")
	home := t.TempDir()
	profile := []string{"--as", "bo", "--home", home}
	// Ctrl-C is read after the typing, so all of that has been handled by the exit.
	typeAndQuit := func(bo *process) {
		t.Helper()
		before := string(must(os.ReadFile(home + "/bo/preferences.json")))
		fmt.Fprint(bo.stdin, strayTyping)
		bo.wantView("This is not a chat")
		bo.quit()
		if after := string(must(os.ReadFile(home + "/bo/preferences.json"))); after != before {
			t.Errorf("the preferences went from %s to %s", before, after)
		}
		if strings.Contains(bo.stdout.String(), "\x1b]52") {
			t.Error("something was put on the clipboard")
		}
	}

	bo := joinOnTerminal(ana, append(profile, "--name", "Bo Li")...)
	client := bo.ready.Client
	bo.wantShown("Its ticket is a password")
	typeAndQuit(bo)

	bo = joinOnTerminal(ana, profile...)
	bo.wantView("Others see: Bo Li · available · in the room")
	fmt.Fprint(bo.stdin, turnInvisible)
	bo.wantView("You are invisible")
	typeAndQuit(bo)

	bo = onTerminal(t, append([]string{"join", ana.ready.Ticket}, profile...)...)
	bo.wantView("Connected", "You are invisible")
	for _, state := range ana.history(client) {
		if state.Name() != "Bo Li" || state.Availability != presence.Available || state.Focus.Path != "" {
			t.Errorf("Bo showed as %+v", state)
		}
	}
}

func TestAnInvisibleViewKnowsOfAVisibleProcess(t *testing.T) {
	t.Parallel()
	profile := []string{"--as", "Bo", "--home", t.TempDir()}
	first := launch(t, append([]string{"join", lobby, "--path", "/inbox"}, profile...)...)
	second := onTerminal(t, append([]string{"join", first.ready.Ticket, "--availability", "invisible"}, profile...)...)
	second.wantView("Others see: Bo · available · at /inbox", "another process or device of yours is not")
	first.stop(os.Interrupt)
	second.wantView("Others see: nothing from here")
}

func TestTheLiveViewSaysWhoIsMissing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		signal os.Signal
		flags  []string
		want   string
	}{
		{os.Interrupt, nil, "Ana has left. Nobody else is here"},
		{syscall.SIGSTOP, []string{"--heartbeat=250ms", "--idle-after=1s", "--stale-after=1500ms", "--offline-after=2s"}, "No word from Ana"},
		{os.Kill, []string{"--listen=/ip4/127.0.0.1/tcp/0"}, "Cannot reach Ana"}, // the system closes a TCP link at once
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			ana := launch(t, append([]string{"join", lobby, "--name", "Ana"}, c.flags...)...)
			bo := joinOnTerminal(ana, c.flags...)
			if err := ana.cmd.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			views := bo.wantView("1 online now", c.want)
			if c.signal == os.Kill {
				views += onTerminal(t, "join", ana.ready.Ticket).wantView("Looking for others", "Cannot reach anyone", "ask for a new ticket")
			}
			if id := string(ana.ready.Client); strings.Contains(views, id[len(id)-6:]) {
				t.Errorf("Ana's client id is in %s", views)
			}
		})
	}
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
	screens[0].wantView(spelled)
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
	bo.wantView("online now")
	if err := os.Mkdir(home+"/bo/preferences.json", 0o700); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(bo.stdin, turnInvisible)
	bo.wantView("applies now, but was not saved", "You are invisible")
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
