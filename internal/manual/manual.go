// Package manual reads the repository's Markdown, for the tests that keep it true.
package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is what can be checked in one Markdown file.
type Page struct {
	// Name is the path from the top of the repository.
	Name string
	// Blocks are the fenced code blocks, and Spans the code within sentences.
	Blocks []Block
	Spans  []string
	// Links are the targets of links and images.
	Links []string
	// Anchors has the fragment that GitHub gives each heading.
	Anchors map[string]bool
}

// A Block is fenced code.
type Block struct{ Language, Code string }

// Read returns every page of the repository.
func Read(repository fs.FS) ([]Page, error) {
	sources, err := Files(repository, ".md")
	var pages []Page
	for name, source := range sources {
		pages = append(pages, parse(name, []byte(source)))
	}
	if err == nil && len(pages) == 0 {
		err = errors.New("the repository has no Markdown")
	}
	return pages, err
}

// Files returns the repository's own files that have an extension, by path. It
// skips what is installed or built, and what the go command ignores.
func Files(repository fs.FS, extension string) (map[string]string, error) {
	files := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && foreign.MatchString(entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && path.Ext(name) == extension:
			content, err := fs.ReadFile(repository, name)
			files[name] = string(content)
			return err
		}
		return nil
	})
	return files, err
}

var (
	foreign     = regexp.MustCompile(`^([._].*|node_modules|dist|testdata|vendor)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func parse(name string, source []byte) Page {
	page := Page{Name: name, Anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			page.Blocks = append(page.Blocks, Block{string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, plain(node, source))
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Heading:
			first := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(plain(node, source)), ""), " ", "-")
			anchor := first
			for i := 1; page.Anchors[anchor]; i++ {
				anchor = fmt.Sprintf("%s-%d", first, i)
			}
			page.Anchors[anchor] = true
		}
	})
	return page
}

// plain returns a node's text on one line, without markup.
func plain(node ast.Node, source []byte) string {
	var all strings.Builder
	walk(node, func(node ast.Node) {
		if node, ok := node.(*ast.Text); ok {
			all.Write(node.Value(source))
		}
	})
	return strings.ReplaceAll(all.String(), "\n", " ")
}

func walk(node ast.Node, visit func(ast.Node)) {
	visit(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}
