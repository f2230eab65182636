// Package clickhouse has a ClickHouse cluster turn a table of spans or of calls
// into a call log in Parquet, and fetches that.
package clickhouse

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// A Table is where the spans or the calls are.
type Table struct {
	endpoint             url.URL
	user, database, name string
}

// IsURL reports whether an input names a table.
func IsURL(input string) bool {
	scheme, _, ok := strings.Cut(strings.ToLower(input), "://")
	return ok && (scheme == "clickhouse" || strings.HasPrefix(scheme, "clickhouse+"))
}

// Parse reads clickhouse://[user@]host[:port]/database.table. Its errors never
// quote the URL, which may have been given a password.
func Parse(input string) (*Table, error) {
	u, err := url.Parse(input)
	if err != nil || u.Hostname() == "" {
		return nil, errors.New("a ClickHouse URL is written clickhouse://[user@]host[:port]/database.table, with the password in CLICKHOUSE_PASSWORD")
	}
	if _, has := u.User.Password(); has || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("a ClickHouse URL takes no password and no parameters, as other users can see a command line; set CLICKHOUSE_PASSWORD")
	}
	scheme, port := "https", "8443"
	switch host := u.Hostname(); u.Scheme {
	case "clickhouse+https":
	case "clickhouse+http":
		scheme, port = "http", "8123"
	case "clickhouse":
		// Nothing on the way can read what is sent to this machine itself.
		if (host == "localhost" || net.ParseIP(host).IsLoopback()) && u.Port() != port {
			scheme, port = "http", "8123"
		}
	default:
		return nil, errors.New("a ClickHouse URL begins with clickhouse://, clickhouse+https:// or clickhouse+http://")
	}
	t := &Table{endpoint: url.URL{Scheme: scheme, Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), Path: "/"}, user: u.User.Username()}
	t.name = cmp.Or(strings.Trim(u.Path, "/"), "otel_traces")
	if i := strings.IndexAny(t.name, "./"); i >= 0 {
		t.database, t.name = t.name[:i], t.name[i+1:]
	}
	return t, nil
}

// String names the table, without the user.
func (t *Table) String() string {
	return "clickhouse://" + t.endpoint.Host + "/" + strings.TrimPrefix(t.database+"."+t.name, ".")
}
