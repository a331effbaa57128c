package run

import (
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Briefing is the agents and skills that a run's workflow requires, as they were when the run started.
type Briefing struct {
	Agents []Brief `json:"agents"`
	Skills []Brief `json:"skills"`
}

// Brief is one agent or skill. An agent has Instructions and Tools, and a skill has a Body.
type Brief struct {
	Slug         string   `json:"slug"`
	Version      int      `json:"version"`
	Name         string   `json:"name"`
	Description  string   `json:"description,omitzero"`
	Instructions string   `json:"instructions,omitzero"`
	Tools        []string `json:"tools,omitempty"`
	Body         string   `json:"body,omitzero"`
}

// Briefing returns what the run has pinned, or nil. A failure to load it is kept for Err.
func (r *Run) Briefing() jsonx.Raw { return r.Read(r.State.Start.Briefing) }

// briefed returns a step's own profile followed by the run's agents and skills.
func (r *Run) briefed(profile string) string {
	var b Briefing
	if raw := r.Briefing(); raw == nil || jsonx.Unmarshal(raw, &b) != nil {
		return profile
	}
	var text strings.Builder
	paragraph := func(s string) {
		if s = strings.TrimSpace(s); s != "" {
			text.WriteString(s + "\n\n")
		}
	}
	section := func(kind string, briefs []Brief) {
		for _, brief := range briefs {
			paragraph(fmt.Sprintf("### %s: %s", kind, brief.Name))
			paragraph(brief.Description)
			paragraph(brief.Instructions + brief.Body)
			if len(brief.Tools) > 0 {
				paragraph("Tools to use, if you have them: " + strings.Join(brief.Tools, ", "))
			}
		}
	}
	paragraph(profile)
	section("Agent", b.Agents)
	section("Skill", b.Skills)
	return strings.TrimSpace(text.String())
}
