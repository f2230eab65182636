// Ratelog reads traces and logs of LLM calls and reports which rate limit binds,
// how history is growing, and what quota to ask for. Run "ratelog help".
package main

import (
	"context"
	"os"
	"time"
	_ "time/tzdata" // --tz works on hosts without a zone database

	"github.com/ratelog/ratelog/internal/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), os.Args[1:], cli.Env{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Environ: os.Environ(), Now: time.Now,
	}))
}
