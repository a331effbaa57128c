package boards

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/ops"
)

var noun = ops.Noun{Name: "board", Lister: "list_boards", Toolset: "boards"}

// spec describes a board tool. audit is the verb of one that writes.
func spec(name, method, path, audit, description string) ops.Spec {
	s := noun.Spec(name, method, path, description)
	if s.ReadOnly = audit == ""; s.ReadOnly {
		return s
	}
	return s.Audited("board."+audit, ops.Writers)
}

// Declare adds the operations, and the one item tool that reports on boards.
func (s *Service) Declare(reg *ops.Registry) {
	const get, post, one, definitions = http.MethodGet, http.MethodPost, "/boards/{boardSlug}", "/board-definitions"
	ops.Add(reg, ops.Op[previewIn, previewOut]{Handle: s.preview, Spec: items.Spec("preview_factory_item_status_move", post, "/{workItemId}/status-preview", "",
		"See what each board would say to an item's move, and which run it would propose. Changes nothing.")})

	ops.Add(reg, ops.Op[struct{}, listOut]{Handle: list, Spec: spec("list_boards", get, "/boards", "", "List every board.")})
	ops.Add(reg, ops.Op[getIn, getOut]{Handle: getBoard, Spec: spec("get_board", get, one, "", "Read a board with its lanes and their items.")})
	create := spec("create_board", post, "/boards", "created", "Create a board. Its guards and transitions rule the items that it covers.")
	create.Status = http.StatusCreated
	ops.Add(reg, ops.Op[createIn, boardOut]{Handle: s.create, Spec: create})
	update := spec("update_board", http.MethodPatch, one, "updated", "Change the fields that you give. lanes replaces all the lanes.")
	update.Idempotent = true
	ops.Add(reg, ops.Op[updateIn, boardOut]{Handle: s.update, Spec: update})
	ops.Add(reg, ops.Op[Ref, transitionsOut]{Handle: describeTransitions, Spec: spec("describe_board_transitions", get, one+"/transitions", "",
		"List who may move items between a board's lanes.")})
	ops.Add(reg, ops.Op[checkIn, checkOut]{Handle: s.check, Spec: spec("check_board_transition", post, one+"/transitions/check", "",
		"Ask whether one board allows a move between two statuses.")})

	ops.Add(reg, ops.Op[struct{}, definitionsOut]{Handle: listDefinitions, Spec: spec("list_board_definitions", get, definitions, "",
		"List the boards that can be exported, and the examples.")})
	ops.Add(reg, ops.Op[exampleIn, definitionOut]{Handle: getExample, Spec: spec("get_example_board_definition", get, definitions+"/examples/{slug}", "",
		"Read an example definition to adapt and import.")})
	ops.Add(reg, ops.Op[Ref, definitionOut]{Handle: export, Spec: spec("export_board_definition", get, one+"/definition", "",
		"Export a board as a portable definition, without its schedules.")})
	validate := spec("validate_board_definition", post, definitions+"/validate", "", "Check a definition, and see what importing it would do.")
	validate.Body = "definition"
	ops.Add(reg, ops.Op[importIn, validateOut]{Handle: s.validate, Spec: validate})
	imports := spec("import_board_definition", post, definitions+"/import", "imported",
		"Create or replace a board from a definition. If it lists schedules, they replace the board's, which needs admin.")
	imports.Destructive, imports.Idempotent = true, true
	ops.Add(reg, ops.Op[importIn, importOut]{Handle: s.importDefinition, Spec: imports})
}

type listOut struct {
	Boards []*Board `json:"boards"`
}

func list(ctx context.Context, call *ops.Call, _ *struct{}) (*listOut, error) {
	all, err := load(ctx, call.Tx, func(_, _ string) bool { return true })
	return &listOut{all}, err
}

type getIn struct {
	Ref
	IncludeArchived bool `json:"includeArchived"`
}

type countedLane struct {
	Lane
	Count int `json:"count"`
}

type getOut struct {
	Board *Board        `json:"board"`
	Lanes []countedLane `json:"lanes"`
	Items []*items.Item `json:"workItems"`
	Note  string        `json:"note,omitzero"`
}

func getBoard(ctx context.Context, call *ops.Call, in *getIn) (*getOut, error) {
	b, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	found, more, err := items.Latest(ctx, call, b.Project, in.IncludeArchived)
	out := &getOut{Board: b, Items: found[:min(len(found), items.PageSize)]}
	for _, lane := range b.Lanes {
		counted := countedLane{Lane: lane}
		for _, it := range found {
			if slices.Contains(lane.Statuses, it.Status) {
				counted.Count++
			}
		}
		out.Lanes = append(out.Lanes, counted)
	}
	if more || len(out.Items) < len(found) {
		out.Note = fmt.Sprintf("A board shows the %d items last updated, and counts among the last %d. list_factory_items pages through all.", items.PageSize, items.Window)
	}
	return out, err
}

type createIn struct {
	Slug  string `json:"slug" required:"true" alias:"boardSlug" max:"64" doc:"Lower-case letters, digits and hyphens"`
	Title string `json:"title" required:"true" max:"120"`
	Settings
}

type boardOut struct {
	Board *Board `json:"board"`
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *createIn) (*boardOut, error) {
	taken, err := lookup(ctx, call, in.Slug)
	if err != nil {
		return nil, err
	}
	if taken != nil {
		return nil, fault.Conflict("There is a board %q already. Choose another slug, or call update_board.", in.Slug)
	}
	b := newBoard(call, in.Slug)
	b.apply(&in.Title, in.Settings)
	return &boardOut{b}, s.save(ctx, call, b, nil)
}

type updateIn struct {
	Ref
	Title *string `json:"title" max:"120"`
	Settings
}

func (s *Service) update(ctx context.Context, call *ops.Call, in *updateIn) (*boardOut, error) {
	b, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	was := *b
	b.apply(in.Title, in.Settings)
	return &boardOut{b}, s.save(ctx, call, b, &was)
}
