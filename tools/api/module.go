package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// newImporter loads packages as the module in dir compiles them. The importer is
// the standard library's, so it reads whatever this version of Go writes.
func newImporter(dir string) types.Importer {
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := goList(dir, "-export", "-f={{.Export}}", path)
		if err != nil {
			return nil, err
		}
		return os.Open(file)
	})
}

// publicAPI returns the packages of the module in dir that another can import.
func publicAPI(dir string, compiled types.Importer) (*apidiff.Module, error) {
	module, err := goList(dir, "-m")
	if err != nil {
		return nil, err
	}
	libraries, err := goList(dir, `-f={{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	if err != nil {
		return nil, err
	}
	api := &apidiff.Module{Path: module}
	for path := range strings.FieldsSeq(libraries) {
		// client only embeds the JavaScript for the page.
		if slices.Contains(strings.Split(path, "/"), "internal") || path == module+"/client" {
			continue
		}
		pkg, err := compiled.Import(path)
		if err != nil {
			return nil, err
		}
		api.Packages = append(api.Packages, pkg)
	}
	return api, nil
}

func goList(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
