package gen

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
)

// The types here are those of the values that clients/js hands to a game. docs/typescript.md lists them.

const (
	// maxTuple is the most elements of an array whose length is part of its type.
	maxTuple = 16
	// maxInline is the longest type of a list or a map that is written out wherever it is used. A longer one
	// is declared once, so that the output grows no faster than the schema.
	maxInline = 200

	tsEmpty = "Record<string, never>"
)

var tsIdentifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

// typeScript is one run of the generator.
type typeScript struct {
	schema *schema.Description
	int64  string // the type of a 64-bit integer
	names  namer
	out    strings.Builder
	err    error // the first

	shapeTypes map[int]string // by the shape's index
	undeclared []int          // shapes that have been given a name, and have yet to be declared
	hasEncoded bool
}

func setUpTypeScript(flags *flag.FlagSet) Generator {
	noBigInt := flags.Bool("no-bigint", false, "type 64-bit integers, such as Go's int, as number: for a game whose values stay within ±2^53")
	return func(d *schema.Description) (string, error) {
		g := &typeScript{
			schema: d, int64: "number | bigint", shapeTypes: map[int]string{},
			names: newNamer("Game", "Encoded", "Array", "Date", "Map", "Record", "Set", "Uint8Array"),
		}
		if *noBigInt {
			g.int64 = "number"
		}
		return g.file()
	}
}

func (g *typeScript) file() (string, error) {
	var types, inputs, events, calls []string
	for _, t := range g.schema.Types {
		types = append(types, tsProperty(t.Layout.Name)+": "+g.declareLayout("entity type", t.Layout.Name, t.Layout))
	}
	for _, layout := range g.schema.Inputs {
		inputs = append(inputs, tsProperty(layout.Name)+": "+g.declareInput(layout))
	}
	nullable := nullableValues(g.schema)
	for i, name := range g.schema.Messages {
		signature := g.schema.Signatures[i]
		value := func(j int, role string) string {
			return tsNullable(g.shape(signature[j], name+" "+role, 0), nullable[[2]int{i, j}])
		}
		if len(signature) == 1 {
			events = append(events, tsProperty(name)+": "+value(0, "event"))
		} else {
			calls = append(calls, fmt.Sprintf("%s: { request: %s; reply: %s }", tsProperty(name), value(0, "request"), value(1, "reply")))
		}
	}
	for i := 0; i < len(g.undeclared); i++ { // Declaring one may name more.
		g.declareShape(g.undeclared[i])
	}
	if g.hasEncoded {
		g.out.WriteString("\n/** Bytes in a format of the Go type's own. A UUID may be sent as its text. */\n" +
			"export type Encoded = Uint8Array & { readonly ownCodec?: true };\n")
	}
	g.out.WriteString("\n/** All that the server defines. Join it with connect<Game>(url). */")
	g.declareInterface("Game", []string{
		"name: " + quote(g.schema.Name),
		"types: " + tsBlock(types, "  "),
		"inputs: " + tsBlock(inputs, "  "),
		"events: " + tsBlock(events, "  "),
		"calls: " + tsBlock(calls, "  "),
	})
	return g.out.String(), g.err
}

func (g *typeScript) declareInterface(identifier string, properties []string) {
	body := "{}"
	if len(properties) > 0 {
		body = tsBlock(properties, "")
	}
	fmt.Fprintf(&g.out, "\nexport interface %s %s\n", identifier, body)
}

func (g *typeScript) declareAlias(identifier, typ string) {
	fmt.Fprintf(&g.out, "\nexport type %s = %s;\n", identifier, typ)
}

// declareLayout declares the type of an entity or an input, and returns its identifier.
func (g *typeScript) declareLayout(noun, name string, layout *codec.Layout) string {
	identifier := g.names.take(name)
	failed := g.err != nil
	if root := g.nest(membersOf(layout)); root.isArray() {
		g.declareAlias(identifier, g.node(root))
	} else {
		g.declareInterface(identifier, g.properties(root))
	}
	if !failed && g.err != nil {
		g.err = fmt.Errorf("%s %q: %w", noun, layout.Name, g.err)
	}
	return identifier
}

// declareInput is declareLayout, but returns the bare type of an input that is a single value.
func (g *typeScript) declareInput(layout *codec.Layout) string {
	switch {
	case len(layout.Fields) == 0:
		return tsEmpty
	case len(layout.Fields) == 1 && layout.Fields[0].Name == "value":
		return g.field(&layout.Fields[0].Type)
	}
	return g.declareLayout("input", layout.Name+" input", layout)
}

// nest is the function nest, which notes its failure and then returns an empty tree.
func (g *typeScript) nest(members []codec.Member) *node {
	root, err := nest(members)
	if slices.ContainsFunc(members, func(m codec.Member) bool { return strings.Contains("."+m.Name+".", ".__proto__.") }) {
		err = errors.New("the JavaScript client refuses a field called __proto__: choose another name with name=")
	}
	if err == nil {
		return root
	}
	if g.err == nil {
		g.err = err
	}
	return &node{}
}

func (g *typeScript) properties(n *node) (properties []string) {
	for _, child := range n.children {
		properties = append(properties, tsProperty(child.name)+": "+g.node(child))
	}
	return properties
}

func (g *typeScript) node(n *node) string {
	if n.leaf != nil {
		return g.field(n.leaf)
	}
	if !n.isArray() {
		return "{ " + strings.Join(g.properties(n), "; ") + " }"
	}
	var elements []string
	for _, child := range n.children {
		elements = append(elements, g.node(child))
	}
	if len(elements) > maxTuple && len(slices.Compact(slices.Clone(elements))) == 1 {
		return tsArray(elements[0])
	}
	return tsTuple(elements)
}

