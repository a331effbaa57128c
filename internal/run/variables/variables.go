// Package variables keeps the hub's settings that are not secret, which workflows read as vars.<name>.
//
// They are one record, so a run's start sees them all as of one moment, for one read.
package variables

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxVariables = 500
	// maxBytes is for all keys and values together.
	maxBytes = 64 << 10
	recordID = "all"
	toolset  = "vars"
)

// Variable is one setting.
type Variable struct {
	Key       string     `json:"key"`
	Value     jsonx.Raw  `json:"value"`
	UpdatedBy string     `json:"updatedBy"`
	UpdatedAt stamp.Time `json:"updatedAt"`
}

type record struct {
	// Variables are in the order of their keys.
	Variables []Variable `json:"vars"`
}

var records = store.Collection[record]{Name: "vars", ID: func(*record) string { return recordID }}

func load(ctx context.Context, tx *store.Tx) (*record, error) {
	r, err := records.Get(ctx, tx, recordID)
	if r == nil {
		r = new(record)
	}
	return r, err
}

func (r *record) find(key string) (int, bool) {
	return slices.BinarySearchFunc(r.Variables, key, func(v Variable, key string) int { return strings.Compare(v.Key, key) })
}

// Service has the operations, and gives runs their variables.
type Service struct{ Secrets *secrets.Service }

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[struct{}, listOut]{Spec: ops.Spec{
		Name: "list_vars", Description: "List the variables, with their values.", Method: http.MethodGet, Path: "/vars", Toolset: toolset,
	}, Handle: s.list})
	ops.Add(reg, ops.Op[setIn, setOut]{Spec: ops.Spec{
		Name: "set_var", Description: "Store or replace a setting that is no secret. Runs that start afterwards read it as vars.<key>.",
		Method: http.MethodPut, Path: "/vars/{key}", Toolset: toolset, Scopes: ops.Admins, Audit: "var.set", Destructive: true, Idempotent: true,
	}, Handle: set})
	ops.Add(reg, ops.Op[deleteIn, deleteOut]{Spec: ops.Spec{
		Name: "delete_var", Description: "Delete a variable. Runs that have started keep its value.",
		Method: http.MethodDelete, Path: "/vars/{key}", Toolset: toolset, Scopes: ops.Admins, Audit: "var.deleted", Destructive: true, Idempotent: true,
	}, Handle: remove})
}

type listOut struct {
	Variables []Variable `json:"vars"`
}

func (s *Service) list(ctx context.Context, call *ops.Call, _ *struct{}) (*listOut, error) {
	r, err := load(ctx, call.Tx)
	if err != nil {
		return nil, err
	}
	// A value may have been made a secret since it was set.
	redactor, err := s.Secrets.Redactor(ctx, call.Tx)
	for i, v := range r.Variables {
		r.Variables[i].Value = redactor.JSON(v.Value)
	}
	return &listOut{r.Variables}, err
}

type setIn struct {
	Key   string    `json:"key" required:"true" doc:"Letters, digits and _, not starting with a digit."`
	Value jsonx.Raw `json:"value" required:"true" type:"any" usually:"string" doc:"Text, or any other JSON value. Every token can read it."`
}

type setOut struct {
	Variable Variable `json:"var"`
	Created  bool     `json:"created"`
}

// RESTStatus is 201 for a new variable.
func (o *setOut) RESTStatus() int {
	if o.Created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func set(ctx context.Context, call *ops.Call, in *setIn) (*setOut, error) {
	if !definition.IsVarName(in.Key) {
		return nil, fault.Invalid("A variable's key is 1 to 200 letters, digits and _, and does not start with a digit. Choose another.")
	}
	r, err := load(ctx, call.Tx)
	if err != nil {
		return nil, err
	}
	v := Variable{in.Key, jsonx.Must(in.Value), call.Caller.Name, call.Now}
	i, known := r.find(in.Key)
	if !known {
		r.Variables = slices.Insert(r.Variables, i, v)
	}
	r.Variables[i] = v
	size := 0
	for _, v := range r.Variables {
		size += len(v.Key) + len(v.Value)
	}
	if size > maxBytes || len(r.Variables) > maxVariables {
		return nil, fault.TooLarge("A hub holds at most %d variables, of %d KiB together. Shorten the value, or delete others.", maxVariables, maxBytes>>10)
	}
	call.Target = in.Key
	records.Put(call.Tx, r)
	return &setOut{v, !known}, nil
}

type deleteIn struct {
	Key string `json:"key" required:"true"`
}

type deleteOut struct {
	OK  bool   `json:"ok"`
	Key string `json:"key"`
}

func remove(ctx context.Context, call *ops.Call, in *deleteIn) (*deleteOut, error) {
	r, err := load(ctx, call.Tx)
	if err != nil {
		return nil, err
	}
	i, known := r.find(in.Key)
	if !known {
		return nil, fault.NotFound("There is no variable with that key. Call list_vars.")
	}
	r.Variables, call.Target = slices.Delete(r.Variables, i, i+1), in.Key
	records.Put(call.Tx, r)
	return &deleteOut{true, in.Key}, nil
}

// Prepare is a run.Preparer. It gives a run the variables that its workflow reads.
func (s *Service) Prepare(ctx context.Context, call *ops.Call, req *run.Request) error {
	names := req.Target.Def.Vars
	if len(names) == 0 {
		return nil
	}
	r, err := load(ctx, call.Tx)
	if err != nil {
		return err
	}
	redactor, err := s.Secrets.Of(ctx, call)
	if err != nil {
		return err
	}
	var pairs []jsonx.Pair
	for _, v := range r.Variables {
		if !slices.Contains(names, v.Key) && !slices.Contains(names, definition.AllVars) {
			continue
		}
		if err := redactor.Refuse("The variable "+v.Key, v.Value); err != nil {
			return err
		}
		pairs = append(pairs, jsonx.Pair{Name: v.Key, Value: v.Value})
	}
	req.Vars = jsonx.Object(pairs...)
	return nil
}

// Inspect warns of the variables that a workflow reads and that are not set. It may have defaults for them.
func (s *Service) Inspect(ctx context.Context, call *ops.Call, _ control.Request, n *control.Negotiation) error {
	if n.Run.Target.Bundle == nil {
		return nil
	}
	err := s.Prepare(ctx, call, &n.Run)
	if refusal := fault.As(err); refusal != nil && !refusal.Retryable {
		n.Refuse(refusal)
		return nil
	}
	unset := slices.DeleteFunc(slices.Clone(n.Run.Target.Def.Vars), func(name string) bool {
		return name == definition.AllVars || jsonx.Member(n.Run.Vars, name) != nil
	})
	if err == nil && len(unset) > 0 {
		n.Warn("vars_unset", "The workflow reads variables that are not set: %s. An admin sets them with set_var.", strings.Join(unset, ", "))
	}
	return err
}
