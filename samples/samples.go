// Package samples embeds five weeks of simulated traffic, for a first run.
//
// The services ran against a mock provider, through the real transport, on a
// simulated clock. README.md says what each of them shows.
package samples

import (
	"embed"
	"io/fs"
)

//go:generate go test -run TestGenerate -update

//go:embed data
var data embed.FS

// Files returns the sample: span files under traces, and call logs under logs.
// No attempt is in both.
func Files() fs.FS {
	files, _ := fs.Sub(data, "data") // the name is valid
	return files
}
