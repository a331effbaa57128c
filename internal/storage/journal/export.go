package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// exportFormat 2 is format 1 with entries that a binary of that format cannot check.
	exportFormat = 2
	// A page is escaped and sent twice in a tool's result, which must stay under 6 MB.
	exportPageBytes = 512 << 10
	// exportPageReads bounds the requests of one page, as each value costs one.
	exportPageReads = 200
)

// line is one line of an export. The first line names the format and the run, and
// holds its bundle. Each record follows the values that it refers to, so a reader
// needs only one record's at a time. The last line has End.
//
// Bundles and values are strings, because their hashes cover their exact bytes.
type line struct {
	Format int       `json:"stepwellExport,omitzero"`
	RunID  string    `json:"runId,omitzero"`
	Bundle string    `json:"bundle,omitzero"`
	SHA256 string    `json:"sha256,omitzero"`
	Value  string    `json:"value,omitzero"`
	Record jsonx.Raw `json:"record,omitzero"`
	End    *ending   `json:"end,omitzero"`

	// These stand in for a member whose bytes are not UTF-8, which no JSON reply could carry unchanged.
	BundleBase64 []byte `json:"bundleBase64,omitzero"`
	ValueBase64  []byte `json:"valueBase64,omitzero"`
	RecordBase64 []byte `json:"recordBase64,omitzero"`
}

type ending struct {
	// Reached is the number of an entry that the run is known to have had.
	Reached int64 `json:"reached"`
}

func (l line) appendTo(text []byte) []byte {
	if !utf8.ValidString(l.Bundle) {
		l.Bundle, l.BundleBase64 = "", []byte(l.Bundle)
	}
	if !utf8.ValidString(l.Value) {
		l.Value, l.ValueBase64 = "", []byte(l.Value)
	}
	if !utf8.Valid(l.Record) {
		l.Record, l.RecordBase64 = nil, l.Record
	}
	return append(append(text, jsonx.Must(&l)...), '\n')
}

// Place is a point in an export: so many bytes into one of an entry's lines.
// An entry may name thousands of values, and a page reads only those that it holds.
type Place struct {
	Seq          int64
	Line, Offset int
}

// Export is a run to write out. What is damaged goes out as it is, for VerifyExport to find.
type Export struct {
	RunID string
	// Reached is the number of an entry that the run is known to have had.
	Reached int64
	// Bundle returns a bundle's stored bytes.
	Bundle func(hash string) ([]byte, error)
}

// Page returns the export's text from a place on, and where the next page starts, if one does.
func (e Export) Page(ctx context.Context, tx *store.Tx, from Place) (text []byte, next *Place, err error) {
	reads := 0
	for r, err := range Records(ctx, tx, e.RunID, from.Seq, checkpointEvery) {
		if err != nil {
			return nil, nil, err
		}
		lines := e.lines(ctx, tx, r)
		for i := from.Line; i < len(lines); i++ {
			if reads >= exportPageReads {
				return text, &Place{Seq: r.Entry.Seq, Line: i}, nil
			}
			l, err := lines[i]()
			if err != nil {
				return nil, nil, err
			}
			start := min(from.Offset, len(l))
			if end := start + exportPageBytes - len(text); end < len(l) {
				for end > start && !utf8.RuneStart(l[end]) {
					end--
				}
				return append(text, l[start:end]...), &Place{r.Entry.Seq, i, end}, nil
			}
			if text, from.Offset = append(text, l[start:]...), 0; i < len(lines)-1 {
				reads++
			}
		}
		from.Line = 0
	}
	if text == nil {
		return nil, nil, ErrNotFound
	}
	return line{End: &ending{e.Reached}}.appendTo(text), nil, nil
}

