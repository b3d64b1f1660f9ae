package gen

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
)

// The types here are those that the codecs of clients/csharp take. docs/csharp.md lists them.

// csType is a C# type, and the expression for its codec.
type csType struct {
	name, codec string
	initial     string // what a field of a class starts as, unless that is the default
	isValue     bool   // it is a value type
	isNullable  bool
	needsCodec  bool // Fields.Add has no overload for it
	element     *csType
	members     []csMember // of a type that the file declares
}

type csMember struct {
	name, identifier string
	typ              *csType
}

var (
	csBool, csFloat, csDouble = csScalar("Bool"), csScalar("Float"), csScalar("Double")
	csInt, csLong, csULong    = csScalar("Int"), csScalar("Long"), csScalar("ULong")
	csVec2, csVec3, csQuat    = csNamed("Vec2", true), csNamed("Vec3", true), csNamed("Quat", true)

	csString = &csType{name: "string", codec: "Codec.String", initial: `""`}
	csTime   = &csType{name: "DateTimeOffset", codec: "Codec.Time", isValue: true, needsCodec: true}
	csAny    = &csType{name: "object?", codec: "Codec.Any", isNullable: true, needsCodec: true}
)

func csScalar(codec string) *csType {
	return &csType{name: strings.ToLower(codec), codec: "Codec." + codec, isValue: true}
}

func csNamed(name string, isValue bool) *csType {
	return &csType{name: name, codec: "Codec.Of<" + name + ">()", isValue: isValue}
}

// csBytes returns the type of so many bytes, or with 0 of any number.
func csBytes(length int) *csType {
	t := &csType{name: "byte[]", codec: "Codec.Bytes", initial: "Array.Empty<byte>()"}
	if length > 0 {
		t.initial = fmt.Sprintf("new byte[%d]", length)
	}
	return t
}

// csCollection returns a generic collection, whose codec a method of Codec makes.
func csCollection(class, method string, arguments ...*csType) *csType {
	var names, codecs []string
	for _, t := range arguments {
		names, codecs = append(names, t.name), append(codecs, t.codec)
	}
	name := class + "<" + strings.Join(names, ", ") + ">"
	return &csType{name: name, codec: "Codec." + method + "(" + strings.Join(codecs, ", ") + ")", initial: "new " + name + "()", needsCodec: true}
}

func csArray(element *csType, length int) *csType {
	t := &csType{name: element.name + "[]", codec: fmt.Sprintf("Codec.Array(%s, %d)", element.codec, length), needsCodec: true, element: element}
	t.initial = fmt.Sprintf("new %s[%d]", element.name, length)
	if strings.Contains(element.name, "[]") { // C# puts the length of an array of arrays elsewhere.
		t.initial = "Array.Empty<" + element.name + ">()"
	}
	return t
}

func csNullable(t *csType, nullable bool) *csType {
	if !nullable || t.isNullable {
		return t
	}
	method := "Optional"
	if t.isValue {
		method = "Nullable"
	}
	return &csType{name: t.name + "?", codec: "Codec." + method + "(" + t.codec + ")", isNullable: true, needsCodec: true}
}

// csVector returns the library's own type for a struct with these members, or nil.
func csVector(members []csMember) *csType {
	var axes []string
	for _, m := range members {
		if m.typ != csDouble {
			return nil
		}
		axes = append(axes, fmt.Sprintf("%q", m.name))
	}
	return map[string]*csType{`"X""Y"`: csVec2, `"X""Y""Z"`: csVec3, `"X""Y""Z""W"`: csQuat}[strings.Join(axes, "")]
}

func (t *csType) keywords() string {
	if t.isValue {
		return "partial struct"
	}
	return "sealed partial class"
}

// mapOf returns the type of a map, or with no element of a set.
func (g *cSharp) mapOf(key, element *csType) *csType {
	g.keys = append(g.keys, key)
	if element == nil {
		return csCollection("HashSet", "Set", key)
	}
	return csCollection("Dictionary", "Map", key, element)
}

