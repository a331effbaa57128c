package workflows

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Limits, in characters or items, that keep a Workflow small.
const (
	maxName     = 200
	maxCategory = 60
	maxKeywords = 30
	maxKeyword  = 60
)

// Submission is a workflow as a caller sends it.
type Submission struct {
	Slug string `json:"slug" unlisted:"true"`
	// KeepFields makes a replacement what registering a file is: all that was set through the tools stays.
	KeepFields bool `json:"keepFields" unlisted:"true"`
	Fields
}

// Fields is what a caller may set on a workflow. A zero field is one that was not given.
// None is listed, because create_workflow is a core tool and its schema has to stay small.
type Fields struct {
	Name          *string         `json:"name" unlisted:"true"`
	Description   *string         `json:"description" unlisted:"true"`
	Category      *string         `json:"category" unlisted:"true"`
	Keywords      []string        `json:"keywords" unlisted:"true"`
	InputSchema   jsonx.Raw       `json:"inputSchema" unlisted:"true"`
	OutputSchema  jsonx.Raw       `json:"outputSchema" unlisted:"true"`
	RunnerTags    []string        `json:"requiredRunnerTags" unlisted:"true"`
	Skills        []string        `json:"requiredSkills" unlisted:"true"`
	Agents        []string        `json:"requiredAgents" unlisted:"true"`
	Approval      *ApprovalPolicy `json:"approvalPolicy" unlisted:"true" closed:"true"`
	MaxRunMinutes *int            `json:"maxRunMinutes" unlisted:"true"`
	Enabled       *bool           `json:"enabled" unlisted:"true"`
	// A Program's fields may stand here or in Nested.
	Program
	Nested *Program `json:"workflow" unlisted:"true"`
}

// Program is a workflow's source, and what its runs may use.
type Program struct {
	Source   string            `json:"source" alias:"code,sourceBytes" unlisted:"true"`
	Files    map[string]string `json:"files" unlisted:"true"`
	Language string            `json:"language" unlisted:"true"`
	BundleID string            `json:"bundleId" unlisted:"true"`
	// Settings holds a project file's adapters, handlers and notifiers.
	Settings jsonx.Raw `json:"settings" unlisted:"true"`
	// Entry is declared only to be refused: a path means nothing on another machine.
	Entry     string   `json:"entry" unlisted:"true"`
	Secrets   []string `json:"secrets" unlisted:"true"`
	Hooks     *Hooks   `json:"hooks" unlisted:"true"`
	AdminOnly *bool    `json:"adminOnly" unlisted:"true"`
}

// Hooks lists the hook profiles that a run may select.
type Hooks struct {
	AllowedProfiles []string `json:"allowedProfiles"`
}

// Heading is the part of a definition that the hub can override.
type Heading struct {
	Name        string    `json:"name"`
	Description string    `json:"description,omitzero"`
	InputSchema jsonx.Raw `json:"inputSchema,omitzero"`
}

// Problems is the details of a refused workflow or package.
type Problems struct {
	Errors []string `json:"errors"`
}

