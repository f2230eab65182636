// Package origin describes where a log came from. Package ingest fills it in, and
// a result carries it.
package origin

// An Origin says what was read to make a log, and what was lost on the way.
// It is part of the JSON result, and holds nothing from a record's content.
type Origin struct {
	Files int `json:"files"`
	// Formats and Dialects name the containers and the instrumentations found, sorted.
	Formats  []string `json:"formats,omitempty"`
	Dialects []string `json:"dialects,omitempty"`
	// Skipped counts the lines or rows that could not be read.
	Skipped int64 `json:"skipped"`
	// Problems locates the first few of them.
	Problems []Problem `json:"problems,omitempty"`
	// Duplicates counts the repeated records that were dropped.
	Duplicates int64 `json:"duplicates"`
	// OtherSpans counts the spans that are not an LLM attempt, wrappers included.
	OtherSpans int64 `json:"other_spans,omitempty"`
	// RelativeTime is true where times count from the log's start, which is
	// taken to be 1970-01-01.
	RelativeTime bool `json:"relative_time,omitempty"`
	// Notes are other things that a reader of the report should know about the
	// input, each a full sentence.
	Notes []string `json:"notes,omitempty"`
}

// A Problem is a line or row that was skipped.
type Problem struct {
	File string `json:"file"`
	// Line is the line of a text file or the row or record of a binary one, from 1.
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}