// input returns the type of an input, which may be a single value.
func (g *cSharp) input(layout *codec.Layout) (*csType, error) {
	if len(layout.Fields) == 1 && layout.Fields[0].Name == "value" {
		return g.field(&layout.Fields[0].Type, layout.Name+" input")
	}
	return g.field(&codec.Type{Kind: codec.KindStruct, Members: membersOf(layout)}, layout.Name+" input")
}

// members returns the members of a type, from fields with dotted names.
func (g *cSharp) members(fields []codec.Member, owner string) ([]csMember, error) {
	root, err := nest(fields)
	if err != nil {
		return nil, err
	}
	return g.children(root, owner)
}

func (g *cSharp) children(n *node, owner string) (members []csMember, err error) {
	for _, child := range n.children {
		use := owner + " " + child.name
		if n.isArray() {
			use = owner + " item"
		}
		typ, err := g.node(child, use)
		if err != nil {
			return nil, err
		}
		members = append(members, csMember{name: child.name, typ: typ})
	}
	return members, nil
}

// node returns the type of a part of an entity or an input. A struct that is new is named after its use.
func (g *cSharp) node(n *node, use string) (*csType, error) {
	if n.leaf != nil {
		return g.field(n.leaf, use)
	}
	members, err := g.children(n, use)
	if err != nil {
		return nil, err
	}
	if n.isArray() && !slices.ContainsFunc(members, func(m csMember) bool { return m.typ.codec != members[0].typ.codec }) {
		return csArray(members[0].typ, len(members)), nil
	}
	if vector := csVector(members); vector != nil {
		return vector, nil
	}
	var signature strings.Builder
	for _, m := range members {
		signature.WriteString(quote(m.name) + m.typ.codec)
	}
	t := g.structs[signature.String()]
	if t == nil {
		t = csNamed(g.names.take(use), true)
		t.members, g.structs[signature.String()] = members, t
		g.declare(t)
	}
	return t, nil
}

// field returns the type of a value in an entity or an input.
func (g *cSharp) field(t *codec.Type, use string) (*csType, error) {
	switch t.Kind {
	case codec.KindStruct:
		root, err := nest(t.Members)
		if err != nil {
			return nil, err
		}
		return g.node(root, use)
	case codec.KindOptional, codec.KindList, codec.KindMap:
		return g.container(t, use)
	case codec.KindInt:
		if t.Lo >= math.MinInt32 && t.Hi <= math.MaxInt32 {
			return csInt, nil
		}
		return csLong, nil
	case codec.KindBytes, codec.KindBinary:
		if t.Padded {
			return csBytes(t.MaxLen), nil
		}
		return csBytes(0), nil
	}
	return map[codec.Kind]*csType{
		codec.KindBool: csBool, codec.KindInt64: csLong, codec.KindUint64: csULong, codec.KindRef: csLong,
		codec.KindFloat32: csFloat, codec.KindFloat64: csDouble, codec.KindFixed: csDouble, codec.KindAngle: csDouble,
		codec.KindQuat: csQuat, codec.KindString: csString, codec.KindMsgpack: csAny,
	}[t.Kind], nil
}

func (g *cSharp) container(t *codec.Type, use string) (_ *csType, err error) {
	var key, element *csType
	if t.Kind == codec.KindMap {
		if key, err = g.field(t.Key, use+" key"); err != nil {
			return nil, err
		}
		if t.Elem.Kind == codec.KindStruct && len(t.Elem.Members) == 0 {
			return g.mapOf(key, nil), nil
		}
	}
	if t.Kind != codec.KindOptional {
		use += " item"
	}
	switch element, err = g.field(t.Elem, use); {
	case err != nil:
		return nil, err
	case key != nil:
		return g.mapOf(key, element), nil
	case t.Kind == codec.KindOptional && !element.isNullable:
		return csNullable(element, true), nil
	}
	return csCollection("List", "List", element), nil // C# has no other type for a pointer to what can be nil.
}

