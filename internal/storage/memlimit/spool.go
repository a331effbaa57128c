package memlimit

import (
	"bytes"
	"context"
	"io"
	"os"
)

// Spool keeps what is written to it in a private temporary file, once that is
// more than Small. With no disk to be had, it keeps it in memory. The zero value is ready.
type Spool struct {
	file *os.File
	// tail follows the file's filed bytes.
	filed  int
	tail   []byte
	noDisk bool
	// name is set where an open file cannot be removed.
	name string
}

// Len returns how much has been written.
func (s *Spool) Len() int { return s.filed + len(s.tail) }

// Write never fails.
func (s *Spool) Write(p []byte) (int, error) {
	rest := p
	if s.Len()+len(p) > Small {
		if s.tail = s.store(s.tail); s.tail == nil {
			rest = s.store(p)
		}
	}
	s.tail = append(s.tail, rest...)
	return len(p), nil
}

// store returns what the file did not take, or nil.
func (s *Spool) store(p []byte) []byte {
	if len(p) == 0 {
		return nil
	}
	if s.file == nil && !s.noDisk {
		var err error
		s.file, err = os.CreateTemp("", "stepwell-")
		if s.noDisk = err != nil; err == nil && os.Remove(s.file.Name()) != nil {
			s.name = s.file.Name()
		}
	}
	if s.noDisk {
		return p
	}
	n, err := s.file.Write(p)
	if s.filed, s.noDisk = s.filed+n, err != nil; s.noDisk {
		return p[n:]
	}
	return nil
}

// Reader reads what has been written.
func (s *Spool) Reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.tail)
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, int64(s.filed)), bytes.NewReader(s.tail))
}

// Bytes returns what has been written, once the share in ctx has room for it.
func (s *Spool) Bytes(ctx context.Context) ([]byte, error) {
	if err := Take(ctx, s.Len()); err != nil || s.file == nil {
		return s.tail, err
	}
	data := make([]byte, s.Len())
	_, err := io.ReadFull(s.Reader(), data)
	return data, err
}

// Close removes the file.
func (s *Spool) Close() {
	// Nothing that is wanted depends on either.
	if s.file != nil {
		_ = s.file.Close()
	}
	if s.name != "" {
		_ = os.Remove(s.name)
	}
}

// ReadAll is io.ReadAll that holds no more than Small until r has ended and the share in ctx has room.
func ReadAll(ctx context.Context, r io.Reader) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(r, Small))
	if err != nil || len(head) < Small {
		return head, err
	}
	var s Spool
	defer s.Close()
	_, _ = s.Write(head)
	if _, err := io.CopyBuffer(&s, r, head); err != nil {
		return nil, err
	}
	return s.Bytes(ctx)
}
