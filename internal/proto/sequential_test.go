package proto_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// The other rules for these packages are in .golangci.yml. Its only way to match
// a statement is ruleguard, which every module would then have to depend on.
func TestCoreAndSimulatorHaveNoGoroutineOrChannel(t *testing.T) {
	command := filepath.FromSlash("../sim/sweep")
	for _, root := range []string{".", "../sim"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			switch {
			case path == command:
				return fs.SkipDir
			case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
				wantSequential(t, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func wantSequential(t *testing.T, path string) {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if what := concurrencyIn(node); what != "" {
			t.Errorf("%v: %s belongs in a driver", positions.Position(node.Pos()), what)
		}
	}
}

func concurrencyIn(node ast.Node) string {
	switch node := node.(type) {
	case *ast.GoStmt:
		return "a go statement"
	case *ast.SelectStmt:
		return "a select"
	case *ast.ChanType:
		return "a channel"
	case *ast.SendStmt:
		return "a send"
	case *ast.UnaryExpr:
		if node.Op == token.ARROW {
			return "a receive"
		}
	}
	return ""
}
