package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
	"github.com/ratelog/ratelog/internal/provider"
)

// spanFileVersion is the newest format of ratelog's span files that can be read.
const spanFileVersion = 1

// Flags are what the counting needs to know of a span besides its role.
type Flags uint8

// The flags.
const (
	Failed Flags = 1 << iota
	// Follows marks an attempt that continues the call of a failed one beside it.
	Follows
	// ToProvider marks an HTTP request that plainly goes to a model.
	ToProvider
	// Cached marks a call that used a cache which its provider counts apart, and
	// CacheExceeds one whose input is too small to include it.
	Cached
	CacheExceeds
	// Remark marks a log record of a failure, which may also have a record of its call.
	Remark
	// Message marks a log record of a prompt or an answer, which has no usage.
	Message
)

// A Node is what is kept of a span until its trace is whole. Its bytes are valid
// until the next is read.
type Node struct {
	Role  Role
	Flags Flags
	// Producer tells one instrumentation in one service from another.
	Producer uint32
	// Response is the hash of the response's id, or 0.
	Response uint32
	// Tokens is the sum of the token counts, by which the fuller of two copies is told.
	Tokens uint32
	Weight float32
	// Labels are the conversation, tenant and route, which descendants inherit.
	Labels [3][]byte
	// Body holds the other facts, for Unpack.
	Body []byte
	// BadValue, if set, says which of the span's values is unknown because it cannot be believed.
	BadValue error
}

// A Reader turns spans into nodes. It belongs to one goroutine.
type Reader struct {
	words *vocabulary
	node  Node

	have    factSet
	text    [numFacts][]byte
	ranks   [numFacts]uint8
	marks   Set
	headers []span.Attr
	lower   []byte
	path    []byte
	json    walk.Cursor
}

type factSet [2]uint64

func (s *factSet) has(f fact) bool { return s[f/64%2]>>(f%64)&1 != 0 }
func (s *factSet) add(f fact)      { s[f/64%2] |= 1 << (f % 64) }

// NewReader returns a reader.
func NewReader() *Reader { return &Reader{words: words()} }

// Key returns the key of an attribute's name, for a span.Decoder.
func (r *Reader) Key(name []byte) span.Key { return r.words.key(name) }

func (r *Reader) get(f fact) []byte {
	if !r.have.has(f) {
		return nil
	}
	return r.text[f]
}

func (r *Reader) put(f fact, text []byte, rank uint8) {
	if len(text) > 0 && (!r.have.has(f) || rank < r.ranks[f]) {
		r.have.add(f)
		r.text[f], r.ranks[f] = text, rank
	}
}

func (r *Reader) take(a *span.Attr) {
	m := &r.words.meanings[a.Key]
	r.marks |= m.dialects
	switch m.fact {
	case header:
		r.headers = append(r.headers, *a)
	case holder:
		r.json.Reset(a.Value)
		r.path = append(append(r.path[:0], a.Name...), in...)
		_ = r.takeInside(&r.json, 0) // attributes are cut at a length limit; what came before the cut holds
	default:
		r.put(m.fact, a.Value, m.rank)
	}
}

// takeInside takes the facts in a JSON object at r.path.
func (r *Reader) takeInside(j *walk.Cursor, depth int) error {
	outer := len(r.path)
	return j.Members(func(key []byte) error {
		r.path = append(r.path[:outer], key...)
		if j.Peek() == '{' && depth < 2 {
			r.path = append(r.path, '.')
			return r.takeInside(j, depth+1)
		}
		k := r.words.key(r.path)
		if k == 0 {
			return j.Skip()
		}
		text, err := j.Text()
		r.put(r.words.meanings[k].fact, text, r.words.meanings[k].rank)
		return err
	})
}

// resourceFacts are those that a resource can state for its spans.
var resourceFacts = []fact{service, sdkName, conversation, tenant, route, account, region, formatVersion, sampleRate}

// fromResource is the rank of what a span shares with others.
const fromResource = 200

var errNoStart = errors.New("an LLM span has no start time between the years 2000 and 2099")

// Read returns a span's node. With an error, the span is an attempt that cannot
// be believed, and the node only stands in its place.
func (r *Reader) Read(s *span.Span) (*Node, error) {
	r.have, r.marks, r.headers = factSet{}, 0, r.headers[:0]
	for i := range s.Attrs {
		r.take(&s.Attrs[i])
	}
	for _, a := range s.Resource {
		if f := r.words.meanings[a.Key].fact; slices.Contains(resourceFacts, f) {
			r.put(f, a.Value, fromResource)
		}
	}
	if v, ok := scalar.Digits(r.get(formatVersion)); ok && v > spanFileVersion {
		return nil, fmt.Errorf("it is a span file of format %d, and this ratelog reads up to %d; upgrade ratelog", v, spanFileVersion)
	}
	n := &r.node
	*n = Node{Body: n.Body[:0], Weight: r.weight(s), Labels: [...][]byte{r.get(conversation), r.get(tenant), r.get(route)}}
	n.Role = r.role(s)
	if n.Role == Other && s.Kind == span.Server {
		r.put(route, r.get(serverRoute), fromResource)
		n.Labels[2] = r.get(route)
	}
	if n.Role < HTTP {
		return n, nil
	}
	r.pack(s)
	switch {
	case s.Start != 0:
		return n, nil
	case n.Role == HTTP:
		n.Role, n.Body = Other, n.Body[:0]
		return n, nil
	}
	n.Body = n.Body[:0]
	return n, errNoStart
}

