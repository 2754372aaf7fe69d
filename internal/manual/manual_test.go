package manual

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// The manual's commands are checked in cmd/presence-node, where their flags are.
func TestManualIsTrue(t *testing.T) {
	for _, fault := range faults(t, os.DirFS("../..")) {
		t.Error(fault)
	}
}

func TestFaultsAreFound(t *testing.T) {
	got := faults(t, fstest.MapFS{
		"examples/a/main.go": {Data: []byte("func main() {\n\tone()\n\n\ttwo()   // second\n\tthree()\n}\n")},
		"docs/a.md":          {Data: []byte("# The `A`, b\n# The `A`, b\n[up](../README.md) [self](#the-a-b-1)")},
		"README.md": {Data: []byte("[ok](docs/a.md#the-a-b) [web](https://example.org/x) [no](docs/a.md#c) ![no](docs/b.png)\n" +
			"`go run ./examples/a` `examples/b`\n" +
			"```go\none()\ntwo() // second\n```\n```go\none()\n// ...\nthree()\n```\n" +
			"```go\none()\nthree()\n```\n```go\nthree()\n// ...\none()\n```\n")},
	})
	want := []string{
		"README.md: examples/b does not exist",
		"README.md: no Go file has this block:\none()\nthree()\n",
		"README.md: no Go file has this block:\nthree()\n// ...\none()\n",
		"README.md: the link to docs/a.md#c names no heading",
		"README.md: the link to docs/b.png names no file",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// sourcePath matches a path in a folder whose name is never an ordinary word.
var sourcePath = regexp.MustCompile(`(?:^|\s)(?:\./)?((?:cmd|docs|examples|internal|tools|\.ci)(?:/[\w-]+(?:\.[a-z]+)?)+)`)

func faults(t *testing.T, repository fs.FS) (found []string) {
	pages, err := Read(repository)
	if err != nil {
		t.Fatal(err)
	}
	files, err := Files(repository, ".go")
	if err != nil {
		t.Fatal(err)
	}
	for name, source := range files {
		files[name] = unindent(source)
	}
	sources := slices.Collect(maps.Values(files))

	for _, page := range pages {
		report := func(format string, args ...any) { found = append(found, page.Name+": "+fmt.Sprintf(format, args...)) }
		for _, link := range page.Links {
			if lacks := follow(repository, pages, page, link); lacks != "" {
				report("the link to %s names no %s", link, lacks)
			}
		}
		code := strings.Join(page.Spans, "\n")
		for _, block := range page.Blocks {
			code += "\n" + block.Code
			if block.Language == "go" && !isExcerpt(block.Code, sources) {
				report("no Go file has this block:\n%s", block.Code)
			}
		}
		for _, match := range sourcePath.FindAllStringSubmatch(code, -1) {
			if _, err := fs.Stat(repository, match[1]); err != nil {
				report("%s does not exist", match[1])
			}
		}
	}
	slices.Sort(found)
	return found
}

// follow returns what a relative link should name and does not, if anything.
func follow(repository fs.FS, pages []Page, from Page, link string) (lacks string) {
	target, err := url.Parse(link)
	if err != nil {
		return "URL"
	}
	if target.IsAbs() {
		return ""
	}
	name := from.Name
	if target.Path != "" {
		name = path.Join(path.Dir(name), target.Path)
	}
	if _, err := fs.Stat(repository, name); err != nil {
		return "file"
	}
	if target.Fragment != "" && !slices.ContainsFunc(pages, func(p Page) bool { return p.Name == name && p.Anchors[target.Fragment] }) {
		return "heading"
	}
	return ""
}

// isExcerpt reports whether one source has the lines of code, in a row but for
// where a line "// ..." skips some.
func isExcerpt(code string, sources []string) bool {
	parts := strings.Split(unindent(code), "\n// ...\n")
	return slices.ContainsFunc(sources, func(rest string) (found bool) {
		for _, part := range parts {
			if _, rest, found = strings.Cut(rest, unindent(part)); !found {
				return false
			}
			rest = "\n" + rest
		}
		return true
	})
}

// unindent drops blank lines, indentation and alignment, and puts a line end on
// both sides of every line.
func unindent(code string) string {
	var lines strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString("\n" + strings.Join(words, " "))
		}
	}
	return lines.String() + "\n"
}
