package tree

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
)

// none is the index of no node.
const none = -1

// A node is a span in its trace.
type node struct {
	entry
	id     uint64
	parent int32
	// copies counts the repeats of the span that were dropped.
	copies int32

	// call is the nearest Call or Attempt above, with no Tool between.
	call int32
	// labelled holds the nearest node, this or above, with each label, then with a weight.
	labelled     [4]int32
	underAttempt bool

	// What is below, with no Tool between: the roles, and the innermost calls.
	below          roles
	leaves, served int32
	// event is a log record of this span's call.
	event int32
	// The HTTP requests of a call are a list, in order of time.
	firstHTTP, lastHTTP, nextHTTP int32
	// relayed marks a call with a request that a traced gateway passed on.
	relayed bool

	visited, dropped bool
}

type roles uint8

const calls = roles(1<<dialect.Event | 1<<dialect.Call | 1<<dialect.Attempt)

func (s roles) has(r dialect.Role) bool { return s&(1<<r) != 0 }

// sameStart is how far apart two exports may put the start of one span.
const sameStart = 1e6

// link makes the nodes of a trace, without repeats, and relates them.
func (r *resolver) link(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int {
		if c := cmp.Or(cmp.Compare(a.u64(spanAt), b.u64(spanAt)), cmp.Compare(a.start(), b.start())); c != 0 {
			return c
		}
		return bytes.Compare(a, b)
	})
	r.nodes = r.nodes[:0]
	for _, e := range entries {
		id := e.u64(spanAt)
		i := len(r.nodes) - 1
		repeatsID := i >= 0 && id != 0 && r.nodes[i].id == id
		if repeatsID && e.start()-r.nodes[i].start() < sameStart && !distinctAttempts(e, r.nodes[i].entry) {
			kept := &r.nodes[i]
			kept.copies++
			if cmp.Or(cmp.Compare(e.u32(tokensAt), kept.u32(tokensAt)), len(e)-len(kept.entry)) > 0 {
				kept.entry = e
			}
			continue
		}
		r.nodes = append(r.nodes, node{entry: e, id: id, parent: none, call: none, event: none, firstHTTP: none, nextHTTP: none})
	}
	r.sortDown()
	for _, i := range r.order {
		r.inherit(i)
	}
	for _, i := range slices.Backward(r.order) {
		r.propagate(&r.nodes[i])
	}
}

// distinctAttempts reports whether two spans with one id cannot be copies.
func distinctAttempts(a, b entry) bool {
	return a.role() == dialect.Attempt && b.role() == dialect.Attempt && a.is(dialect.Failed) != b.is(dialect.Failed)
}

// sortDown sets each parent, and an order in which parents come first. It cuts cycles.
func (r *resolver) sortDown() {
	r.order = r.order[:0]
	for i := range r.nodes {
		r.stack = r.stack[:0]
		for at := int32(i); at != none && !r.nodes[at].visited; at = r.nodes[at].parent {
			n := &r.nodes[at]
			n.visited, r.stack = true, append(r.stack, at)
			if id := n.u64(parentAt); id != 0 {
				if p := sort.Search(len(r.nodes), func(p int) bool { return r.nodes[p].id >= id }); p < len(r.nodes) && r.nodes[p].id == id {
					n.parent = int32(p)
				}
			}
		}
		if len(r.stack) > 0 {
			if top := &r.nodes[r.stack[len(r.stack)-1]]; slices.Contains(r.stack, top.parent) {
				top.parent = none
			}
		}
		slices.Reverse(r.stack)
		r.order = append(r.order, r.stack...)
	}
}

func (r *resolver) inherit(i int32) {
	n := &r.nodes[i]
	n.labelled = [4]int32{none, none, none, none}
	if n.parent != none {
		p := &r.nodes[n.parent]
		n.labelled = p.labelled
		switch role := p.role(); {
		case role >= dialect.Call:
			n.call, n.underAttempt = n.parent, p.underAttempt || role == dialect.Attempt
			if n.role() == dialect.Event {
				n.dropped = true
				if p.event == none || n.u32(tokensAt) > 0 {
					p.event = i
				}
			}
		case role != dialect.Tool:
			n.call, n.underAttempt = p.call, p.underAttempt
		}
	} else if first := &r.nodes[0]; first.id == 0 && first.role() == dialect.Other {
		n.labelled[0] = 0 // a record of the whole trace, as Langfuse has
	}
	labels, _ := n.contents()
	for l, label := range labels {
		if len(label) > 0 {
			n.labelled[l] = i
		}
	}
	if n.u32(weightAt) != 0 {
		n.labelled[len(labels)] = i
	}
}

// innermost reports whether a node is the one that stands for its call or attempt.
func (n *node) innermost() bool {
	if n.role() == dialect.Attempt {
		return !n.below.has(dialect.Attempt)
	}
	return n.role() >= dialect.Event && n.below&calls == 0 && !n.underAttempt && !n.dropped
}

func (r *resolver) propagate(n *node) {
	if n.innermost() {
		n.leaves, n.served = 1, 1
		if n.is(dialect.Failed) {
			n.served = 0
		}
	}
	if n.role() == dialect.HTTP && n.call != none && n.below&calls != 0 {
		r.nodes[n.call].relayed = true
	}
	if n.parent == none || n.role() == dialect.Tool || n.dropped {
		return
	}
	p := &r.nodes[n.parent]
	p.below |= n.below | 1<<n.role()
	p.leaves, p.served = p.leaves+n.leaves, p.served+n.served
}
