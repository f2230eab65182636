package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/ratelog/ratelog/analyze/prices"
)

// mostCatalog is many times the size of any price catalogue.
const mostCatalog = 64 << 20

func readPrices(path string) (*prices.Catalog, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--prices: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, mostCatalog+1))
	if len(data) > mostCatalog {
		err = fmt.Errorf("a price catalogue may be at most %d MB", mostCatalog>>20)
	}
	if err == nil {
		data, err = decodeText(data)
	}
	var catalog *prices.Catalog
	if err == nil {
		catalog, err = prices.Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return catalog, nil
}
