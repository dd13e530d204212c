package speccheck

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// operationName is a string literal in the style of an operation ID.
var operationName = regexp.MustCompile(`^"[A-Z][a-z]+[A-Z][A-Za-z]*"$`)

// operationsNamedIn returns the operations that the source files can send. Each
// request carries its operation's ID as a literal, for metrics and logs.
func operationsNamedIn(source fs.FS, patterns ...string) (operations []string, err error) {
	for _, pattern := range patterns {
		names, err := fs.Glob(source, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			text, err := fs.ReadFile(source, name)
			if err != nil {
				return nil, err
			}
			var s scanner.Scanner
			s.Init(token.NewFileSet().AddFile(name, -1, len(text)), text, nil, 0)
			for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
				if kind == token.STRING && operationName.MatchString(literal) {
					operations = append(operations, strings.Trim(literal, `"`))
				}
			}
		}
	}
	slices.Sort(operations)
	return slices.Compact(operations), nil
}
