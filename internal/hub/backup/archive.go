package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// maxEntryBytes bounds the entries that are read into memory, which is all but blobs.
const maxEntryBytes = 8 * store.MaxCommitBytes

var (
	errForeign = errors.New("it is not an archive that `stepwell backup` wrote")
	errDamaged = errors.New("it is cut short or damaged, as its checksum does not match; use another copy")
)

// Archive is a backup that has been checked from end to end.
type Archive struct {
	Contents
	file io.ReaderAt
	// body is the number of bytes before the trailer.
	body int64
	// key is empty until it is known. keySum is empty if the hub had no key.
	key, keySum string
}

// Check reads a whole archive, and refuses one that cannot be restored. The file must stay open for Restore.
func Check(file io.ReaderAt, size int64) (*Archive, error) {
	first := tar.NewReader(io.NewSectionReader(file, 0, size))
	if header, err := first.Next(); err != nil || header.Name != manifestName {
		return nil, errForeign
	}
	var m manifest
	if text, err := readEntry(first); err != nil || jsonx.Unmarshal(text, &m) != nil || m.Format < 1 {
		return nil, errForeign
	}
	if err := store.CheckVersion(m.Format); err != nil {
		return nil, err
	}
	a := &Archive{Contents: Contents{Format: m.Format, KeyApart: m.KeySum != ""}, keySum: m.KeySum, file: file, body: size - trailerBytes}
	if err := a.checkSum(); err != nil {
		return nil, err
	}
	return a, a.each("", a.checkEntry)
}

// UseKey gives Restore the key that SaveKey wrote, and refuses any other.
func (a *Archive) UseKey(text []byte) error {
	key := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if keySum(key) != a.keySum {
		return errors.New("it does not hold this archive's key; use the file that `stepwell backup --key` wrote, or the hub's secrets.key")
	}
	a.key = key
	return nil
}

func (a *Archive) checkSum() error {
	if a.body < 0 {
		return errDamaged
	}
	hash, end := sha256.New(), make([]byte, trailerBytes)
	all := io.NewSectionReader(a.file, 0, a.body+trailerBytes)
	if _, err := io.CopyN(hash, all, a.body); err != nil {
		return err
	}
	if _, err := io.ReadFull(all, end); err != nil {
		return err
	}
	if a.SHA256 = hex.EncodeToString(hash.Sum(nil)); !bytes.Equal(end, trailer(a.SHA256)) {
		return errDamaged
	}
	return nil
}

func (a *Archive) checkEntry(name string, data *io.SectionReader) error {
	switch {
	case name == manifestName:
		return nil
	case name == keyName:
		text, err := readEntry(data)
		a.key, a.Key = strings.TrimSpace(string(text)), true
		a.keySum = keySum(a.key)
		return err
	case strings.HasPrefix(name, blobsFolder):
		a.Blobs++
		return blob.CheckKey(name[len(blobsFolder):])
	case strings.HasPrefix(name, itemsFolder):
		writes, err := readBatch(data)
		a.Items += len(writes)
		return errors.Join(err, store.CheckWrites(writes))
	}
	return errForeign
}

// each visits the entries in a folder, by their names within it.
func (a *Archive) each(folder string, visit func(name string, data *io.SectionReader) error) error {
	body := io.NewSectionReader(a.file, 0, a.body)
	for entries := tar.NewReader(body); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if name, ok := strings.CutPrefix(header.Name, folder); ok {
			offset, _ := body.Seek(0, io.SeekCurrent) // A section always knows its place.
			if err := visit(name, io.NewSectionReader(body, offset, header.Size)); err != nil {
				return fmt.Errorf("%.200q: %w", header.Name, err)
			}
		}
	}
}

func readEntry(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxEntryBytes)) }

// readBatch returns writes that create a batch's items, and replace nothing.
func readBatch(data io.Reader) ([]store.Write, error) {
	text, err := readEntry(data)
	if err != nil {
		return nil, err
	}
	var batch []record
	if err := jsonx.UnmarshalStored(text, &batch); err != nil {
		return nil, err
	}
	writes := make([]store.Write, len(batch))
	for i, r := range batch {
		writes[i] = store.Write{Item: r.item(), If: store.Condition{Absent: true}}
	}
	return writes, nil
}
