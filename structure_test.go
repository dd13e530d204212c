package machinery_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parseSource returns the files of a package, without its tests.
func parseSource(t *testing.T, dir string) map[string]*ast.File {
	paths, err := filepath.Glob(dir + "/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	files := map[string]*ast.File{}
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			files[path], err = parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
			require.NoError(t, err)
		}
	}
	return files
}

// mentionsClient reports whether a node names the package's own type Client.
func mentionsClient(node ast.Node) (found bool) {
	ast.Inspect(node, func(n ast.Node) bool {
		ident, ok := n.(*ast.Ident)
		found = found || ok && ident.Name == "Client"
		_, qualified := n.(*ast.SelectorExpr)
		return !qualified
	})
	return found
}

func TestNothingPointsBackAtTheClient(t *testing.T) {
	for path, file := range parseSource(t, "stackit") {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				assert.False(t, mentionsClient(decl.Type.Params), "%s takes the Client", decl.Name)
				assert.False(t, decl.Recv != nil && mentionsClient(decl.Recv) && !decl.Name.IsExported(), "%s hides a mechanism in the Client", decl.Name)
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if spec, ok := spec.(*ast.TypeSpec); ok && filepath.Base(path) != "client_cache.go" {
						assert.False(t, mentionsClient(spec.Type), "%s holds the Client", spec.Name)
					}
				}
			}
		}
	}
}

func TestEachExportedFieldHasItsOwnComment(t *testing.T) {
	for _, dir := range []string{"stackit", "stackit/metrics", "fake", "conformance"} {
		for _, file := range parseSource(t, dir) {
			for node := range ast.Preorder(file) {
				spec, ok := node.(*ast.TypeSpec)
				if !ok || !spec.Name.IsExported() {
					continue
				}
				fields, ok := spec.Type.(*ast.StructType)
				if !ok {
					continue
				}
				for _, field := range fields.Fields.List {
					if len(field.Names) > 0 && field.Names[0].IsExported() {
						assert.True(t, len(field.Names) == 1 && field.Doc != nil, "%s.%s.%s", dir, spec.Name, field.Names[0])
					}
				}
			}
		}
	}
}
