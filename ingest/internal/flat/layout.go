package flat

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/internal/table"
)

// A Layout is what the names of a log's columns say about it.
type Layout struct {
	// HasTime reports whether a column gives the time, and HasCalls whether the
	// rows can be taken for LLM calls.
	HasTime, HasCalls bool
	// HasTokens reports whether a column of a known name counts tokens.
	HasTokens bool
	// Wrapped is set by the caller if JSON rows are in a list inside an object.
	Wrapped bool
	// Unasked is set by the caller for a file that the user did not name.
	Unasked bool

	product *product
	ours    bool
	columns []*binding // nil for a column that is not read
	// partitions are values that hold for every row, from the folders that the file is in.
	partitions []partition

	// ofCalls is set if a column has no place in any other log, and nestsCalls if only what is inside a cell can show a call.
	ofCalls, nestsCalls bool
	// ofWebServer is set if it has columns that such a server logs.
	ofWebServer                                bool
	hasStatus, hasErrors, hasUpstream, hasCaps bool
}

// Layout returns the meaning of a header. Of columns with one meaning it keeps all,
// for a later one fills the gaps in an earlier.
func (s *Schema) Layout(names []string) *Layout {
	l := &Layout{product: productOf(names)}
	l.ours = l.product.ofSpans
	var unknown, holders bool
	for _, name := range names {
		b := s.bind(l.product, strings.TrimSpace(name))
		l.columns = append(l.columns, b)
		if b == nil {
			unknown = unknown || name != ""
			continue
		}
		unknown, holders = unknown || b.onlyHints(), holders || b.holder && b.role != errorText || b.kind == remark
		l.ours = l.ours || b.kind == version
		l.HasTime = l.HasTime || b.role == table.Time
		l.HasCalls, l.HasTokens = l.HasCalls || b.marksCall, l.HasTokens || b.kind == tokens && !b.guessed()
		l.ofCalls = l.ofCalls || b.marksCall && b.role != table.Status
		l.ofWebServer = l.ofWebServer || b.kind == webClient || b.role == requestPath
		l.hasStatus = l.hasStatus || (b.role == table.Status || b.role == table.Outcome) && !b.loose()
		l.hasCaps = l.hasCaps || b.role == table.MaxTokens && !b.guessed()
		l.hasErrors, l.hasUpstream = l.hasErrors || b.showsErrors(), l.hasUpstream || b.role == upstreamStatus
	}
	l.nestsCalls = holders && !l.HasCalls
	l.ofCalls = l.ofCalls || l.product.mixed
	l.HasCalls = l.HasTime && (l.HasCalls || l.ofCalls || holders || !unknown)
	return l
}

// IsOurs reports whether ratelog wrote the log.
func (l *Layout) IsOurs() bool { return l.ours }

// HasSpans reports whether some rows may be spans, for [Sink.Span].
func (l *Layout) HasSpans() bool { return l.product.ofSpans }

// ReadsColumn reports whether the column at that place in the header is read.
func (l *Layout) ReadsColumn(i int) bool {
	return l.columns[i] != nil && l.columns[i].kind != webClient
}

// TimeColumn returns the place of the column that best gives the time, or -1.
func (l *Layout) TimeColumn() int {
	best := -1
	for _, i := range l.byRank() {
		if b := l.columns[i]; b.role == table.Time && best < 0 && !b.guessed() {
			best = i
		}
	}
	return best
}

// Header returns a text that is the same for logs that have the same columns.
func (l *Layout) Header() string {
	var paths []string
	for _, i := range l.byRank() {
		paths = append(paths, l.columns[i].path)
	}
	return strings.Join(paths, ",")
}

type partition struct {
	*binding
	value []byte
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
		b := s.bind(l.product, column)
		if err == nil && b != nil && b.role != unstored && value != "__HIVE_DEFAULT_PARTITION__" {
			l.partitions = append(l.partitions, partition{b, []byte(value)})
		}
	}
	return l
}

// showsCall reports whether a value here marks its row as an LLM call, and not
// as some other line of an application's log.
func (b *binding) showsCall() bool {
	if b.role == table.Status {
		return b.rank == 0 || !b.loose() && simplify(b.path) == "status"
	}
	ofCalls := slices.Contains(rolesOfCalls, b.role) || b.role == table.Conversation || b.role == table.Exhausted || b.role == table.Outcome && !b.loose()
	chosen := b.rank == 0 && b.role != unstored
	return ofCalls && !b.onlyHints() || chosen || b.kind == version || b.kind == unreadSize
}

// onlyHints reports whether the column is one that logs of any kind have.
func (b *binding) onlyHints() bool {
	anyID := b.role == table.Response && b.translate != nil
	return b.kind == nested || b.kind == webClient || b.role == requestPath || b.outermost && b.role != table.Time || anyID
}

// showsErrors reports whether the column would have told of a failure, though it is empty.
func (b *binding) showsErrors() bool { return b.kind == failure && !b.outermost }

// byRank returns the indexes of the columns that are read, best first.
func (l *Layout) byRank() []int {
	var order []int
	for i := range l.columns {
		if l.ReadsColumn(i) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(l.columns[i].order(), l.columns[j].order()) })
	return order
}

// order is the rank, but puts a message after the level that says whether it counts.
func (b *binding) order() int {
	if b.kind == remark {
		return nestedRank
	}
	return b.rank
}
