package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ratelog/ratelog/"

// allowed lists what each package may import from this module. A key also stands
// for the packages under it, which may import each other.
var allowed = map[string]string{
	"cmd/ratelog":         "internal/cli",
	"internal/cli":        "*",
	"instrument":          "internal/attr internal/backoff internal/bucket internal/delivery internal/pace internal/provider",
	"instrument/record":   "",
	"instrument/quota":    "instrument/record",
	"ingest/origin":       "",
	"analyze/findings":    "ingest/origin instrument/quota instrument/record internal/prose internal/provider",
	"internal/prose":      "instrument/record",
	"ingest":              "instrument/record internal/attr internal/buffer internal/prose internal/provider internal/spool internal/table",
	"analyze":             "ingest ingest/origin instrument/quota instrument/record internal/agenda internal/backoff internal/bucket internal/buffer internal/parallel internal/prose internal/provider internal/remedy internal/spool internal/table",
	"report":              "analyze/findings ingest/origin instrument/quota instrument/record internal/prose internal/remedy",
	"report/internal":     "", // renderers know blocks only
	"samples":             "",
	"bench":               "ingest instrument/record internal/agenda internal/attr internal/bucket internal/prose internal/provider",
	"internal/agenda":     "",
	"internal/attr":       "",
	"internal/backoff":    "",
	"internal/bucket":     "instrument/record internal/agenda",
	"internal/buffer":     "",
	"internal/delivery":   "",
	"internal/mockllm":    "", // or tests would show only that the code agrees with itself
	"internal/pace":       "instrument/quota instrument/record internal/bucket internal/provider",
	"internal/provider":   "instrument/quota instrument/record internal/bucket internal/prose",
	"internal/parallel":   "",
	"internal/remedy":     "analyze/findings internal/prose internal/provider",
	"internal/proxy":      "instrument",
	"internal/shareddata": "",
	"internal/spool":      "",
	"internal/table":      "ingest/origin instrument/record internal/agenda internal/buffer internal/parallel internal/spool",
}

// stages are the packages under analyze/internal, in order. None imports a later one.
var stages = strings.Fields("timeline stats index attempts headers calls metering clients demand replay trend capacity explain")

func stageOf(pkg string) (place int, isStage bool) {
	name, isStage := strings.CutPrefix(pkg, "analyze/internal/")
	return slices.Index(stages, name), isStage
}

func under(pkg, root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") }

func TestImportEdges(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		imports := strings.Fields(line)
		pkg, root := strings.TrimPrefix(imports[0], module), ""
		for key := range allowed {
			if under(pkg, key) && len(key) > len(root) {
				root = key
			}
		}
		if root == "" {
			t.Errorf("%s has no entry in the list of allowed imports", pkg)
		}
		place, isStage := stageOf(pkg)
		if isStage && place < 0 {
			t.Errorf("%s has no place in the order of the stages", pkg)
		}
		for _, path := range imports[1:] {
			own, ours := strings.CutPrefix(path, module)
			if other, _ := stageOf(own); isStage && other > place {
				t.Errorf("%s imports the later stage %s", pkg, own)
			}
			if ours && allowed[root] != "*" && !under(own, root) && !slices.Contains(strings.Fields(allowed[root]), own) {
				t.Errorf("%s imports %s", pkg, own)
			}
		}
	}
}
