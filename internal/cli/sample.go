package cli

import (
	"io/fs"
	"os"
)

func sampleFiles() fs.FS { return os.DirFS("samples") }
