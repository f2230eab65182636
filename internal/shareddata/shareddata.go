// Package shareddata finds the public test data, which lives in a folder named
// shared beside the checkout.
package shareddata

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the path of a file or folder under shared. Where that is absent
// it skips the test, or fails it when CI=true.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "..", "..", "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			tb.Fatalf("public test data is missing: %v", err)
		}
		tb.Skipf("skipped: ../shared/%s is not beside this checkout", name)
	}
	return path
}