// lines returns a function for each line of a record, which reads what the line holds.
func (e Export) lines(ctx context.Context, tx *store.Tx, r *Record) (lines []func() ([]byte, error)) {
	if r.Entry.Seq == 0 {
		lines = append(lines, func() ([]byte, error) {
			hash, err := r.bundle()
			if err != nil {
				return nil, err
			}
			bundle, err := e.Bundle(hash)
			return line{Format: exportFormat, RunID: e.RunID, Bundle: string(bundle)}.appendTo(nil), err
		})
	}
	for _, v := range r.apart() {
		lines = append(lines, func() ([]byte, error) {
			value, err := blob.Read(ctx, tx.DB().Blobs, valueKey(e.RunID, v.SHA256))
			if errors.Is(err, blob.ErrNotFound) {
				return nil, nil
			}
			return line{SHA256: v.SHA256, Value: string(value)}.appendTo(nil), err
		})
	}
	return append(lines, func() ([]byte, error) { return line{Record: jsonx.Must(r)}.appendTo(nil), nil })
}

// Exported is an export that is being read.
type Exported struct {
	RunID string
	// Reached is as in Export, once Verify has read to the end.
	Reached int64

	in     *bufio.Reader
	lines  int
	bundle string
	values map[string]string
}

// ReadExport reads an export's first line.
func ReadExport(r io.Reader) (*Exported, error) {
	e := &Exported{in: bufio.NewReader(r), values: map[string]string{}}
	first, err := e.next()
	if _, malformed := errors.AsType[*Broken](err); err != nil && !malformed {
		return nil, err
	}
	switch {
	case err != nil, first.Format == 0:
		return nil, errors.New("it is not a run's export; make one with `stepwell run export`")
	case first.Format > exportFormat:
		return nil, fmt.Errorf("its format is %d, and this version reads up to %d; update stepwell", first.Format, exportFormat)
	}
	e.RunID, e.bundle = first.RunID, first.Bundle
	return e, nil
}

// Verify is Journal.Verify for the rest of the export. define checks a bundle's bytes against a hash, and decodes them.
func (e *Exported) Verify(witness string, define func(hash string, bundle []byte) (*definition.Definition, error)) (*Head, error) {
	return source{
		runID:      e.RunID,
		definition: func(hash string) (*definition.Definition, error) { return define(hash, []byte(e.bundle)) },
		read: func(hash string) ([]byte, error) {
			if value, ok := e.values[hash]; ok {
				return []byte(value), nil
			}
			return nil, blob.ErrNotFound
		},
	}.verify(e.records, witness)
}

func (e *Exported) next() (l line, err error) {
	text, err := e.in.ReadBytes('\n')
	e.lines++
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return l, err
	case len(text) == 0:
		return l, broken("the export is cut short after line %d", e.lines-1)
	case jsonx.UnmarshalStored(text, &l) != nil && l.Format <= exportFormat:
		return l, broken("line %d of the export cannot be read", e.lines)
	}
	l.Bundle, l.Value, l.Record = l.Bundle+string(l.BundleBase64), l.Value+string(l.ValueBase64), append(l.Record, l.RecordBase64...)
	return l, nil
}

func (e *Exported) records(yield func(*Record, error) bool) {
	for {
		switch l, err := e.next(); {
		case err != nil:
			yield(nil, err)
			return
		case l.End != nil:
			e.Reached = l.End.Reached
			if _, err := e.in.ReadByte(); err == nil {
				yield(nil, broken("the export goes on after its end, on line %d", e.lines))
			}
			return
		case l.Record != nil:
			r, err := decode(&store.Item{Key: store.Key{SK: fmt.Sprint("on line ", e.lines)}, Data: l.Record})
			if !yield(r, err) || err != nil {
				return
			}
			clear(e.values)
		case digest.Of([]byte(l.Value)) != l.SHA256:
			// Checked here too, since verify reads only the first copy of a value.
			yield(nil, broken("the value on line %d does not match its hash", e.lines))
			return
		default:
			e.values[l.SHA256] = l.Value
		}
	}
}
