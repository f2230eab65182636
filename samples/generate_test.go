package samples

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ratelog/ratelog/ingest"
)

var update = flag.Bool("update", false, "write the sample anew")

// logged are the services that are kept as Parquet. The rest stay as traces.
var logged = map[string]bool{"support-chat": true, "search": true, "catalog-import": true}

// TestGenerate is a test because only a test can have a simulated clock.
func TestGenerate(t *testing.T) {
	if !*update {
		t.Skip("run with -update to write the sample anew")
	}
	w := &world{dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		w.t = t
		time.Sleep(time.Until(begins))
		for _, story := range []func(*world){growingChats, busyAgent, sharedKey, largeDocuments, idleReservations} {
			story(w)
		}
		w.running.Wait()
		for _, s := range w.services {
			must(t, s.tracing.Shutdown(t.Context()))
		}
	})
	must(t, errors.Join(os.RemoveAll("data"), os.MkdirAll("data/logs", 0o755), os.MkdirAll("data/traces", 0o755)))
	for _, s := range w.services {
		if spans := filepath.Join(w.dir, s.name); logged[s.name] {
			convert(t, spans, "data/logs/"+s.name+".parquet")
		} else {
			keep(t, spans, "data/traces/"+s.name)
		}
	}
}

func convert(t *testing.T, spans, path string) {
	attempts, err := ingest.Read(t.Context(), []string{spans}, ingest.Options{KeepIDs: true})
	must(t, err)
	defer attempts.Close()
	file, err := os.Create(path)
	must(t, err)
	must(t, errors.Join(ingest.Write(file, attempts, ingest.WriteOptions{}), file.Close()))
}

func keep(t *testing.T, spans, prefix string) {
	files, err := os.ReadDir(spans)
	must(t, err)
	for i, file := range files {
		data, err := os.ReadFile(filepath.Join(spans, file.Name()))
		must(t, errors.Join(err, os.WriteFile(fmt.Sprintf("%s-%d.jsonl.zst", prefix, i+1), data, 0o644)))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
