package flat

import "github.com/ratelog/ratelog/internal/provider"

const (
	// maxNames is how many names a sink remembers from one batch to the next.
	maxNames = 1 << 15
	// maxNameBytes is how much of a name or an error is read. Providers put the cause first.
	maxNameBytes = 2 << 10
)

// A nameSet numbers the texts that repeat from row to row, and remembers what
// has been worked out from them. The empty text is 0.
type nameSet struct {
	ids   map[string]int64
	texts []string
	// generation changes whenever the numbers do.
	generation int

	sources, labels combinations
	verdicts        map[evidence]*provider.Verdict
}

// A combination is the ids of several names.
type combination [7]uint32

// packedBits is the room for each of those ids in a word.
const packedBits = 9

type combinations struct {
	// recent spares most rows the map. Its keys are inverted, so that 0 is none.
	recent [1 << 10]struct{ key, id int64 }
	all    map[combination]int64
}

func (n *nameSet) reset() {
	*n = nameSet{ids: map[string]int64{}, texts: []string{""}, generation: n.generation + 1, verdicts: map[evidence]*provider.Verdict{}}
	n.sources.all, n.labels.all = map[combination]int64{}, map[combination]int64{}
}

func (n *nameSet) id(text []byte) int64 {
	text = text[:min(len(text), maxNameBytes)]
	id, ok := n.ids[string(text)]
	if !ok {
		id = int64(len(n.texts))
		n.texts = append(n.texts, string(text))
		n.ids[n.texts[id]] = id
	}
	return id
}
