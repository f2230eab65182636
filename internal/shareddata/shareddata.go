// Package shareddata finds the public test data, which lives in a folder named
// shared beside the checkout.
package shareddata

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder under shared. Where that is absent
// it skips the test, or fails it when CI=true.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(checkout(tb), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			tb.Fatalf("public test data is missing: %v", err)
		}
		tb.Skipf("skipped: ../shared/%s is not beside this checkout", name)
	}
	return path
}

// checkout returns the nearest folder above the test's that holds this package.
func checkout(tb testing.TB) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "shareddata")); err == nil {
			return dir
		}
	}
	tb.Fatalf("the test does not run inside the checkout; error %v", err)
	return ""
}
