package cli

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeFile replaces the file at path with what write produces. Until that has
// all reached the disk, the old file stays whole.
func writeFile(path string, write func(io.Writer) error) error {
	if err := replace(path, write); err != nil {
		// The temporary file's name would only confuse.
		if cause, ok := errors.AsType[*fs.PathError](err); ok && filepath.Ext(cause.Path) == partial {
			err = cause.Err
		}
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

const partial = ".partial"

func replace(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() {
			return errors.New("it is not a regular file")
		}
		mode = old.Mode().Perm()
	}
	temp := filepath.Join(filepath.Dir(path), ".ratelog-"+rand.Text()[:8]+partial)
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	defer f.Close()
	w := bufio.NewWriterSize(f, 1<<16)
	if err := write(w); err != nil {
		return err
	}
	for _, step := range []func() error{w.Flush, f.Sync, f.Close} {
		if err := step(); err != nil {
			return err
		}
	}
	return os.Rename(temp, path)
}
