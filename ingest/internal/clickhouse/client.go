package clickhouse

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A Client runs queries over ClickHouse's HTTP interface.
type Client struct {
	// User applies unless the table's URL names one.
	User, Password string
	// Transport is nil for the default.
	Transport http.RoundTripper
}

// readOnlyCode is ClickHouse's error for changing a setting from a read-only account.
const readOnlyCode = "Code: 164"

// Open runs a query whose rows are JSON objects, and returns them. The reader
// ends in io.EOF only if the result is whole.
func (c Client) Open(ctx context.Context, t *Table, query string) (io.ReadCloser, error) {
	body, err := c.post(ctx, t, query, "readonly=1")
	if err != nil && strings.Contains(err.Error(), readOnlyCode) && strings.Contains(err.Error(), "'readonly'") {
		// The account is read-only already, in a way that it may not change.
		return c.post(ctx, t, query, "")
	}
	return body, err
}

func (c Client) post(ctx context.Context, t *Table, query, settings string) (io.ReadCloser, error) {
	endpoint := t.endpoint
	endpoint.RawQuery = settings
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), strings.NewReader(query))
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth(cmp.Or(t.user, c.User, "default"), c.Password)
	client := http.Client{
		Transport: c.Transport,
		// A redirect would take the password somewhere that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req) //nolint:bodyclose // the result closes it
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if endpoint.Scheme == "https" {
			return nil, fmt.Errorf("%w; the HTTPS interface is usually on port 8443, and clickhouse+http:// reaches one without TLS", failure.Err)
		}
		return nil, fmt.Errorf("%w; the HTTP interface is usually on port 8123", failure.Err)
	} else if err != nil {
		return nil, err
	}
	r := &result{client: c, body: resp.Body, lines: bufio.NewReaderSize(resp.Body, maxRow)}
	switch {
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%w; check CLICKHOUSE_USER and CLICKHOUSE_PASSWORD", r.failure("the server answered "+resp.Status, nil))
	case resp.StatusCode != http.StatusOK:
		err = r.failure("the server answered "+resp.Status, nil)
	case resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0 && !resp.Uncompressed:
		err = errors.New("the answer has no length and no chunks, so a broken connection would pass for its end; let the proxy in between speak HTTP/1.1")
	default:
		return r, nil
	}
	return nil, errors.Join(err, r.Close())
}

// maxRow is far above what the query lets a row hold.
const maxRow = 4 << 20

// A result passes on whole rows. A server that fails after it has sent its status
// writes the error among the rows, or drops the connection.
type result struct {
	client Client
	body   io.Closer
	lines  *bufio.Reader
	row    []byte
	err    error
}

func (r *result) Close() error { return r.body.Close() }

func (r *result) Read(p []byte) (int, error) {
	for len(r.row) == 0 && r.err == nil {
		line, err := r.lines.ReadSlice('\n')
		switch text := bytes.TrimSpace(line); {
		case len(text) == 0 && (err == nil || errors.Is(err, io.EOF)):
			r.err = err
		case len(text) > 0 && (text[0] != '{' || err == nil && text[len(text)-1] != '}' || bytes.HasPrefix(text, []byte(`{"exception"`))):
			r.err = r.failure("the query failed before the end of its result", line)
		case err != nil:
			// The cause is not wrapped: an unexpected end is tolerated in a file, and never here.
			r.err = errors.New("the connection was lost before the end of the result: " + err.Error())
		default:
			r.row = line
		}
	}
	n := copy(p, r.row)
	if r.row = r.row[n:]; n > 0 {
		return n, nil
	}
	return 0, r.err
}

// failure returns an error with the server's message, which begins in read or after it.
func (r *result) failure(what string, read []byte) error {
	text := string(read)
	rest, _ := io.ReadAll(io.LimitReader(r.lines, 64<<10))
	_, message, ok := strings.Cut(text+string(rest), "Code: ")
	if !ok {
		return errors.New(what)
	}
	if message, _, _ = strings.Cut(message, "\n"); r.client.Password != "" {
		message = strings.ReplaceAll(message, r.client.Password, "…")
	}
	return fmt.Errorf("%s: Code: %.300s", what, message)
}
