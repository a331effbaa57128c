// Package boards arranges items in lanes, and decides which moves between them are allowed.
//
// One small directory lists every board with its project. Each write of a board
// rewrites it and each move is conditional on it, so a move reads only the boards
// that cover its item, and never commits under rules that have since changed.
package boards

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/hub/schedules"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxBoards     = 100
	maxBoardBytes = 24 << 10
)

// Service keeps boards. Its fields are set once, while wiring.
type Service struct {
	Items     *items.Service
	Schedules *schedules.Service
}

// Board is a view of one project's items, or of all if Project is empty.
type Board struct {
	Slug             string   `json:"slug"`
	Title            string   `json:"title"`
	Description      string   `json:"description"`
	Project          string   `json:"project"`
	Lanes            []Lane   `json:"lanes"`
	DefaultWorkflows []string `json:"defaultWorkflows"`
	// IsDefault is the directory's to say, and is filled in on reading.
	IsDefault bool `json:"isDefault"`
	// Schedules are the slugs of those that imports have made.
	Schedules []string   `json:"scheduleSlugs,omitempty"`
	CreatedBy string     `json:"createdBy"`
	CreatedAt stamp.Time `json:"createdAt"`
	UpdatedAt stamp.Time `json:"updatedAt"`
}

// Settings are a board's optional fields. What is nil keeps its value, or takes its default.
type Settings struct {
	Description      *string  `json:"description,omitzero" max:"2000"`
	Project          *string  `json:"project,omitzero" max:"120" doc:"Show and rule only this project's items"`
	Lanes            []Lane   `json:"lanes,omitzero" max:"10" doc:"Empty gives the default lanes"`
	DefaultWorkflows []string `json:"defaultWorkflows,omitzero" max:"20"`
	IsDefault        *bool    `json:"isDefault,omitzero"`
}

type directory struct {
	// Projects maps each board's slug to its project.
	Projects map[string]string `json:"projects"`
	Default  string            `json:"default,omitzero"`
}

const directoryID = "boards"

var (
	records     = store.Collection[Board]{Name: "boards", ID: func(b *Board) string { return b.Slug }}
	directories = store.Collection[directory]{Name: "directory", Spread: true, ID: func(*directory) string { return directoryID }}
)

func readDirectory(ctx context.Context, tx *store.Tx) (*directory, error) {
	d, err := directories.Get(ctx, tx, directoryID)
	return cmp.Or(d, &directory{Projects: map[string]string{}}), err
}

// load returns the boards that keep picks, in the order of their slugs.
func load(ctx context.Context, tx *store.Tx, keep func(slug, project string) bool) ([]*Board, error) {
	d, err := readDirectory(ctx, tx)
	if err != nil {
		return nil, err
	}
	var slugs []string
	for slug, project := range d.Projects {
		if keep(slug, project) {
			slugs = append(slugs, slug)
		}
	}
	if slugs == nil {
		return nil, nil
	}
	slices.Sort(slugs)
	found, err := records.GetMany(ctx, tx, slugs)
	for _, b := range found {
		b.IsDefault = b.Slug == d.Default
	}
	return found, err
}

// lookup returns nil when there is no such board.
func lookup(ctx context.Context, call *ops.Call, slug string) (*Board, error) {
	call.Target = slug
	found, err := load(ctx, call.Tx, func(s, _ string) bool { return s == slug })
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// Ref names a board.
type Ref struct {
	Slug string `json:"boardSlug" required:"true" alias:"slug,id"`
}

func (r Ref) find(ctx context.Context, call *ops.Call) (*Board, error) {
	b, err := lookup(ctx, call, r.Slug)
	if err == nil && b == nil {
		err = noun.Missing(r.Slug)
	}
	return b, err
}

func newBoard(call *ops.Call, slug string) *Board {
	return &Board{Slug: slug, CreatedBy: call.Caller.Name, CreatedAt: call.Now}
}

func checkSlug(what, slug string) error {
	if slug == "" || slug[0] == '-' || strings.Trim(slug, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return fault.Invalid("%s %q must be lower-case letters, digits and hyphens, and start with a letter or a digit.", what, slug)
	}
	return nil
}

func (b *Board) apply(title *string, s Settings) {
	b.Title = strings.TrimSpace(*cmp.Or(title, &b.Title))
	b.Description = *cmp.Or(s.Description, &b.Description)
	b.Project = strings.TrimSpace(*cmp.Or(s.Project, &b.Project))
	b.IsDefault = *cmp.Or(s.IsDefault, &b.IsDefault)
	if s.DefaultWorkflows != nil {
		b.DefaultWorkflows = s.DefaultWorkflows
	}
	if s.Lanes != nil {
		b.Lanes = s.Lanes
	}
	if len(b.Lanes) == 0 {
		b.Lanes = defaultLanes()
	}
}

// save checks the board and stages it in place of was, which is nil for a new one.
func (s *Service) save(ctx context.Context, call *ops.Call, b, was *Board) error {
	if err := cmp.Or(checkSlug("The slug", b.Slug), checkLanes(b.Lanes)); err != nil {
		return err
	}
	if was != nil && b.loosens(was) {
		if err := call.Caller.Reserve("Removing or changing a board's guards and transitions, or the project that they rule,"); err != nil {
			return err
		}
	}
	if b.Title == "" {
		return fault.Invalid("Give the board a title.")
	}
	if len(jsonx.Must(b)) > maxBoardBytes {
		return fault.TooLarge("A board is at most 24 KiB as JSON. Shorten its texts and its triggers' inputs.")
	}
	b.UpdatedAt = call.Now
	d, err := readDirectory(ctx, call.Tx)
	if err != nil {
		return err
	}
	if d.Projects[b.Slug] = b.Project; len(d.Projects) > maxBoards {
		return fault.Conflict("A hub has at most %d boards. Change one with update_board instead.", maxBoards)
	}
	if b.IsDefault {
		d.Default = b.Slug
	} else if d.Default == b.Slug {
		d.Default = ""
	}
	directories.Put(call.Tx, d)
	records.Put(call.Tx, b)
	return nil
}
