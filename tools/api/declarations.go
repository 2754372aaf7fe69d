package main

import (
	"bytes"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// declarations returns what pkg exports as Go source, without function bodies.
func declarations(pkg *types.Package) ([]byte, error) {
	p := &printer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			p.object(object)
		}
	}
	header := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(p.imports)) {
		header += fmt.Sprintf("import %q\n", path)
	}
	return format.Source([]byte(header + p.body.String()))
}

type printer struct {
	pkg     *types.Package
	imports map[string]bool
	body    bytes.Buffer
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(&p.body, format, args...) }

func (p *printer) qualify(other *types.Package) string {
	if other == p.pkg {
		return ""
	}
	p.imports[other.Path()] = true
	return other.Name()
}

func (p *printer) name(t types.Type) string { return types.TypeString(t, p.qualify) }

func (p *printer) object(object types.Object) {
	if c, ok := object.(*types.Const); ok {
		typ := p.name(c.Type())
		if strings.HasPrefix(typ, "untyped ") {
			typ = ""
		}
		p.printf("\nconst %s %s = %s\n", c.Name(), typ, c.Val().ExactString())
		return
	}
	if f, ok := object.(*types.Func); ok && f.Signature().TypeParams() != nil {
		p.printf("\n%s { panic(0) }\n", types.ObjectString(f, p.qualify)) // a generic one must have a body
		return
	}
	named, ok := object.Type().(*types.Named)
	if !ok || named.Obj() != object {
		p.printf("\n%s\n", types.ObjectString(object, p.qualify))
		return
	}
	if s, ok := named.Underlying().(*types.Struct); ok {
		p.structure(named, s)
	} else {
		p.printf("\n%s\n", types.ObjectString(object, p.qualify))
	}
	p.methods(named)
}

// structure replaces unexported fields with a blank one, which keeps all that a
// user can tell of them: that they exist, and whether == works.
func (p *printer) structure(named *types.Named, s *types.Struct) {
	p.printf("\ntype %s struct {\n", p.name(named))
	hidden := false
	for i := range s.NumFields() {
		field := s.Field(i)
		if !field.Exported() {
			hidden = true
			continue
		}
		if !field.Embedded() {
			p.printf("%s ", field.Name())
		}
		p.printf("%s", p.name(field.Type()))
		if tag := s.Tag(i); tag != "" {
			p.printf(" %#q", tag)
		}
		p.printf("\n")
	}
	switch {
	case hidden && types.Comparable(s):
		p.printf("_ struct{}\n")
	case hidden:
		p.printf("_ [0]func()\n")
	}
	p.printf("}\n")
}

// methods includes those that are promoted from an embedded field.
func (p *printer) methods(named *types.Named) {
	onValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method := selection.Obj().(*types.Func)
		if !method.Exported() {
			continue
		}
		receiver := named.Obj().Name()
		if named.TypeParams() != nil {
			var params []string
			for param := range named.TypeParams().TypeParams() {
				params = append(params, param.Obj().Name())
			}
			receiver += "[" + strings.Join(params, ", ") + "]"
		}
		if onValue.Lookup(p.pkg, method.Name()) == nil {
			receiver = "*" + receiver
		}
		p.printf("func (%s) %s", receiver, method.Name())
		types.WriteSignature(&p.body, method.Signature(), p.qualify)
		p.printf("\n")
	}
}
