package flat

// queryResult is what ratelog's query of a table of spans gives. A row is an attempt of
// ratelog's own, in the columns of a call log, or else any span as JSON.
var queryResult = product{
	name:    "ratelog",
	marks:   [][]string{{spanColumn}},
	columns: []column{named("", unstored, wholeSpan, spanColumn)},
	ofSpans: true,
}

const spanColumn = "ratelog_span"