// recursiveShapes finds structs that contain themselves, which a struct of C# cannot. Every such cycle
// has at least one of them.
func recursiveShapes(shapes []msgpack.Shape) map[int]bool {
	recursive, entered, finished := map[int]bool{}, map[int]bool{}, map[int]bool{}
	var visit func(int)
	visit = func(index int) {
		for depth := 0; shapes[index].Kind == "list" && shapes[index].Len > 0 && depth < msgpack.MaxDepth; depth++ {
			index = shapes[index].Elem
		}
		if entered[index] {
			recursive[index] = recursive[index] || !finished[index]
			return
		}
		entered[index] = true
		for _, f := range shapes[index].Fields {
			visit(f.Shape)
		}
		finished[index] = true
	}
	for index := range shapes {
		visit(index)
	}
	return recursive
}

// shape returns the type of a value in an event or a call. A struct with no name in Go is named after its
// use. depth counts the lists and maps around it.
func (g *cSharp) shape(index int, use string, depth int) *csType {
	if t := g.shapes[index]; t != nil {
		return t
	}
	s := &g.schema.Shapes[index]
	if s.Name != "" {
		use = s.Name
	}
	t := csScalarShape(s)
	switch s.Kind {
	case "struct", "tuple":
		t = g.structShape(index, use)
	case "list", "map":
		// C# cannot write the type of a list that holds itself. That, and one whose type would be very long, is an object.
		g.shapes[index] = csAny
		if depth < msgpack.MaxDepth {
			if collection := g.collection(s, use, depth+1); len(collection.name) <= maxInline {
				t = collection
			}
		}
	}
	g.shapes[index] = t
	return t
}

func csScalarShape(s *msgpack.Shape) *csType {
	switch s.Kind {
	case "int", "uint":
		codec := map[string]string{
			"int8": "SByte", "int16": "Short", "int32": "Int", "uint8": "Byte", "uint16": "UShort", "uint32": "UInt", "uint64": "ULong",
		}[fmt.Sprint(s.Kind, s.Bits)]
		if codec == "" || s.ID {
			return csLong
		}
		return csScalar(codec)
	case "bool":
		return csBool
	case "float":
		return csDouble
	case "string", "text":
		return csString
	case "bytes", "binary":
		return csBytes(s.Len)
	case "time":
		return csTime
	}
	return csAny
}

func (g *cSharp) structShape(index int, use string) *csType {
	var axes []csMember
	for _, f := range g.schema.Shapes[index].Fields {
		axes = append(axes, csMember{name: f.Name, typ: csNullable(csScalarShape(&g.schema.Shapes[f.Shape]), f.Nullable)})
	}
	if vector := csVector(axes); vector != nil {
		return vector
	}
	g.undeclared = append(g.undeclared, index)
	return csNamed(g.names.take(use), !g.recursive[index])
}

func (g *cSharp) collection(s *msgpack.Shape, use string, depth int) *csType {
	if s.Kind == "list" && s.Len > 0 {
		return csArray(csNullable(g.shape(s.Elem, use+" item", depth), s.Nullable || g.recursive[s.Elem]), s.Len)
	}
	var element *csType
	if e := &g.schema.Shapes[s.Elem]; s.Kind == "list" || e.Kind != "struct" || len(e.Fields) > 0 {
		element = csNullable(g.shape(s.Elem, use+" item", depth), s.Nullable)
	}
	if s.Kind == "list" {
		return csCollection("List", "List", element)
	}
	if key := g.shape(s.Key, use+" key", depth); key != csAny {
		return g.mapOf(key, element)
	}
	return csAny
}

func (g *cSharp) declareShape(index int) {
	t := g.shapes[index]
	for _, f := range g.schema.Shapes[index].Fields {
		typ := g.shape(f.Shape, t.name+" "+f.Name, 0)
		t.members = append(t.members, csMember{name: f.Name, typ: csNullable(typ, f.Nullable || g.recursive[f.Shape])})
	}
	g.declare(t)
}
