package workflows

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	packageSchema = "runyard.workflow-package.v1"
	// maxPackageBytes leaves room for the rest of the request that imports the package.
	maxPackageBytes = ops.MaxRequestBytes - 4<<10
)

// packageFile is a package. Its capability is written as a Manifest and read as a Submission.
type packageFile[Capability any] struct {
	Schema       string       `json:"schema"`
	Package      jsonx.Raw    `json:"package"`
	Capability   Capability   `json:"capability"`
	Workflow     packedSource `json:"workflow"`
	Requirements requirements `json:"requirements"`
	ContentHash  string       `json:"contentHash,omitzero"`
}

type packageHeader struct {
	Name       string     `json:"name"`
	Version    string     `json:"version"`
	ExportedAt stamp.Time `json:"exportedAt"`
	ExportedBy string     `json:"exportedBy"`
	HubVersion string     `json:"hubVersion"`
}

type packedSource struct {
	content
	SizeBytes *int   `json:"sizeBytes"`
	SHA256    string `json:"sha256"`
}

type requirements struct {
	RunnerTags []string `json:"runnerTags"`
	Skills     []string `json:"skills"`
	Agents     []string `json:"agents"`
	Secrets    []string `json:"declaredSecrets"`
	// Hooks is only for readers: the capability says which hooks runs may select.
	Hooks jsonx.Raw `json:"hooks"`
}

// contentHash hashes a package without that key, as JavaScript writes it with sorted keys (RFC 8785).
func contentHash(pkg jsonx.Raw) (string, error) {
	rest := jsonx.Set(pkg, "contentHash", nil)
	err := rest.Canonicalize(jsontext.AllowInvalidUTF8(true))
	return digest.Of(rest), err
}

type exportOut struct {
	Package  jsonx.Raw `json:"workflowPackage"`
	Warnings []string  `json:"warnings,omitempty"`
}

func (s *Service) export(ctx context.Context, call *ops.Call, in *selector) (*exportOut, error) {
	w, b, err := s.Current(ctx, call.Tx, in.ID)
	if err != nil {
		return nil, err
	}
	if w.Plan {
		return nil, fault.Conflict("Workflow %q is an agent's plan, which has no source to export. Write it as a workflow file.", w.Slug)
	}
	c, p := b.content(), b.Policy
	pkg := jsonx.Must(packageFile[Manifest]{
		Schema: packageSchema, Capability: manifestOf(w, b), Workflow: packedSource{c, new(len(c.Code)), c.sha256()},
		Package:      jsonx.Must(packageHeader{w.Slug, strconv.Itoa(w.Version), call.Now, call.Caller.Name, s.HubVersion}),
		Requirements: requirements{p.RunnerTags, p.Skills, p.Agents, p.Secrets, jsonx.Must(p.Hooks)},
	})
	if len(pkg) > maxPackageBytes {
		return nil, fault.TooLarge("The package would have %d bytes, and an import takes %d. Register the workflow's files on the other hub instead.", len(pkg), maxPackageBytes)
	}
	hash, err := contentHash(pkg)
	out := &exportOut{Package: jsonx.Set(pkg, "contentHash", jsonx.Must(hash))}
	if len(b.Def.Services)+len(b.Def.Extensions) > 0 {
		out.Warnings = []string{"Adapters and extension modules are not in the package. The other hub's project must have its own."}
	}
	return out, err
}

type packageIn struct {
	Package jsonx.Raw `json:"workflowPackage" required:"true" alias:"package"`
}

type importIn struct {
	packageIn
	Slug string `json:"slug" doc:"Install under this slug, not the package's"`
}

type report struct {
	Valid          bool     `json:"valid"`
	ContentHash    string   `json:"contentHash"`
	CapabilitySlug string   `json:"capabilitySlug"`
	WorkflowSHA256 string   `json:"workflowSha256"`
	SizeBytes      int      `json:"sizeBytes"`
	Warnings       []string `json:"warnings"`
	TargetSlug     string   `json:"targetSlug,omitzero"`
	BundleID       string   `json:"bundleId,omitzero"`
}

type importOut struct {
	Report report     `json:"report"`
	Bundle *published `json:"bundle,omitzero"`
	// Capability is a Manifest in a preview, and the Described workflow after an import.
	Capability jsonx.Raw `json:"capability,omitzero"`
}

