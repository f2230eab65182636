package samples_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/ratelog/ratelog/samples"
)

func ExampleFiles() {
	logs, _ := fs.Glob(samples.Files(), "logs/*")
	fmt.Println(logs)
	// Output: [logs/catalog-import.parquet logs/search.parquet logs/support-chat.parquet]
}

func TestSampleStaysSmall(t *testing.T) {
	paths, _ := fs.Glob(samples.Files(), "*/*")
	var total int64
	for _, path := range paths {
		info, err := fs.Stat(samples.Files(), path)
		if err != nil {
			t.Fatal(err)
		}
		total += info.Size()
	}
	if total == 0 || total > 3e6 {
		t.Errorf("the sample takes %d bytes of every binary", total)
	}
}
