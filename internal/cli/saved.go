package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/ratelog/ratelog/analyze/findings"
)

// openSaved returns the saved result that an input holds, or nil if it holds
// something else. What it takes from env.Stdin to find out, it puts back.
func openSaved(env *Env, input string) (*findings.Result, error) {
	var source io.Reader
	if input == "-" {
		taken := &bytes.Buffer{}
		source, env.Stdin, input = io.TeeReader(env.Stdin, taken), io.MultiReader(taken, env.Stdin), "standard input"
	} else {
		// A pipe cannot be read twice, and whatever cannot be opened is for the log reader to report.
		if info, err := os.Stat(input); err != nil || !info.Mode().IsRegular() {
			return nil, nil
		}
		f, err := os.Open(input)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		source = f
	}
	return readSaved(source, input)
}

func readBaseline(path string) (*findings.Result, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	defer f.Close()
	r, err := readSaved(f, path)
	if r == nil && err == nil {
		err = fmt.Errorf("--baseline: %s is not a saved result; make one with ratelog report -o FILE.json", path)
	}
	return r, err
}

const (
	savedHead     = 4 << 10
	savedMostSize = 256 << 20
)

func readSaved(source io.Reader, name string) (*findings.Result, error) {
	data, err := io.ReadAll(io.LimitReader(source, savedHead))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if head, _ := decodeText(data); !findings.OpensResult(head) {
		return nil, nil
	}
	if data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), source), savedMostSize+1)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > savedMostSize {
		return nil, fmt.Errorf("%s: a saved result may be at most %d MB", name, savedMostSize>>20)
	}
	if data, err = decodeText(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r, err := findings.ParseResult(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}
