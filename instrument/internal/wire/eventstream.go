package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"

	"github.com/go-faster/jx"
)

// A frame of an AWS event stream is a prelude (total length, header length and a
// checksum), headers, a payload and a checksum. The SDK verifies the checksums.
const (
	preludeSize  = 12
	checksumSize = 4
	// maxFrame is the largest frame that is read. Those with usage are far smaller.
	maxFrame = 256 << 10
)

// A frameReader is the state of an AWS event stream between writes.
type frameReader struct {
	partial, decoded []byte
	// discard is how much is left of a frame that is too large to read.
	discard int64
}

func (f *frameReader) emptied() frameReader {
	return frameReader{partial: f.partial[:0], decoded: f.decoded[:0]}
}

func (r *ResponseReader) writeFrames(p []byte) {
	f := &r.frames
	for len(p) > 0 {
		if f.discard > 0 {
			n := min(int64(len(p)), f.discard)
			p, f.discard = p[n:], f.discard-n
			continue
		}
		size := int64(preludeSize)
		if len(f.partial) >= preludeSize {
			size = int64(binary.BigEndian.Uint32(f.partial))
			if size > maxFrame || size < preludeSize+checksumSize {
				f.partial, f.discard = f.partial[:0], size-preludeSize
				continue
			}
		}
		n := min(len(p), int(size)-len(f.partial))
		f.partial, p = append(f.partial, p[:n]...), p[n:]
		if size > preludeSize && len(f.partial) == int(size) {
			r.readFrame(f.partial)
			f.partial = f.partial[:0]
		}
	}
}

func (r *ResponseReader) readFrame(frame []byte) {
	body, headerSize := frame[preludeSize:len(frame)-checksumSize], binary.BigEndian.Uint32(frame[4:])
	if int64(headerSize) > int64(len(body)) {
		return
	}
	headers, payload := body[:headerSize], body[headerSize:]
	r.events++
	switch string(frameHeader(headers, ":event-type")) {
	case "metadata":
		r.finished = true
		r.readEvent(payload)
	case "chunk":
		if event := r.frames.unwrap(payload); r.worthReading(event) {
			r.readEvent(event)
		}
	case "":
		kind := string(frameHeader(headers, ":exception-type")) + string(frameHeader(headers, ":error-code"))
		if kind != "" && r.failure == "" {
			r.failure = kind + " " + string(payload[:min(len(payload), maxVerbatim)])
		}
	}
	r.endEvent()
}

// frameHeader returns the value of a string header, or nil. A header is the length
// of its name, the name, the type 7, and the value after two bytes of length.
func frameHeader(headers []byte, name string) []byte {
	const stringType = 7
	_, rest, _ := bytes.Cut(headers, []byte(name))
	if len(rest) < 3 || rest[0] != stringType {
		return nil
	}
	return rest[3:min(3+int(binary.BigEndian.Uint16(rest[1:])), len(rest))]
}

// unwrap returns the model's own event from InvokeModel's {"bytes": base64}, or
// nothing if the payload is malformed.
func (f *frameReader) unwrap(payload []byte) []byte {
	f.decoded = f.decoded[:0]
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(payload)
	_ = d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		if string(key) != "bytes" {
			return d.Skip()
		}
		encoded, err := d.StrBytes()
		if err == nil {
			f.decoded, err = base64.StdEncoding.AppendDecode(f.decoded, encoded)
		}
		return err
	})
	return f.decoded
}
