// Package catalog keeps agents, skills and knowledge. The three are one kind of
// record with different fields. Runs pin the agents and skills that their
// workflow requires; knowledge is there to be searched.
package catalog

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
)

// Agent is a role for whoever answers a workflow's agent steps.
type Agent struct {
	Slug         string   `json:"slug" doc:"Lower-case letters, digits and hyphens; made from name when omitted"`
	Name         string   `json:"name" max:"200"`
	Description  *string  `json:"description,omitzero" max:"2000"`
	Instructions *string  `json:"instructions,omitzero" max:"32000"`
	Tools        []string `json:"tools" max:"64" doc:"Tools that the agent is told to use; this grants none"`
	SkillSlugs   []string `json:"skillSlugs" max:"64" doc:"Skills that come with the agent"`
	Tags         []string `json:"tags" max:"64"`
	Enabled      *bool    `json:"enabled"`
}

// Skill is a way of doing something, which agents and workflows share.
type Skill struct {
	Slug        string   `json:"slug" doc:"Lower-case letters, digits and hyphens; made from name when omitted"`
	Name        string   `json:"name" max:"200"`
	Description *string  `json:"description,omitzero" max:"2000"`
	Body        *string  `json:"body,omitzero" max:"32000"`
	Tags        []string `json:"tags" max:"64"`
	Enabled     *bool    `json:"enabled"`
}

// Knowledge is a document to look up.
type Knowledge struct {
	Slug  string   `json:"slug" doc:"Lower-case letters, digits and hyphens; made from title when omitted"`
	Title string   `json:"title" max:"200"`
	Type  string   `json:"type" max:"64" doc:"Any word; doc by default"`
	Body  *string  `json:"body,omitzero" max:"32000"`
	URL   *string  `json:"url,omitzero" max:"2000" doc:"Where it comes from; never fetched"`
	Tags  []string `json:"tags" max:"64"`
}

var (
	agents = kind[Agent]{
		Noun: ops.Noun{Name: "agent", Lister: "list_agents", Toolset: toolset, Path: "/agents"}, titleField: "name",
		defaults: func() Agent { return Agent{Enabled: new(true)} },
		parts: func(a *Agent) parts {
			return parts{&a.Slug, &a.Name, &a.Instructions, [][]string{a.Tags, a.Tools, a.SkillSlugs}}
		},
	}
	skills = kind[Skill]{
		Noun: ops.Noun{Name: "skill", Lister: "list_skills", Toolset: toolset, Path: "/skills"}, titleField: "name",
		defaults: func() Skill { return Skill{Enabled: new(true)} },
		parts:    func(s *Skill) parts { return parts{&s.Slug, &s.Name, &s.Body, [][]string{s.Tags}} },
	}
	knowledge = kind[Knowledge]{
		Noun: ops.Noun{Name: "knowledge", Lister: "search_knowledge", Toolset: toolset, Path: "/knowledge"}, titleField: "title",
		defaults: func() Knowledge { return Knowledge{Type: "doc"} },
		parts:    func(k *Knowledge) parts { return parts{&k.Slug, &k.Title, &k.Body, [][]string{k.Tags}} },
	}
)

const toolset = "catalog"

// Service declares the catalog's operations.
type Service struct{}

// Each kind has its own member name in requests and replies, which only a struct tag can give.
type (
	agentIn struct {
		Agent Agent `json:"agent" required:"true"`
	}
	agentOut struct {
		Agent *Entry[Agent] `json:"agent"`
	}
	agentsOut struct {
		Agents []*Entry[Agent] `json:"agents"`
		ops.Paged
	}
	skillIn struct {
		Skill Skill `json:"skill" required:"true"`
	}
	skillOut struct {
		Skill *Entry[Skill] `json:"skill"`
	}
	skillsOut struct {
		Skills []*Entry[Skill] `json:"skills"`
		ops.Paged
	}
	knowledgeIn struct {
		Knowledge Knowledge `json:"knowledge" required:"true"`
	}
	knowledgeOut struct {
		Knowledge *Entry[Knowledge] `json:"knowledge"`
	}
)

// Declare adds the operations.
func (*Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[listIn, agentsOut]{
		Spec: agents.Spec(agents.Lister, http.MethodGet, "", "List the agents that a workflow can require, or read one's instructions."),
		Handle: func(ctx context.Context, call *ops.Call, in *listIn) (*agentsOut, error) {
			entries, paged, err := agents.list(ctx, call, in)
			return &agentsOut{entries, paged}, err
		},
	})
	ops.Add(reg, ops.Op[listIn, skillsOut]{
		Spec: skills.Spec(skills.Lister, http.MethodGet, "", "List the skills that a workflow or an agent can require, or read one's body."),
		Handle: func(ctx context.Context, call *ops.Call, in *listIn) (*skillsOut, error) {
			entries, paged, err := skills.list(ctx, call, in)
			return &skillsOut{entries, paged}, err
		},
	})
	ops.Add(reg, ops.Op[searchIn, searchOut]{
		Spec:   knowledge.Spec(knowledge.Lister, http.MethodGet, "", "Search the knowledge by its words, best match first; list it; or read one entry's body."),
		Handle: search,
	})
	declareWrites(reg, &agents, func(in agentIn) Agent { return in.Agent }, func(e *Entry[Agent]) *agentOut { return &agentOut{e} })
	declareWrites(reg, &skills, func(in skillIn) Skill { return in.Skill }, func(e *Entry[Skill]) *skillOut { return &skillOut{e} })
	declareWrites(reg, &knowledge, func(in knowledgeIn) Knowledge { return in.Knowledge }, func(e *Entry[Knowledge]) *knowledgeOut { return &knowledgeOut{e} })
}

type updateIn[In any] struct {
	Slug string `json:"slug" required:"true" alias:"id"`
	In   In     `json:",embed"` //nolint:staticcheck // It does not know this option of json v2.
}

func declareWrites[F, In, Out any](reg *ops.Registry, k *kind[F], given func(In) F, reply func(*Entry[F]) *Out) {
	spec := func(verb, method, path, description string) ops.Spec {
		spec := k.Spec(verb+"_"+k.Name, method, path, description).Audited(k.Name+".updated", ops.Admins)
		spec.Body, spec.Idempotent, spec.Destructive = k.Name, true, true
		return spec
	}
	save := func(ctx context.Context, call *ops.Call, slug string, in In) (*Out, error) {
		e, err := k.save(ctx, call, slug, given(in))
		return reply(e), err
	}
	ops.Add(reg, ops.Op[In, Out]{
		Spec:   spec("create", http.MethodPost, "", "Add one "+k.Name+" entry to the catalog. If its slug exists, the given fields are changed."),
		Handle: func(ctx context.Context, call *ops.Call, in *In) (*Out, error) { return save(ctx, call, "", *in) },
	})
	ops.Add(reg, ops.Op[updateIn[In], Out]{
		Spec: spec("update", http.MethodPatch, "/{slug}", "Change the given fields of one "+k.Name+" entry, and keep the others."),
		Handle: func(ctx context.Context, call *ops.Call, in *updateIn[In]) (*Out, error) {
			return save(ctx, call, in.Slug, in.In)
		},
	})
}
