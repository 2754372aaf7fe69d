package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
)

// A snapshot has one file for each package, holding its exported declarations as
// Go source. Unlike the compiler's export data that names no machine or
// toolchain, and a change to it can be reviewed.
const extension = ".txt"

func writeSnapshot(dir string, api *apidiff.Module) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, pkg := range api.Packages {
		source, err := declarations(pkg)
		if err != nil {
			return fmt.Errorf("%s: %w", pkg.Path(), err)
		}
		name := filepath.Join(dir, strings.TrimPrefix(pkg.Path(), api.Path)+extension)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, source, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func readSnapshot(dir, module string, compiled types.Importer) (*apidiff.Module, error) {
	s := snapshotImporter{files: map[string]string{}, checked: map[string]*types.Package{}, compiled: compiled}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if relative, ok := strings.CutSuffix(name, extension); ok {
			s.files[module+"/"+relative] = filepath.Join(dir, name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot in %s: %w", dir, err)
	}
	api := &apidiff.Module{Path: module}
	for path := range s.files {
		pkg, err := s.Import(path)
		if err != nil {
			return nil, err
		}
		api.Packages = append(api.Packages, pkg)
	}
	return api, nil
}

// snapshotImporter gives the module's packages as they were, and all others as
// they are.
type snapshotImporter struct {
	files    map[string]string
	checked  map[string]*types.Package
	compiled types.Importer
}

func (s snapshotImporter) Import(path string) (*types.Package, error) {
	if s.files[path] == "" {
		return s.compiled.Import(path)
	}
	if pkg := s.checked[path]; pkg != nil {
		return pkg, nil
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, s.files[path], nil, 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: s, IgnoreFuncBodies: true}
	s.checked[path], err = config.Check(path, positions, []*ast.File{file}, nil)
	return s.checked[path], err
}