func (r *Reader) weight(s *span.Span) float32 {
	if _, digits, ok := bytes.Cut(s.TraceState, []byte("th:")); ok && bytes.Contains(s.TraceState, []byte("ot=")) {
		if end := bytes.IndexAny(digits, ";,'\" "); end >= 0 {
			digits = digits[:end]
		}
		if t, err := strconv.ParseUint(string(digits), 16, 56); err == nil && len(digits) <= 14 {
			return float32(Weight((1 << 56) / float64(1<<56-t<<(4*(14-len(digits))))))
		}
	}
	if r.have.has(sampleRate) {
		rate, _ := scalar.Float(r.text[sampleRate])
		return float32(Weight(rate))
	}
	return 0
}

func (r *Reader) toLower(text []byte) []byte {
	r.lower = append(r.lower[:0], text[:min(len(text), maxText)]...)
	for i, c := range r.lower {
		if c-'A' < 26 {
			r.lower[i] = c + 'a' - 'A'
		}
	}
	return r.lower
}

func (r *Reader) role(s *span.Span) Role {
	has := r.have.has
	if s.Log {
		return r.logRole(s)
	}
	if has(attempts) {
		return Call
	}
	role, stated := roleOf(r.toLower(r.get(operation)))
	usage := has(input) || has(output) || has(uncachedPart)
	switch {
	case r.marks&ownDialect != 0 && (role == Call || !stated):
		return Attempt
	case stated:
		return role
	case usage:
		return Call
	case has(toolName):
		return Tool
	case has(database):
		return Other
	case has(model) && !has(operation) && (has(providerName) || has(status) || s.Failed || s.Kind == span.Client):
		return Call
	case has(model) && has(providerName) && s.Kind == span.Client:
		return Call
	case s.Kind == span.Client || s.Kind == span.Unspecified && has(url):
		return r.httpRole()
	}
	return Other
}

func (r *Reader) logRole(s *span.Span) Role {
	name := r.get(eventName)
	switch {
	case slices.Contains(exceptionEvents, string(name)):
		r.node.Flags |= Remark | Failed
	case slices.Contains(detailsEvents, string(name)), r.have.has(input) && (r.have.has(model) || r.have.has(responseModel)):
	case bytes.HasPrefix(name, []byte("gen_ai.")):
		r.node.Flags |= Message
		return Other
	default:
		return Other
	}
	if s.ParentID != nil || r.have.has(responseID) {
		// A record has no id; this one is the same in each export of it.
		s.ID = strconv.AppendUint(nil, xxhash.Sum64(slices.Concat(name, s.ParentID, r.get(responseID), r.get(input), r.get(output)))^uint64(s.Start), 16)
	}
	return Event
}

func (r *Reader) httpRole() Role {
	if m := r.get(method); m == nil && !r.have.has(status) || m != nil && !bytes.EqualFold(m, []byte("POST")) {
		return Other
	}
	if !r.have.has(path) && !r.have.has(url) {
		return HTTP
	}
	address, _, _ := bytes.Cut(r.get(url), []byte("?"))
	if r.have.has(path) {
		address = r.text[path]
	}
	address = r.toLower(address)
	if !IsModelPath(address) {
		return Other
	}
	if bytes.Contains(address, []byte("/chat/completions")) || provider.Detect(splitAddress(string(r.address()))) != "" {
		r.node.Flags |= ToProvider
	}
	return HTTP
}

// address returns where a request went, without a query, which may hold a key.
func (r *Reader) address() []byte {
	address := r.get(url)
	if address == nil {
		address = r.get(host)
		if r.have.has(path) {
			r.path = append(append(r.path[:0], address...), r.text[path]...)
			address = r.path
		}
	}
	address, _, _ = bytes.Cut(address, []byte("?"))
	return address
}

func (r *Reader) dialect(s *span.Span) int {
	prefixes := func(text []byte, list []string) bool {
		return slices.ContainsFunc(list, func(p string) bool { return len(text) >= len(p) && string(text[:len(p)]) == p })
	}
	for i := range dialects {
		d := &dialects[i]
		isMarked := r.marks&(1<<i) != 0 || prefixes(s.Scope, d.scopes) || prefixes(s.Name, d.spanNames)
		if isMarked || prefixes(r.get(userAgent), d.userAgents) || d.sdk != "" && string(r.get(sdkName)) == d.sdk {
			return i
		}
	}
	return len(dialects) - 1
}
