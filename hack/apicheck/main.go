// Command apicheck compares the public packages with their record in api/, with apidiff.
// The record is Go declarations, since apidiff's own binary files cannot be reviewed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const suffix = ".go.txt"

func main() {
	update := flag.Bool("update", false, "record compatible changes")
	flag.Parse()
	if err := run(flag.Arg(0), *update); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// known resolves a record's imports to the packages as they are now.
type known map[string]*types.Package

func (k known) Import(path string) (*types.Package, error) {
	if found := k[path]; found != nil {
		found.MarkComplete() // export data has only the part of it that is used, which is enough
		return found, nil
	}
	return nil, fmt.Errorf("no public package imports %s any more", path)
}

func (k known) add(p *types.Package) {
	if k[p.Path()] == nil {
		k[p.Path()] = p
		for _, imported := range p.Imports() {
			k.add(imported)
		}
	}
}

func run(root string, update bool) error {
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return err
	}
	if packages.PrintErrors(loaded) > 0 {
		return errors.New("the module does not build")
	}
	imports, public := known{}, map[string]*types.Package{}
	for _, p := range loaded {
		imports.add(p.Types)
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") {
			name := strings.ReplaceAll(strings.TrimPrefix(p.PkgPath, p.Module.Path+"/"), "/", "-")
			public[filepath.Join(root, "api", name+suffix)] = p.Types
		}
	}
	records, err := filepath.Glob(filepath.Join(root, "api", "*"+suffix))
	errs := []error{err}
	for _, record := range records {
		errs = append(errs, checkCompatible(record, public[record], imports))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for record, p := range public {
		errs = append(errs, checkRecorded(record, p, update))
	}
	return errors.Join(errs...)
}

func checkCompatible(record string, current *types.Package, imports known) error {
	if current == nil {
		return fmt.Errorf("%s: incompatible: the package is gone", filepath.Base(record))
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, record, nil, 0)
	if err != nil {
		return err
	}
	config := types.Config{Importer: imports, IgnoreFuncBodies: true}
	recorded, err := config.Check(current.Path(), files, []*ast.File{file}, nil)
	if err != nil {
		return fmt.Errorf("incompatible: %w", err)
	}
	var errs []error
	for _, change := range apidiff.Changes(recorded, current).Changes {
		if !change.Compatible {
			errs = append(errs, fmt.Errorf("%s: incompatible: %s", current.Path(), change.Message))
		}
	}
	return errors.Join(errs...)
}

func checkRecorded(record string, p *types.Package, update bool) error {
	want, err := declarations(p)
	if err != nil {
		return err
	}
	if update {
		return os.WriteFile(record, want, 0o644)
	}
	if got, err := os.ReadFile(record); err != nil || string(got) != string(want) {
		return fmt.Errorf("%s has compatible changes that are not recorded; run make api", p.Path())
	}
	return nil
}
