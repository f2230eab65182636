package scalar

import (
	"github.com/go-faster/jx"
)

// JSON returns the next value as text: a string's content, nothing for null,
// and the source of anything else. The text stays valid as long as d's input.
func JSON(d *jx.Decoder) ([]byte, error) {
	switch d.Next() {
	case jx.String:
		return d.StrBytes()
	case jx.Null:
		return nil, d.Null()
	default:
		return d.Raw()
	}
}
