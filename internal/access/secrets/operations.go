package secrets

import (
	"context"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// maxSecrets bounds the work of redaction, which looks for them all.
	maxSecrets    = 200
	maxValueRunes = 32768
	maxNameBytes  = 128

	digits         = "0123456789"
	nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" + digits
)

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[ops.Paging, listOut]{Spec: ops.Spec{
		Name: "list_secrets", Description: "List the secrets by name. Their values can never be read.",
		Method: http.MethodGet, Path: "/secrets", Toolset: "secrets", Scopes: ops.Admins,
	}, Handle: list})
	ops.Add(reg, ops.Op[setIn, setOut]{Spec: ops.Spec{
		Name: "set_secret", Description: "Store or replace a secret, encrypted, for the workflows that declare it.",
		Method: http.MethodPut, Path: "/secrets/{key}", Toolset: "secrets", Scopes: ops.Admins, Audit: "secret.set",
		Destructive: true, Idempotent: true,
	}, Handle: s.set, Then: s.outlastLeases})
	ops.Add(reg, ops.Op[deleteIn, deleteOut]{Spec: ops.Spec{
		Name: "delete_secret", Description: "Delete a secret. Steps that need it are blocked until it is set again.",
		Method: http.MethodDelete, Path: "/secrets/{key}", Toolset: "secrets", Scopes: ops.Admins, Audit: "secret.deleted",
		Destructive: true, Idempotent: true,
	}, Handle: s.remove})
}

type listOut struct {
	Secrets []*Info `json:"secrets"`
	// Enabled is for clients of hubs that need a key configured first. Here it is made on first use.
	Enabled bool `json:"enabled"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *ops.Paging) (*listOut, error) {
	page, paged, err := ops.List(ctx, call, infos, store.Query{Limit: maxSecrets}, *in, nil)
	return &listOut{page, true, paged}, err
}

type setIn struct {
	Key         string  `json:"key" required:"true" doc:"Up to 128 letters, digits and _, not starting with a digit."`
	Value       string  `json:"value" required:"true" doc:"6 bytes to 32,768 characters."`
	Description *string `json:"description" max:"500"`
}

func (in *setIn) check() error {
	switch {
	case in.Key == "" || len(in.Key) > maxNameBytes || strings.Trim(in.Key, nameCharacters) != "" || strings.Contains(digits, in.Key[:1]):
		return fault.Invalid("A secret's key is 1 to %d letters, digits and _, and does not start with a digit. Choose another.", maxNameBytes)
	case in.Value == "":
		return fault.Invalid("A secret's value cannot be empty. Call delete_secret to remove one.")
	case !redactable(in.Value):
		return fault.Invalid("A secret's value has at least %d bytes, besides spaces at its ends: a shorter one could not be told from ordinary data, and so not be redacted. Use a longer one.", MinBytes)
	case utf8.RuneCountInString(in.Value) > maxValueRunes:
		return fault.TooLarge("A secret's value is at most %d characters. Send a shorter one.", maxValueRunes)
	}
	return nil
}

type setOut struct {
	Secret  *Info `json:"secret"`
	Created bool  `json:"created"`
}

// RESTStatus is 201 for a new secret.
func (o *setOut) RESTStatus() int {
	if o.Created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func (s *Service) set(ctx context.Context, call *ops.Call, in *setIn) (*setOut, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	info, err := infos.Get(ctx, call.Tx, in.Key)
	if err != nil {
		return nil, err
	}
	out, added := &setOut{Secret: info, Created: info == nil}, 0
	if out.Created {
		known, _ := call.Redactor.(*Redactor)
		if err := known.Refuse("The key", jsonx.Must(in.Key)); err != nil {
			return nil, err
		}
		out.Secret, added = &Info{Key: in.Key, CreatedBy: call.Caller.Name, CreatedAt: call.Now}, 1
	}
	if err := s.advance(ctx, call, added); err != nil {
		return nil, err
	}
	sealed, err := s.seal(ctx, label(in.Key), in.Value, in.Key)
	if err != nil {
		return nil, err
	}
	if in.Description != nil {
		out.Secret.Description = NewRedactor(in.Value).Text(*in.Description)
	}
	out.Secret.UpdatedAt, call.Target = call.Now, in.Key
	if s.OnSet != nil {
		call.Tx.After(s.OnSet)
	}
	infos.Put(call.Tx, out.Secret)
	values.Overwrite(call.Tx, &value{in.Key, sealed})
	return out, nil
}

// outlastLeases holds the reply back until no process can be relying on the secrets as they were.
func (s *Service) outlastLeases(_ context.Context, _ *ops.Call, _ *setIn, out *setOut) (*setOut, error) {
	s.Sleep(s.Lease)
	return out, nil
}

type deleteIn struct {
	Key string `json:"key" required:"true"`
}

type deleteOut struct {
	OK  bool   `json:"ok"`
	Key string `json:"key"`
}

// remove needs no key, so it is the way out when that is lost.
func (s *Service) remove(ctx context.Context, call *ops.Call, in *deleteIn) (*deleteOut, error) {
	info, err := infos.Get(ctx, call.Tx, in.Key)
	if err != nil {
		return nil, err
	}
	if info == nil {
		return nil, fault.NotFound("There is no secret with that key. Call list_secrets.")
	}
	call.Target = in.Key
	infos.Delete(call.Tx, in.Key)
	values.Delete(call.Tx, in.Key)
	return &deleteOut{true, in.Key}, s.advance(ctx, call, -1)
}

// advance stages the next generation. Every change does, so changes commit one at a time and the count is exact.
func (s *Service) advance(ctx context.Context, call *ops.Call, added int) error {
	h, err := readHead(ctx, call.Tx)
	if err != nil {
		return err
	}
	if h.Count += added; h.Count > maxSecrets {
		return fault.Conflict("There are already %d secrets, which is the limit. Delete one first.", maxSecrets)
	}
	h.Generation++
	heads.Put(call.Tx, &h)
	call.Tx.After(func(ctx context.Context) {
		s.leased.Store(nil)
		_, _ = s.Redactor(ctx, s.db.Begin()) // If this fails, the next call that needs it says why.
	})
	return nil
}
