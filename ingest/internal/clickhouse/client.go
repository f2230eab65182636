package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/ingest/internal/pq"
)

// A Client runs queries over ClickHouse's HTTP interface.
type Client struct {
	// User applies unless the table's URL names one.
	User, Password string
	// Transport is nil for the default.
	Transport http.RoundTripper
}

// Columns returns those of a table.
func (c Client) Columns(ctx context.Context, t *Table) ([]Column, error) {
	body, err := c.run(ctx, t, "DESCRIBE TABLE "+t.from()+" FORMAT JSON")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var description struct {
		Data []Column `json:"data"`
	}
	if err := json.NewDecoder(io.LimitReader(body, maxDescription)).Decode(&description); err != nil {
		return nil, errors.New("the answer is not a list of columns; check that the port is that of ClickHouse's HTTP interface")
	}
	return description.Data, nil
}

// maxDescription is room for tens of thousands of columns.
const maxDescription = 16 << 20

// Open runs a query whose result is Parquet, and returns that. The reader ends in io.EOF only if it is whole.
func (c Client) Open(ctx context.Context, t *Table, query string) (io.ReadCloser, error) {
	body, err := c.run(ctx, t, query)
	if err != nil {
		return nil, err
	}
	return &result{ReadCloser: body, client: c}, nil
}

// optional holds the settings that a request does without if the server refuses them, and how its error then names each.
// An account may be read-only already, and an old server writes no Bloom filters, which are a sixth of a result.
var optional = []struct{ name, value, inError string }{
	{bloomFilters, "0", bloomFilters},
	{"readonly", "1", "'readonly'"},
}

const bloomFilters = "output_format_parquet_write_bloom_filter"

func (c Client) run(ctx context.Context, t *Table, query string) (io.ReadCloser, error) {
	// The settings that the query names are changed here, as it may change none once it is read-only.
	settings := url.Values{}
	for _, s := range unabridged {
		if strings.Contains(query, s.name) {
			settings.Set(s.name, s.value)
		}
	}
	for _, s := range optional {
		settings.Set(s.name, s.value)
	}
	body, err := c.post(ctx, t, query, settings)
	for _, s := range optional {
		if err != nil && strings.Contains(err.Error(), s.inError) {
			settings.Del(s.name)
			body, err = c.post(ctx, t, query, settings)
		}
	}
	for _, s := range unabridged {
		if err != nil && strings.Contains(err.Error(), "Cannot modify "+text(s.name)) {
			return nil, fmt.Errorf("%w; under this account's profile a result can end early without an error, so set %s to %s in it", err, s.name, s.value)
		}
	}
	return body, err
}

func (c Client) post(ctx context.Context, t *Table, query string, settings url.Values) (io.ReadCloser, error) {
	endpoint := t.endpoint
	endpoint.RawQuery = settings.Encode()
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
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if endpoint.Scheme == "https" {
			return nil, fmt.Errorf("%w; the HTTPS interface is usually on port 8443, and clickhouse+http:// reaches one without TLS", failure.Err)
		}
		return nil, fmt.Errorf("%w; the HTTP interface is usually on port 8123", failure.Err)
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	message, _ := io.ReadAll(io.LimitReader(resp.Body, maxMessage))
	err = c.failure("the server answered "+resp.Status, message)
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		err = fmt.Errorf("%w; check CLICKHOUSE_USER and CLICKHOUSE_PASSWORD", err)
	}
	return nil, err
}

// maxMessage is how much is searched for the server's error.
const maxMessage = 32 << 10

// failure returns an error with the server's message, if some text has one.
func (c Client) failure(what string, text []byte) error {
	_, message, ok := strings.Cut(string(text), "Code: ")
	if !ok {
		return errors.New(what)
	}
	message, _, _ = strings.Cut(message, "\n")
	if c.Password != "" {
		message = strings.ReplaceAll(message, c.Password, "…")
	}
	return fmt.Errorf("%s: Code: %.300s", what, message)
}

// A result passes on a Parquet file. A server that fails after it has sent its
// status writes the error in place of the file's end, or drops the connection.
type result struct {
	io.ReadCloser
	client Client
	// tail holds the last bytes so far.
	tail []byte
}

func (r *result) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.tail = append(r.tail, p[max(n-maxMessage, 0):n]...)
	if len(r.tail) > 2*maxMessage {
		r.tail = slices.Delete(r.tail, 0, len(r.tail)-maxMessage)
	}
	if err == nil || errors.Is(err, io.EOF) && bytes.HasSuffix(r.tail, []byte(pq.Magic)) {
		return n, err
	}
	// The cause is not wrapped: an unexpected end is tolerated in a file, and never here.
	return n, r.client.failure("the result ended early, as the query failed or the connection was lost", r.tail)
}
