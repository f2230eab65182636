package spanfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// unfinished ends the name of a compressed file while it is written. The name also
// begins with a dot, so that readers pass over it.
const unfinished = ".tmp"

// compress replaces a file with its compressed copy. At every moment one of the
// two is whole; if it fails, the plain one stays.
func compress(path string) error {
	final := strings.TrimSuffix(path, plain) + packed
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(final)+unfinished)
	err := copyCompressed(temporary, path)
	if err == nil {
		err = os.Rename(temporary, final)
	}
	if err != nil {
		_ = os.Remove(temporary) // it may not have been made
		return err
	}
	return os.Remove(path)
}

func copyCompressed(to, from string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	w, err := zstd.NewWriter(dst, zstd.WithEncoderConcurrency(1))
	if err == nil {
		_, err = io.Copy(w, src)
		err = errors.Join(err, w.Close(), dst.Sync())
	}
	return errors.Join(err, dst.Close())
}

// ours reports whether this package made a file of that name. No other is deleted.
func ours(name string) bool {
	name = strings.TrimSuffix(strings.TrimPrefix(name, "."), unfinished)
	rest, prefixed := strings.CutPrefix(name, prefix)
	when, _, _ := strings.Cut(rest, "-")
	_, err := time.Parse(stamp, when)
	return prefixed && err == nil && (strings.HasSuffix(name, plain) || strings.HasSuffix(name, packed))
}

// prune deletes what is past the folder's age and size. A plain file may be
// another process's current one, so it goes only when that would have rotated it.
func (e *Exporter) prune() error {
	entries, err := os.ReadDir(e.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && ours(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, f := range files {
		total += f.Size()
		age, compressed := time.Since(f.ModTime()), strings.HasSuffix(f.Name(), packed)
		old := e.options.KeepFor > 0 && age > e.options.KeepFor && (compressed || age > e.options.RotateAfter)
		if old || (compressed && e.options.KeepBytes > 0 && total > e.options.KeepBytes) {
			if failed := os.Remove(filepath.Join(e.dir, f.Name())); !errors.Is(failed, fs.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}
