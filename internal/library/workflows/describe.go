package workflows

import (
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Manifest is the part of a workflow that means the same on any hub. It can be sent back as a Submission.
type Manifest struct {
	Slug          string          `json:"slug"`
	Name          string          `json:"name"`
	Description   string          `json:"description"`
	Category      string          `json:"category"`
	Keywords      []string        `json:"keywords"`
	InputSchema   jsonx.Raw       `json:"inputSchema"`
	OutputSchema  jsonx.Raw       `json:"outputSchema"`
	RunnerTags    []string        `json:"requiredRunnerTags"`
	Skills        []string        `json:"requiredSkills"`
	Agents        []string        `json:"requiredAgents"`
	Approval      ApprovalPolicy  `json:"approvalPolicy"`
	Program       ManifestProgram `json:"workflow"`
	MaxRunMinutes int             `json:"maxRunMinutes,omitzero"`
}

// ManifestProgram is a Program without its text.
type ManifestProgram struct {
	BundleID  string   `json:"bundleId,omitzero"`
	Language  string   `json:"language,omitzero"`
	Secrets   []string `json:"secrets"`
	Hooks     Hooks    `json:"hooks"`
	AdminOnly bool     `json:"adminOnly"`
}

// Described is a workflow as the hub's tools show it.
type Described struct {
	ID string `json:"id"`
	Manifest
	DefinitionHash string     `json:"definitionHash"`
	Version        int        `json:"version"`
	Label          jsonx.Raw  `json:"label,omitzero"`
	Enabled        bool       `json:"enabled"`
	CreatedAt      stamp.Time `json:"createdAt"`
	UpdatedAt      stamp.Time `json:"updatedAt"`
	UpdatedBy      string     `json:"updatedBy"`
}

func manifestOf(w *Workflow, b *Bundle) Manifest {
	p := b.Policy
	m := Manifest{
		Slug: w.Slug, Name: b.Def.Name, Description: b.Def.Description, Category: w.Category, Keywords: w.Keywords,
		InputSchema: shownSchema(b.Def.ParamsSchema.Raw()), OutputSchema: shownSchema(b.OutputSchema),
		RunnerTags: p.RunnerTags, Skills: p.Skills, Agents: p.Agents, Approval: p.Approval, MaxRunMinutes: p.MaxRunMinutes,
		Program: ManifestProgram{Secrets: p.Secrets, Hooks: Hooks{p.Hooks}, AdminOnly: p.AdminOnly},
	}
	if b.Source != "" {
		m.Program.Language = b.content().Language
	}
	return m
}

func described(w *Workflow, b *Bundle) *Described {
	d := &Described{w.Slug, manifestOf(w, b), b.Hash, w.Version, b.label(), w.Enabled, w.CreatedAt, w.UpdatedAt, w.UpdatedBy}
	if b.Source != "" {
		d.Program.BundleID = b.content().sourceID(w.Slug)
	}
	return d
}

type workflowOut struct {
	Workflow *Described `json:"workflow"`
	Deleted  bool       `json:"deleted,omitzero"`
	Warnings []string   `json:"warnings,omitempty"`
}

// version records one bundle that a slug has pointed at.
type version struct {
	Version   int        `json:"version"`
	SHA       string     `json:"sha"`
	BundleID  string     `json:"bundleId,omitzero"`
	Label     jsonx.Raw  `json:"label,omitzero"`
	CreatedAt stamp.Time `json:"createdAt"`
	// FirstSeenAt is CreatedAt under the name that hub clients read.
	FirstSeenAt stamp.Time `json:"firstSeenAt"`
	CreatedBy   string     `json:"createdBy"`
}

func versionID(n int) string { return fmt.Sprintf("%010d", n) }

func versionsOf(slug string) store.Collection[version] {
	return store.Collection[version]{Name: "versions#" + slug, ID: func(v *version) string { return versionID(v.Version) }}
}

// at is Current for version n, where zero is the current one.
func (s *Service) at(ctx context.Context, tx *store.Tx, slug string, n int) (*Workflow, *Bundle, error) {
	w, b, err := s.Current(ctx, tx, slug)
	if err != nil || n == 0 || n == w.Version {
		return w, b, err
	}
	v, err := versionsOf(slug).Get(ctx, tx, versionID(n))
	if err != nil {
		return nil, nil, err
	}
	if v == nil {
		return nil, nil, fault.NotFound("Workflow %q has no version %d. Call list_workflow_versions to see what there is.", slug, n)
	}
	w.Version, w.UpdatedAt, w.UpdatedBy = n, v.CreatedAt, v.CreatedBy
	b, err = s.Bundle(ctx, tx, v.SHA)
	return w, b, err
}

type describeIn struct {
	ID      string `json:"id" required:"true" alias:"workflow,capability,slug,workflow_id"`
	Version int    `json:"version" min:"1" unlisted:"true"`
}

func (s *Service) describe(ctx context.Context, call *ops.Call, in *describeIn) (*workflowOut, error) {
	w, b, err := s.at(ctx, call.Tx, in.ID, in.Version)
	if err != nil {
		return nil, err
	}
	return &workflowOut{Workflow: described(w, b)}, nil
}

type versionsIn struct {
	selector
	ops.Paging
}

type versionsOut struct {
	Workflow          *Described `json:"workflow"`
	VersioningEnabled bool       `json:"versioningEnabled"`
	Versions          []*version `json:"versions"`
	ops.Paged
}

func (s *Service) versions(ctx context.Context, call *ops.Call, in *versionsIn) (*versionsOut, error) {
	w, b, err := s.Current(ctx, call.Tx, in.ID)
	if err != nil {
		return nil, err
	}
	found, paged, err := ops.List(ctx, call, versionsOf(w.Slug), store.Query{Descending: true, Limit: 50}, in.Paging, nil)
	return &versionsOut{described(w, b), true, found, paged}, err
}

type sourceIn struct {
	selector
	Version int    `json:"version" min:"1" doc:"Default: the current one"`
	File    string `json:"file" doc:"Return only this one of the files"`
}

type sourceOut struct {
	Slug string `json:"slug"`
	// Available is false for a plan, which has only a graph.
	Available     bool       `json:"available"`
	Workflow      *Described `json:"workflow"`
	Language      string     `json:"language,omitzero"`
	SizeBytes     int        `json:"sizeBytes"`
	BundleID      string     `json:"bundleId,omitzero"`
	BundleVersion int        `json:"bundleVersion,omitzero"`
	SHA256        string     `json:"sha256,omitzero"`
	Code          string     `json:"code"`
	shownFiles
	Graph graph `json:"graph"`
}

func (s *Service) source(ctx context.Context, call *ops.Call, in *sourceIn) (*sourceOut, error) {
	w, b, err := s.at(ctx, call.Tx, in.ID, in.Version)
	if err != nil {
		return nil, err
	}
	out := &sourceOut{Slug: w.Slug, Available: b.Source != "", Workflow: described(w, b), Graph: graphOf(b.Def)}
	if !out.Available {
		return out, nil
	}
	source, err := findSource(ctx, call.Tx, out.Workflow.Program.BundleID)
	if err != nil {
		return nil, err
	}
	p := source.About
	out.Language, out.SizeBytes, out.BundleID, out.BundleVersion, out.SHA256, out.Code = p.Language, p.SizeBytes, p.ID, p.Version, p.SHA256, b.Source
	out.shownFiles, err = source.Content.show(in.File)
	return out, err
}

type graph struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`
}

type node struct {
	ID       string              `json:"id"`
	Kind     definition.Kind     `json:"kind"`
	Label    string              `json:"label"`
	Gate     bool                `json:"gate,omitzero"`
	ForEach  *definition.ForEach `json:"for_each,omitzero"`
	Repeat   *definition.Repeat  `json:"repeat,omitzero"`
	Workflow string              `json:"workflow,omitzero"`
}

// edge leads from a step to one that depends on it.
type edge struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

func graphOf(def *definition.Definition) (g graph) {
	for _, step := range def.Steps {
		g.Nodes = append(g.Nodes, node{step.Name, step.Kind, fmt.Sprintf("%.120s", step.Description), step.Gate != nil, step.ForEach, step.Repeat, step.Workflow})
		for _, need := range step.DependsOn {
			g.Edges = append(g.Edges, edge{need, step.Name})
		}
	}
	return g
}