// field returns the type of a value in an entity or an input.
func (g *typeScript) field(t *codec.Type) string {
	switch t.Kind {
	case codec.KindBool:
		return "boolean"
	case codec.KindInt64, codec.KindUint64:
		return g.int64
	case codec.KindQuat:
		return "[number, number, number, number]"
	case codec.KindString:
		return "string"
	case codec.KindBytes:
		return "Uint8Array"
	case codec.KindBinary:
		g.hasEncoded = true
		return "Encoded"
	case codec.KindMsgpack:
		return "unknown"
	case codec.KindOptional:
		return tsNullable(g.field(t.Elem), true)
	case codec.KindList:
		return tsArray(g.field(t.Elem))
	case codec.KindMap:
		if t.Elem.Kind == codec.KindStruct && len(t.Elem.Members) == 0 {
			return "Set<" + g.field(t.Key) + ">"
		}
		return "Map<" + g.field(t.Key) + ", " + g.field(t.Elem) + ">"
	case codec.KindStruct:
		return g.node(g.nest(t.Members))
	}
	return "number"
}

// shape returns the type of a value in an event or a call. If that needs a declaration and has no name
// in Go, it is named after its use. depth counts the lists and maps that are being written out around it.
func (g *typeScript) shape(index int, use string, depth int) string {
	if typ, ok := g.shapeTypes[index]; ok {
		return typ
	}
	s := &g.schema.Shapes[index]
	switch s.Kind {
	case "list", "map":
		if s.Name == "" && depth < msgpack.MaxDepth {
			// A list that holds itself has been named by the time that it is written out.
			typ := g.collection(s, use, depth+1)
			if named, ok := g.shapeTypes[index]; ok {
				return named
			}
			if len(typ) <= maxInline {
				g.shapeTypes[index] = typ
				return typ
			}
		}
	case "struct", "tuple":
		if len(s.Fields) == 0 && s.Kind == "struct" {
			return tsEmpty
		}
	default:
		return g.scalar(s)
	}
	if s.Name != "" {
		use = s.Name
	}
	g.shapeTypes[index], g.undeclared = g.names.take(use), append(g.undeclared, index)
	return g.shapeTypes[index]
}

func (g *typeScript) scalar(s *msgpack.Shape) string {
	switch s.Kind {
	case "bool":
		return "boolean"
	case "int", "uint":
		if s.Bits > 53 && !s.ID {
			return g.int64
		}
		return "number"
	case "float":
		return "number"
	case "string":
		return "string"
	case "time":
		return "Date"
	case "bytes":
		return tsNullable("Uint8Array", s.Len == 0)
	case "binary", "text":
		g.hasEncoded = true
		return "Encoded"
	}
	return "unknown"
}

// collection writes out the type of a list or a map.
func (g *typeScript) collection(s *msgpack.Shape, use string, depth int) string {
	elem := tsNullable(g.shape(s.Elem, use+" item", depth), s.Nullable)
	switch {
	case s.Kind == "map":
		return tsNullable(g.mapOf(s.Key, elem, use, depth), true)
	case s.Len > 0 && s.Len <= maxTuple:
		return tsTuple(slices.Repeat([]string{elem}, s.Len))
	}
	return tsNullable(tsArray(elem), s.Len == 0)
}

// mapOf returns the type of a map. The client makes an object of one whose keys can be property names,
// and so of every empty one.
func (g *typeScript) mapOf(key int, elem, use string, depth int) string {
	switch keyType := g.shape(key, use+" key", depth); keyType {
	case "string", "number | bigint":
		return "{ [key: string]: " + elem + " }"
	case "number":
		return "{ [key: number]: " + elem + " }"
	case "boolean":
		return "{ true?: " + elem + "; false?: " + elem + " }"
	case "unknown":
		return "Map<unknown, " + elem + "> | { [key: string]: " + elem + " }"
	default:
		return "Map<" + keyType + ", " + elem + "> | " + tsEmpty
	}
}

func (g *typeScript) declareShape(index int) {
	s, identifier := &g.schema.Shapes[index], g.shapeTypes[index]
	if s.Kind == "list" || s.Kind == "map" {
		g.declareAlias(identifier, g.collection(s, identifier, 0))
		return
	}
	var parts []string
	for _, f := range s.Fields {
		typ := tsNullable(g.shape(f.Shape, identifier+" "+pascalCase(f.Name), 0), f.Nullable)
		switch {
		case s.Kind == "tuple":
			parts = append(parts, typ)
		case f.Optional:
			parts = append(parts, tsProperty(f.Name)+"?: "+typ)
		default:
			parts = append(parts, tsProperty(f.Name)+": "+typ)
		}
	}
	if s.Kind == "tuple" {
		g.declareAlias(identifier, tsTuple(parts))
	} else {
		g.declareInterface(identifier, parts)
	}
}

// tsProperty returns the name of a property. Keywords need no quotes there.
func tsProperty(name string) string {
	if tsIdentifier.MatchString(name) {
		return name
	}
	return quote(name)
}

// tsBlock returns an object type with a property on each line. One with none has no keys.
func tsBlock(properties []string, indent string) string {
	if len(properties) == 0 {
		return "Record<never, never>"
	}
	return "{\n" + indent + "  " + strings.Join(properties, ";\n"+indent+"  ") + ";\n" + indent + "}"
}

func tsTuple(elements []string) string { return "[" + strings.Join(elements, ", ") + "]" }

func tsArray(elem string) string {
	if strings.Contains(elem, "|") {
		return "Array<" + elem + ">"
	}
	return elem + "[]"
}

func tsNullable(typ string, nullable bool) string {
	if !nullable || typ == "unknown" || strings.HasSuffix(typ, " | null") {
		return typ
	}
	return typ + " | null"
}
