package main

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"ratelog": main,
		// The docs name files by date. This is the Monday after the sample ends.
		"date": func() { fmt.Println("2026-11-16") },
	})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits N COMMAND... runs a command and checks its exit status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := 0
				if exit, ok := ts.Exec(args[1], args[2:]...).(interface{ ExitCode() int }); ok {
					got = exit.ExitCode()
				}
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
		},
	})
}
