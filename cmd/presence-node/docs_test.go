package main

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/presencenode/presence-node/internal/manual"
	"github.com/presencenode/presence-node/p2p"
)

var (
	// invocation finds the program's arguments in a line of shell or of a systemd
	// unit, up to a comment, pipe, redirection or the end of the command.
	invocation = regexp.MustCompile(`(?m)(?:^|[|&;(] *|^\$ |ExecStart=|go run )(?:\w+=\S* )*(?:\S*/)?presence-node((?: +(?:"[^"\n]*"|'[^'\n]*'|[^\s|&;<>()#"']+)+)+)`)
	shellWord  = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"']+)+`)
	// placeholder is an argument that the reader is to replace.
	placeholder = regexp.MustCompile(`^[A-Z]+$|^[@$]|…`)
	longFlag    = regexp.MustCompile(`(?:^| )--([a-z-]+)`)
)

func TestCommandsInTheManualParse(t *testing.T) {
	t.Parallel()
	parsed := 0
	check := func(where, code string, whole bool) {
		for _, args := range invocations(code) {
			parsed++
			if err := parse(args, whole); err != nil {
				t.Errorf("%s: presence-node %s: %v", where, strings.Join(args, " "), err)
			}
		}
	}
	for _, page := range readManual(t) {
		for _, block := range page.Blocks {
			if slices.Contains([]string{"sh", "console", "ini"}, block.Language) {
				check(page.Name, block.Code, true)
			}
		}
		check(page.Name, strings.Join(page.Spans, "\n"), false)
	}
	if parsed == 0 {
		t.Error("no command was found in the manual")
	}
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		check("the help of "+cmd.Name(), strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"), true)
	})
}

func TestCommandsInTheDeploymentFilesParse(t *testing.T) {
	t.Parallel()
	asShell := strings.NewReplacer(`ENTRYPOINT ["`, "", `", "`, " ", `"]`, "")
	for _, name := range []string{"presence-relay.service", "Containerfile"} {
		text, err := os.ReadFile("../../deploy/" + name)
		found := invocations(asShell.Replace(string(text)))
		if err != nil || len(found) != 1 || parse(found[0], true) != nil || !slices.Contains(found[0], "--token-file") {
			t.Errorf("%s runs %q, want one closed relay: %v", name, found, err)
		}
	}
}

func TestWrongCommandsDoNotParse(t *testing.T) {
	t.Parallel()
	for _, code := range []string{
		"presence-node jion demo://lobby",
		"go run ./cmd/presence-node join lobby",
		"echo hi | presence-node pub demo://lobby # no tag",
		"ExecStart=/usr/bin/presence-node relay \\\n  --no-such-flag",
		"A=b presence-node join demo://lobby --availability asleep",
	} {
		if found := invocations(code); len(found) != 1 || parse(found[0], true) == nil {
			t.Errorf("%q was read as %q, and not refused", code, found)
		}
	}
}

func TestTheManualHasEveryFlagAndNoOther(t *testing.T) {
	t.Parallel()
	documented := map[string]bool{}
	for _, page := range readManual(t) {
		if page.Name == "docs/commands.md" {
			for _, match := range longFlag.FindAllStringSubmatch(strings.Join(page.Spans, " "), -1) {
				documented[match[1]] = true
			}
		}
	}
	defined := map[string]bool{"help": true, "version": true}
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if defined[f.Name] = true; !documented[f.Name] {
				t.Errorf("docs/commands.md lacks --%s of %s", f.Name, cmd.Name())
			}
		})
	})
	for name := range documented {
		if !defined[name] {
			t.Errorf("docs/commands.md has --%s, which no command takes", name)
		}
	}
}

func readManual(t *testing.T) []manual.Page {
	pages, err := manual.Read(os.DirFS("../.."))
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// invocations returns the arguments of each run of the program in code.
func invocations(code string) (all [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(code, "\\\n", " "), -1) {
		args := shellWord.FindAllString(match[1], -1)
		for i := range args {
			args[i] = strings.Trim(args[i], `"'`)
		}
		all = append(all, args)
	}
	return all
}

// parse takes args as far as the command's own code, which it does not run. A
// command that is not whole, as when a sentence names it, may lack arguments.
func parse(args []string, whole bool) error {
	root := rootCommand()
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.RunE == nil {
			return
		}
		if !whole {
			cmd.Args = cobra.ArbitraryArgs
			cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { f.Annotations = nil }) // none is required
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
			takesRoom := strings.Contains(cmd.Use, " ROOM") || strings.Contains(cmd.Use, " URI")
			if takesRoom && len(args) > 0 && !placeholder.MatchString(args[0]) {
				_, err = p2p.ParseTicket(args[0])
			}
			return err
		}
	})
	root.SetArgs(args)
	root.SetOut(io.Discard)
	return root.Execute()
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		eachCommand(child, visit)
	}
}
