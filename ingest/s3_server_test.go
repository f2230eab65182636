//go:build s3

package ingest_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/samples"
)

// .ci/suites/s3 starts a real server, which serves each folder of S3_ROOT as a bucket.
func TestRealBucketGivesWhatItsFolderDoes(t *testing.T) {
	dir := filepath.Join(os.Getenv("S3_ROOT"), "logs")
	if err := os.CopyFS(dir, samples.Files()); err != nil {
		t.Fatal(err)
	}
	// There are more objects than a page lists, and some of several windows.
	for key, content := range daily(1100, "daily/year=2006/month=01/day=02/a b+c.csv") {
		writeFile(t, dir, key, content)
	}
	writeFile(t, dir, "large.csv", manyRows(400_000))
	writeFile(t, dir, "prompts.parquet", parquetWithPrompts(t, 5000))
	writeFile(t, dir, "export.zip", archived(t, zip.NewWriter, map[string]string{"a.csv": csvOf("model", "zipped")}))

	opt := bucketAt(os.Getenv("AWS_ENDPOINT_URL"))
	got, err := tryRead(t, opt, "s3://logs")
	if want := read(t, dir); err != nil || len(want.attempts) < 400_000 || got.totals() != want.totals() || got.Files != want.Files {
		t.Errorf("got %+v from %d files, %v; want %+v from %d", got.totals(), got.Files, err, want.totals(), want.Files)
	}

	opt.Since, opt.Until = noon.AddDate(0, 0, 500), noon.AddDate(0, 0, 503)
	if got, err := tryRead(t, opt, "s3://logs/daily"); err != nil || got.Files != 6 {
		t.Errorf("for three days: got %d files, %v; want 6", got.Files, err)
	}

	wrongSecret := ingest.Options{Getenv: func(name string) string { return strings.Replace(opt.Getenv(name), madeUpSecret, "another", 1) }}
	for _, c := range []struct {
		opt         ingest.Options
		input, want string
	}{{wrongSecret, "s3://logs", "credentials"}, {opt, "s3://absent", "bucket's name"}} {
		_, err := tryRead(t, c.opt, c.input)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, madeUpKey) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
