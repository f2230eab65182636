package dialect

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// maxText is how much of a name or an error is kept. Providers put the cause first.
const maxText = 2 << 10

// pack sets the node's body: its dialect, then each fact's number and either its
// value or the length of its text and the text.
func (r *Reader) pack(s *span.Span) {
	n, d := &r.node, r.dialect(s)
	r.put(errorMessage, s.Message, 0)
	r.put(traceID, s.TraceID, 0)
	r.put(spanID, s.ID, 0)
	r.put(parentID, s.ParentID, 0)
	if address := r.address(); r.marks&ownDialect == 0 && address != nil {
		r.have.add(url)
		r.text[url] = address
	}
	if kind := r.get(errorType); len(kind) == 3 && kind[0]-'1' < 5 {
		r.put(status, kind, fromResource)
	}
	var numbers [numFacts - int(input)]int64
	number := func(f fact) int64 { return numbers[f-input] }
	n.Body = append(n.Body, byte(d))
	for word, set := range r.have {
		for ; set != 0; set &= set - 1 {
			switch f := fact(64*word + bits.TrailingZeros64(set)); {
			case f == requestBytes && r.have.has(storedInput): // it would pass for the size of the whole input
			case f >= input:
				value, err := readNumber(f, r.text[f])
				n.BadValue = cmp.Or(n.BadValue, err)
				if value >= 0 {
					numbers[f-input], n.Body = value, binary.AppendUvarint(append(n.Body, byte(f)), uint64(value))
				}
			case f >= providerName && f != host && f != path:
				n.appendText(f, r.text[f])
			}
		}
	}
	for _, h := range r.headers {
		n.appendText(header, h.Name[len(responseHeader):])
		n.appendText(header, firstOf(h.Value))
	}

	cache := number(cacheRead) + number(cacheWrite)
	n.Tokens = uint32(min(number(input)+number(uncachedPart)+number(output)+number(answerPart), 1<<31))
	n.Producer = uint32(xxhash.Sum64(s.Scope)*31+xxhash.Sum64(r.get(service))) + uint32(d)
	if r.have.has(responseID) {
		n.Response = uint32(xxhash.Sum64(r.text[responseID])) | 1
	}
	if s.Failed || number(status) >= 400 || r.have.has(errorType) || r.have.has(outcome) && string(r.text[outcome]) != "ok" {
		n.Flags |= Failed
	}
	isVercel := r.have.has(operation) && bytes.HasPrefix(r.text[operation], []byte("ai."))
	if isVercel || dialects[d].retries == hidden && number(resends) > 0 {
		n.Flags |= Follows
	}
	mayLackCache := n.Role != Attempt && cache > 0 && r.have.has(input)
	if mayLackCache && countsCacheApart(string(r.get(providerName)), string(r.get(model))) {
		n.Flags |= Cached
		if cache > number(input) {
			n.Flags |= CacheExceeds
		}
	}
}

func (n *Node) appendText(f fact, text []byte) {
	text = text[:min(len(text), maxText)]
	n.Body = append(binary.LittleEndian.AppendUint16(append(n.Body, byte(f)), uint16(len(text))), text...)
}

// firstOf returns the first of a list that a table of strings holds as JSON.
func firstOf(value []byte) []byte {
	if bytes.HasPrefix(value, []byte(`["`)) {
		j := walk.New(value[1:])
		if first, err := j.Text(); err == nil {
			return first
		}
	}
	return value
}

// readNumber returns a fact's value, or -1 if it is unknown. Only for a token count
// that cannot be believed is there an error as well.
func readNumber(f fact, text []byte) (int64, error) {
	value, ok := scalar.Digits(text)
	if !ok {
		number, err := scalar.Float(firstOf(text))
		switch {
		case err != nil && f <= reasoningPart && !scalar.Null(text) && !strings.EqualFold(string(text), "undefined"), number < -1 && f <= reasoningPart:
			return -1, errors.New("a token count is not a number of zero or more")
		case err != nil || number < 0:
			return -1, nil
		}
		value = int64(min(number+0.5, 1<<62))
	}
	switch {
	case f <= reasoningPart && value > scalar.MaxTokens:
		return -1, fmt.Errorf("a token count of %d %w", value, scalar.ErrTooLarge)
	case f == status && (value < 100 || value > 599), value > 1e15:
		return -1, nil
	}
	return value, nil
}
