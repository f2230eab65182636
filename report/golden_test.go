package report_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report"
)

var update = flag.Bool("update", false, "rewrite the golden files and samples/quota-request")

// savedSample opens what release 0.1 wrote for ratelog report --sample.
func savedSample(tb testing.TB) (*findings.Result, []byte) {
	tb.Helper()
	data, err := os.ReadFile("testdata/result-v1.json")
	if err != nil {
		tb.Fatal(err)
	}
	r, err := findings.ParseResult(data)
	if err != nil {
		tb.Fatal(err)
	}
	return r, data
}

func TestASavedResultOpensWhole(t *testing.T) {
	_, data := savedSample(t)
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&findings.Result{}); err != nil {
		t.Errorf("part of a version 1 result is no longer read: %v", err)
	}
}

func TestGoldens(t *testing.T) {
	r, _ := savedSample(t)
	worst, _ := savedSample(t)
	if err := worst.Keep([]string{r.Pools[0].Name}); err != nil {
		t.Fatal(err)
	}
	present := sample()
	request := present.Request(0, "Support chat for our customers. This request is made from simulated traffic.")
	for _, g := range []struct {
		path     string
		document *report.Document
		report.Options
	}{
		{"testdata/report.txt", report.New(r), report.Options{Width: 80}},
		{"testdata/report.md", report.New(r), report.Options{Format: report.Markdown}},
		{"testdata/present.txt", report.New(present), report.Options{Full: true}},
		{"testdata/pool.html", report.New(worst), report.Options{Format: report.HTML}},
		{"../samples/quota-request/form.txt", report.Case(request), report.Options{}},
		{"../samples/quota-request/attachment.md", report.Case(request), report.Options{Format: report.Markdown}},
		{"../samples/quota-request/attachment.pdf", report.Case(request), report.Options{Format: report.PDF}},
	} {
		var got bytes.Buffer
		if err := g.document.Write(&got, g.Options); err != nil {
			t.Fatal(err)
		}
		if *update {
			if err := os.WriteFile(g.path, got.Bytes(), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		// A PDF's compressed bytes may change with the Go release.
		if want, err := os.ReadFile(g.path); err != nil || g.Format != report.PDF && !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%s differs (read error: %v); run go test ./report -update and read the diff", g.path, err)
		}
	}
}

func TestColourChangesNoText(t *testing.T) {
	r, _ := savedSample(t)
	var plain, coloured bytes.Buffer
	for w, colour := range map[io.Writer]bool{&plain: false, &coloured: true} {
		if err := report.New(r).Write(w, report.Options{Colour: colour}); err != nil {
			t.Fatal(err)
		}
	}
	if stripped := escapes.ReplaceAllString(coloured.String(), ""); stripped != plain.String() || stripped == coloured.String() {
		t.Error("colour should add escape sequences and nothing else")
	}
}

var escapes = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Any figure can be unknown, and a saved result can have been edited.
func TestAnyOneFieldMayBeMissing(t *testing.T) {
	r, _ := savedSample(t)
	r.Pools = r.Pools[:1]
	tried := 0
	var blank func(v reflect.Value)
	blank = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			blank(v.Elem())
		case reflect.Slice:
			if v.Len() > 0 {
				blank(v.Index(0))
			}
		case reflect.Map:
			for _, element := range v.Seq2() {
				blank(element)
			}
		case reflect.Struct:
			for _, field := range v.Fields() {
				if !field.CanSet() || field.Type() == reflect.TypeOf(r.Pools) {
					continue
				}
				blank(field)
				kept := reflect.ValueOf(field.Interface())
				field.SetZero()
				for _, d := range []*report.Document{report.New(r), report.Case(r.Request(0, ""))} {
					var out bytes.Buffer
					if err := d.Write(&out, report.Options{Format: report.Markdown}); err != nil || bytes.Contains(out.Bytes(), []byte("NaN")) {
						t.Errorf("without a %s: error %v in\n%s", field.Type(), err, &out)
					}
				}
				field.Set(kept)
				tried++
			}
		}
	}
	blank(reflect.ValueOf(r))
	blank(reflect.ValueOf(r.Pools))
	if tried < 200 {
		t.Errorf("only %d fields were tried", tried)
	}
}
