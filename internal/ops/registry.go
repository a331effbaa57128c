package ops

import (
	"context"
	"log/slog"
	"reflect"
	"sync"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Registry holds the operations. It is filled at start-up and only read afterwards.
type Registry struct {
	db     *store.DB
	clock  stamp.Clock
	log    *slog.Logger
	screen Screen
	all    []*Operation
	byName map[string]*Operation
}

// NewRegistry makes an empty registry. It logs to log unless a call's context carries a logger.
func NewRegistry(db *store.DB, clock stamp.Clock, log *slog.Logger) *Registry {
	if log == nil {
		log = slog.Default()
	}
	return &Registry{db: db, clock: clock, log: log, byName: map[string]*Operation{}}
}

// Add declares an operation. It panics when a name or an alias is taken.
func Add[In, Out any](r *Registry, op Op[In, Out]) {
	operation := &Operation{Spec: op.Spec, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), handlers: &op}
	for _, name := range append([]string{op.Name}, op.Aliases...) {
		if r.byName[name] != nil {
			panic("ops: " + name + " is declared twice")
		}
		r.byName[name] = operation
	}
	r.all = append(r.all, operation)
}

// Lookup finds an operation by its name or an alias. It returns nil when there is none.
func (r *Registry) Lookup(name string) *Operation { return r.byName[name] }

// All returns the operations in the order of their declaration. The caller must not change the slice.
func (r *Registry) All() []*Operation { return r.all }

// Operation is a declared operation, whatever its types.
type Operation struct {
	Spec
	in, out  reflect.Type
	handlers handlers

	// Reflection waits for the first use, so a cold start pays for one operation.
	once       sync.Once
	input      *shape
	schemaOnce sync.Once
	schema     jsonx.Raw
}

// Argument describes one top-level argument.
type Argument struct {
	Name, Doc string
	Aliases   []string
	// Type is a JSON Schema type, or empty for any value. Items is the same for an array's items.
	Type, Items string
	Required    bool
	// Fields names the members of an object that declares them, and their aliases.
	Fields []string
}

// Arguments lists the arguments in the order of their declaration.
func (o *Operation) Arguments() []Argument {
	var list []Argument
	for _, f := range o.arguments().fields {
		list = append(list, f.argument())
	}
	return list
}

// Argument finds the argument that Invoke would take name for: by any spelling or alias.
func (o *Operation) Argument(name string) (Argument, bool) {
	input := o.arguments()
	i, ok := input.find(name)
	if !ok {
		return Argument{}, false
	}
	return input.fields[i].argument(), true
}

// InputSchema returns a JSON Schema of the arguments, in the subset that every MCP client reads.
func (o *Operation) InputSchema() jsonx.Raw {
	o.schemaOnce.Do(func() { o.schema = schemaOf(o.arguments()) })
	return o.schema
}

// FullInputSchema is InputSchema with the unlisted arguments, and without the registry's idempotency key.
func (o *Operation) FullInputSchema() jsonx.Raw { return schemaOf(argumentShape(o.in, true)) }

// OutputSchema returns a JSON Schema of a successful reply.
func (o *Operation) OutputSchema() jsonx.Raw { return schemaOf(replyShape(o.out)) }

// SetsStatus reports whether a reply may come with another REST status than Status.
func (o *Operation) SetsStatus() bool {
	return reflect.PointerTo(o.out).Implements(reflect.TypeFor[restStatuser]())
}

func (o *Operation) arguments() *shape {
	o.once.Do(func() {
		// The copy keeps the key out of nested uses of a recursive input type.
		root := *argumentShape(o.in, false)
		if o.TakesKey() {
			root.addKey(&o.Spec)
		}
		o.input = &root
	})
	return o.input
}

// handlers is an Op with its types erased.
type handlers interface {
	handle(ctx context.Context, call *Call, in any) (any, error)
	hasThen() bool
	then(ctx context.Context, call *Call, in, out any) (any, error)
	refuse(call *Call, in any, err *fault.Error) any
}

func (op *Op[In, Out]) handle(ctx context.Context, call *Call, in any) (any, error) {
	return orZero(op.Handle(ctx, call, in.(*In)))
}

func (op *Op[In, Out]) hasThen() bool { return op.Then != nil }

func (op *Op[In, Out]) then(ctx context.Context, call *Call, in, out any) (any, error) {
	return orZero(op.Then(ctx, call, in.(*In), out.(*Out)))
}

func (op *Op[In, Out]) refuse(call *Call, in any, err *fault.Error) any {
	if op.Refuse == nil {
		return nil
	}
	return op.Refuse(call, in.(*In), err)
}

// orZero keeps every reply an object.
func orZero[Out any](out *Out, err error) (any, error) {
	if out == nil {
		out = new(Out)
	}
	return out, err
}
