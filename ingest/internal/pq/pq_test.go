package pq_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/ratelog/ratelog/ingest/internal/pq"
	"github.com/ratelog/ratelog/internal/shareddata"
)

// sums returns the sum of each column's numbers, or of the lengths of its strings.
func sums(data []byte) (map[string]float64, error) {
	f, err := pq.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	all := map[string]float64{}
	var c pq.Cursor
	for group := range f.Groups() {
		for i := range f.Columns {
			name := f.Columns[i].Name()
			if err := c.Seek(f, group, &f.Columns[i]); err != nil {
				return nil, err
			}
			for range min(f.Rows(group), 1000) {
				err := c.EachOfRow(func(_ int, v *pq.Values, i int) {
					switch {
					case v.IsBytes():
						all[name] += float64(len(v.Bytes(i)))
					case len(v.Ints) > 0:
						all[name] += float64(v.Ints[i])
					default:
						all[name] += v.Floats[i]
					}
				})
				if err != nil {
					return nil, err
				}
			}
		}
	}
	return all, nil
}

// The expected sums are DuckDB's. It cannot read Hadoop's LZ4, whose file has the same rows as the raw one.
func TestApachesTestFiles(t *testing.T) {
	for name, want := range map[string]map[string]float64{
		"alltypes_plain":                 {"id": 28, "bigint_col": 40, "date_string_col": 64, "bool_col": 4},
		"datapage_v2.snappy":             {"a": 12, "b": 15, "c": 16, "d": 4, "e.list.element": 15},
		"byte_stream_split.zstd":         {"f64": -41.22919022747558},
		"concatenated_gzip_members":      {"long_col": 131841},
		"lz4_raw_compressed":             {"v11": 99.525},
		"hadoop_lz4_compressed":          {"v11": 99.525},
		"delta_encoding_optional_column": {"c_birth_year": 189928, "c_email_address": 2622},
		"nullable.impala":                {"int_array.list.element": 12},
		"nested_maps.snappy":             {"b": 6},
		"int96_from_spark":               {},
	} {
		data, err := os.ReadFile(filepath.Join(shareddata.Path(t, "data/public/parquet-generic"), name+".parquet"))
		if err != nil {
			t.Fatal(err)
		}
		got, err := sums(data)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for column, sum := range want {
			if math.Abs(got[column]-sum) > 1e-9 {
				t.Errorf("%s: %s sums to %v, want %v", name, column, got[column], sum)
			}
		}
	}
}

func FuzzColumns(f *testing.F) {
	paths, _ := filepath.Glob(filepath.Join(shareddata.Path(f, "data/public/parquet-generic"), "*.parquet"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := sums(data); (got == nil) == (err == nil) {
			t.Errorf("got %v and %v", got, err)
		}
	})
}