// unpack checks a package's form and hashes, and returns the disabled workflow that it holds.
func unpack(pkg jsonx.Raw) (Submission, report, error) {
	var file packageFile[Submission]
	if err := jsonx.Unmarshal(pkg, &file); err != nil {
		return Submission{}, report{}, refuse(fmt.Sprintf("the package cannot be read: %.300v", err))
	}
	sub, source, needs := file.Capability, file.Workflow, file.Requirements
	hash, err := contentHash(pkg)
	r := report{ContentHash: hash, CapabilitySlug: sub.Slug, WorkflowSHA256: source.sha256(), SizeBytes: len(source.Code)}
	// A policy is read as an argument would be, so that no spelling of one is dropped.
	policy, problems := ops.Decode[struct {
		Approval *ApprovalPolicy `json:"approvalPolicy" closed:"true"`
	}](jsonx.Member(pkg, "capability"))
	for _, check := range []struct {
		failed  bool
		problem string
	}{
		{file.Schema != packageSchema, "schema must be " + packageSchema},
		{jsonx.Member(pkg, "capability").Kind() != '{', "capability must be an object"},
		{source.Code == "", "workflow.code is required"},
		{cmp.Or(source.SHA256, r.WorkflowSHA256) != r.WorkflowSHA256, "workflow.sha256 does not match the code"},
		{valueOr(source.SizeBytes, r.SizeBytes) != r.SizeBytes, "workflow.sizeBytes does not match the code"},
		{err != nil || cmp.Or(file.ContentHash, hash) != hash, "contentHash does not match the package"},
	} {
		if check.failed {
			problems = append(problems, check.problem)
		}
	}
	if problems != nil {
		return sub, r, refuse(problems...)
	}
	if file.ContentHash == "" {
		r.Warnings = []string{"The package has no contentHash, so a change to it would not show."}
	}
	given := ops.Overlay(sub.Program, valueOr(sub.Nested, Program{}))
	// An export spells out safeguards that are off, which must not lift those of the workflow that it replaces.
	sub.Approval, sub.KeepFields = policy.Approval, false
	if p := sub.Approval; p != nil && p.Hold() == nil && p.problems() == nil {
		sub.Approval = nil
	}
	if !valueOr(given.AdminOnly, false) {
		given.AdminOnly = nil
	}
	// Only the source that the hashes cover counts, whatever the capability says.
	sub.Nested, sub.Enabled, sub.Program = nil, new(false), Program{
		Source: source.Code, Files: source.Files, Language: cmp.Or(source.Language, given.Language),
		Secrets: given.Secrets, Hooks: given.Hooks, AdminOnly: given.AdminOnly,
	}
	sub.Fields = sub.Over(Fields{RunnerTags: needs.RunnerTags, Skills: needs.Skills, Agents: needs.Agents, Program: Program{Secrets: needs.Secrets}})
	return sub, r, nil
}

// inspect checks the import of a package. A refusal of the package carries errors and the report.
func (s *Service) inspect(ctx context.Context, call *ops.Call, in *importIn) (*edit, *importOut, error) {
	var e *edit
	sub, r, err := unpack(in.Package)
	if err == nil {
		sub.Slug = cmp.Or(in.Slug, sub.Slug)
		e, err = s.replacement(ctx, call, sub)
	}
	if refusal := fault.As(err); refusal != nil && refusal.Status == http.StatusBadRequest {
		refusal.Code, refusal.Details = "workflow_package_invalid", jsonx.Set(refusal.Details, "report", jsonx.Must(r))
	}
	if err != nil {
		return nil, nil, err
	}
	r.Valid, r.TargetSlug, r.Warnings = true, e.next.Slug, append(r.Warnings, e.warnings...)
	if e.was != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("An import replaces and disables version %d of workflow %q.", e.was.Version, e.was.Slug))
	}
	return e, &importOut{Report: r}, nil
}

func (s *Service) validate(ctx context.Context, call *ops.Call, in *packageIn) (*importOut, error) {
	_, out, err := s.inspect(ctx, call, &importIn{packageIn: *in})
	return out, err
}

func (s *Service) preview(ctx context.Context, call *ops.Call, in *importIn) (*importOut, error) {
	e, out, err := s.inspect(ctx, call, in)
	if err != nil {
		return nil, err
	}
	out.Capability = jsonx.Set(jsonx.Must(manifestOf(&e.next, e.bundle)), "enabled", jsonx.Must(e.next.Enabled))
	return out, nil
}

func (s *Service) importPackage(ctx context.Context, call *ops.Call, in *importIn) (*importOut, error) {
	e, out, err := s.inspect(ctx, call, in)
	if err != nil {
		return nil, err
	}
	w, err := s.apply(ctx, call, e)
	if err != nil {
		return nil, err
	}
	source, err := findSource(ctx, call.Tx, w.Program.BundleID)
	if err != nil {
		return nil, err
	}
	out.Report.BundleID, out.Bundle, out.Capability = source.About.ID, &source.About, jsonx.Must(w)
	return out, nil
}
