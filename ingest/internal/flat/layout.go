package flat

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/internal/table"
)

// A Schema knows what the names in a log mean. It is safe for concurrent use.
type Schema struct {
	chosen map[string]*choice // by the file's name, simplified
	taken  map[string]bool    // our names that the user has placed
}

// A choice is a column that the user has named.
type choice struct {
	ours, theirs string
	found        atomic.Bool
}

// A binding is what one name in a log means.
type binding struct {
	column
	// rank orders the bindings of a role; the lowest that has a value wins.
	rank int
	// path is the name, as a header or as the way into a nested object.
	path string
	// members caches the bindings of a JSON object's keys, nil for an unknown one.
	members map[string]*binding
	// holder is set if the value may also be an object with known members.
	holder bool
}

type vocabulary struct {
	names map[string]binding
	// holders are the objects with known members; the value is true for a wrapper.
	holders map[string]bool
}

var known = sync.OnceValue(func() vocabulary {
	v := vocabulary{map[string]binding{}, map[string]bool{"error": false}}
	for _, c := range slices.Concat(own(), readOnly) {
		for i, name := range c.names {
			if c.kind == bedrockSchema {
				i = wrappedRank - 2
			}
			v.names[simplify(name)] = binding{column: c, rank: i + 1}
			for i := range name {
				if name[i] == '.' {
					v.holders[simplify(name[:i])] = false
				}
			}
		}
	}
	for _, name := range wrappers {
		v.holders[simplify(name)] = true
	}
	return v
})

// simplify drops letter case and punctuation, in which logs differ freely.
func simplify(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// NewSchema returns the schema in which each of our columns in the map has the name given.
func NewSchema(columns map[string]string) *Schema {
	s := &Schema{map[string]*choice{}, map[string]bool{}}
	for ours, theirs := range columns {
		s.chosen[simplify(theirs)], s.taken[ours] = &choice{ours: ours, theirs: theirs}, true
	}
	return s
}

// Missing returns the names that the user gave and no log had, sorted.
func (s *Schema) Missing() []string {
	var missing []string
	for _, c := range s.chosen {
		if !c.found.Load() {
			missing = append(missing, c.ours+"="+c.theirs)
		}
	}
	slices.Sort(missing)
	return missing
}

// wrappedRank is added to a name's rank for each wrapper around it.
const wrappedRank = 100

// bind returns the meaning of a name, or nil if it has none.
func (s *Schema) bind(path string) *binding {
	if len(path) > 200 {
		return nil
	}
	simple := simplify(path)
	b, ok := natural(path)
	if c := s.chosen[simple]; c != nil {
		c.found.Store(true)
		if !ok || b.ours != c.ours {
			all := slices.Concat(own(), readOnly)
			b.column = all[slices.IndexFunc(all, func(other column) bool { return other.ours == c.ours })]
		}
		b.rank, ok = 0, true
	} else if ok && s.taken[b.ours] {
		ok = false
	}
	for name := range s.chosen {
		b.holder = b.holder || len(name) > len(simple) && strings.HasPrefix(name, simple)
	}
	if !ok && !b.holder {
		return nil
	}
	if b.path = path; !ok {
		b.column = column{role: unstored, kind: nested}
	}
	return &b
}

// natural looks a name up, and then what is left of it without each wrapper.
func natural(path string) (b binding, ok bool) {
	v := known()
	for rank := 0; ; rank += wrappedRank {
		simple := simplify(path)
		_, holder := v.holders[simple]
		if found, ok := v.names[simple]; ok {
			found.rank, found.holder = found.rank+rank, holder || b.holder
			return found, true
		}
		b.holder = b.holder || holder
		if name, ok := dialect.Header(path); ok {
			return binding{column: column{role: unstored, kind: header, names: []string{name}}}, true
		}
		outer, rest, _ := strings.Cut(path, ".")
		// Bedrock keeps the request under "input", where other logs keep a prompt.
		if rest == "" || !v.holders[simplify(outer)] && !strings.HasPrefix(rest, "inputBodyJson") {
			return b, false
		}
		path = rest
	}
}

// Holds reports whether a name is that of an object with known members.
func (s *Schema) Holds(path string) bool {
	b := s.bind(path)
	return b != nil && b.holder
}

// A Layout is what the names of a log's columns say about it.
type Layout struct {
	// Dialect names the tool that wrote the log, if that can be told.
	Dialect string
	// HasTime reports whether a column gives the time, and HasCalls whether the
	// rows can be taken for LLM calls.
	HasTime, HasCalls bool
	// HasTokens reports whether a column counts tokens.
	HasTokens bool
	// Wrapped is set by the caller if JSON rows are in a list inside an object.
	Wrapped bool

	ours    bool
	columns []*binding // nil for a column that is not read
	// partitions are names that hold for every row, from the folders that the file is in.
	partitions []partition
}

const liteLLM = "LiteLLM spend log"

// Layout returns the meaning of a header. Of columns with one meaning it keeps all,
// for a later one fills the gaps in an earlier.
func (s *Schema) Layout(names []string) *Layout {
	l := &Layout{}
	unknown := false
	for _, name := range names {
		b := s.bind(strings.TrimSpace(name))
		l.columns = append(l.columns, b)
		switch simplify(name) {
		case "customllmprovider", "calltype":
			l.Dialect = liteLLM
		case "schematype":
			l.Dialect = "Bedrock invocation log"
		}
		if b == nil {
			unknown = unknown || name != ""
			continue
		}
		l.ours = l.ours || b.kind == version
		l.HasTime = l.HasTime || b.role == table.Time
		l.HasCalls, l.HasTokens = l.HasCalls || b.showsCall(), l.HasTokens || b.kind == tokens
	}
	l.HasCalls = l.HasTime && (l.HasCalls || !unknown)
	return l
}

type partition struct {
	role role
	name []byte
}

// Partition adds to a layout, and returns it with, the values in a path such as model=gpt-4o/part-0.parquet, where
// tools that partition a table keep those columns.
func (s *Schema) Partition(l *Layout, path string) *Layout {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		column, escaped, ok := strings.Cut(folder, "=")
		if !ok {
			continue
		}
		value, err := url.PathUnescape(escaped)
		if b := s.bind(column); err == nil && b != nil && b.kind == name && !scalar.Null([]byte(value)) && value != "__HIVE_DEFAULT_PARTITION__" {
			l.partitions = append(l.partitions, partition{b.role, []byte(value)})
		}
	}
	return l
}

// showsCall reports whether a value here marks its row as an LLM call, and not
// as some other line of an application's log.
func (b *binding) showsCall() bool {
	switch b.role {
	case providerName, modelName, responseModelName, table.Call, table.Conversation, table.Retries, table.Exhausted, table.Outcome, table.MaxTokens:
		return true
	case table.Status:
		return b.rank == 1 || b.rank == 0
	}
	return b.kind == tokens || b.kind == version || b.rank == 0 && b.kind != nested && b.kind != header
}

// byRank returns the indexes of the columns that are read, best first.
func (l *Layout) byRank() []int {
	var order []int
	for i, b := range l.columns {
		if b != nil {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(l.columns[i].order(), l.columns[j].order()) })
	return order
}

func (b *binding) order() int {
	if b.kind == nested {
		return 100 * wrappedRank
	}
	return b.rank
}