func refuse(problems ...string) *fault.Error {
	more := ""
	if len(problems) > 1 {
		more = fmt.Sprintf(" (and %d more in errors)", len(problems)-1)
	}
	return fault.Invalid("The workflow is not valid: %s%s. Correct it and call again.", problems[0], more).
		Coded("workflow_invalid").With(Problems{problems})
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

// plainSchema is a schema in one spelling, and nil if it asks for nothing.
func plainSchema(schema jsonx.Raw) jsonx.Raw {
	if schema = jsonx.Must(schema); string(schema) == "{}" || string(schema) == "null" {
		return nil
	}
	return schema
}

func headingOf(def *definition.Definition) Heading {
	return Heading{def.Name, def.Description, plainSchema(def.ParamsSchema.Raw())}
}

// shownSchema is the schema that a reply shows: never absent.
func shownSchema(schema jsonx.Raw) jsonx.Raw {
	if schema == nil {
		return jsonx.Raw("{}")
	}
	return schema
}

// overrides returns what the hub has added to the bundle's source: b.with(slug, b.overrides()) equals b.
func (b *Bundle) overrides() Fields {
	p := b.Policy
	f := Fields{
		OutputSchema: b.OutputSchema, RunnerTags: p.RunnerTags, Skills: p.Skills, Agents: p.Agents, Approval: &p.Approval, MaxRunMinutes: &p.MaxRunMinutes,
		Program: Program{
			Secrets: slices.DeleteFunc(slices.Clone(p.Secrets), func(name string) bool { return slices.Contains(b.Def.Secrets, name) }),
			Hooks:   &Hooks{p.Hooks}, AdminOnly: &p.AdminOnly,
		},
	}
	now := headingOf(b.Def)
	written := valueOr(b.Written, now)
	if now.Name != written.Name {
		f.Name = &now.Name
	}
	if now.Description != written.Description {
		f.Description = &now.Description
	}
	if !bytes.Equal(now.InputSchema, written.InputSchema) {
		f.InputSchema = shownSchema(now.InputSchema)
	}
	return f
}

// with returns the bundle of the same source under a slug, with f in place of its overrides.
// A value that equals the source's own overrides nothing, so a later edit of the file shows.
func (b *Bundle) with(slug string, f Fields) (*Bundle, error) {
	next, def := *b, *b.Def
	written := valueOr(b.Written, headingOf(b.Def))
	now := Heading{valueOr(f.Name, written.Name), valueOr(f.Description, written.Description), written.InputSchema}
	if f.InputSchema != nil {
		now.InputSchema = plainSchema(f.InputSchema)
	}
	if next.Written = nil; !bytes.Equal(jsonx.Must(now), jsonx.Must(written)) {
		next.Written = &written
	}
	problems := f.problems()
	if strings.TrimSpace(now.Name) == "" {
		problems = append(problems, "name is required")
	}
	parse := func(name string, raw jsonx.Raw) *definition.Schema {
		if raw == nil {
			return nil
		}
		schema, err := definition.ParseSchema(raw)
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", name, err))
		}
		return schema
	}
	if !bytes.Equal(now.InputSchema, headingOf(b.Def).InputSchema) {
		def.ParamsSchema = parse("inputSchema", now.InputSchema)
	}
	next.OutputSchema = parse("outputSchema", plainSchema(f.OutputSchema)).Raw()
	if len(problems) > 0 {
		return nil, refuse(problems...)
	}
	def.ID, def.Name, def.Description = slug, now.Name, now.Description
	next.Policy = Policy{
		Approval: valueOr(f.Approval, ApprovalPolicy{}), AdminOnly: valueOr(f.AdminOnly, false), MaxRunMinutes: valueOr(f.MaxRunMinutes, 0),
		Secrets: f.Secrets, Hooks: valueOr(f.Hooks, Hooks{}).AllowedProfiles, RunnerTags: f.RunnerTags, Skills: f.Skills, Agents: f.Agents,
	}
	// An empty list and an absent one must hash alike.
	next.Policy = next.Policy.plain()
	return next.seal(&def), nil
}

func (p Policy) plain() Policy {
	for _, list := range []*[]string{&p.Secrets, &p.Hooks, &p.RunnerTags, &p.Skills, &p.Agents, &p.Approval.Approvers} {
		if len(*list) == 0 {
			*list = nil
		}
	}
	return p
}

func (f *Fields) problems() []string {
	found := valueOr(f.Approval, ApprovalPolicy{}).problems()
	tooLong := func(text string, limit int) bool { return utf8.RuneCountInString(text) > limit }
	if tooLong(valueOr(f.Category, ""), maxCategory) {
		found = append(found, fmt.Sprintf("category may have %d characters", maxCategory))
	}
	if len(f.Keywords) > maxKeywords || slices.ContainsFunc(f.Keywords, func(word string) bool { return tooLong(word, maxKeyword) }) {
		found = append(found, fmt.Sprintf("keywords may list %d words of %d characters", maxKeywords, maxKeyword))
	}
	if valueOr(f.MaxRunMinutes, 0) < 0 {
		found = append(found, "maxRunMinutes must not be negative")
	}
	if i := slices.IndexFunc(f.Secrets, func(name string) bool { return !definition.IsSecretName(name) }); i >= 0 {
		found = append(found, fmt.Sprintf("secrets[%d] must be a name in A-Z, 0-9 and _, never a value", i))
	}
	return found
}

// catalog sets the fields that no run is pinned to.
func (w *Workflow) catalog(f Fields) {
	w.Category = cmp.Or(strings.TrimSpace(valueOr(f.Category, w.Category)), defaultCategory)
	w.Enabled = valueOr(f.Enabled, w.Enabled)
	if f.Keywords != nil {
		w.Keywords = f.Keywords
	}
}
