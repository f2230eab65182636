package clickhouse

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTLSIsTheDefaultBeyondThisMachine(t *testing.T) {
	for input, want := range map[string]string{
		"clickhouse://db.example/otel.spans":    "https://db.example:8443/ otel spans",
		"clickhouse://db.example:8123":          "https://db.example:8123/  otel_traces",
		"clickhouse://localhost/otel/spans":     "http://localhost:8123/ otel spans",
		"clickhouse://[::1]:8443/spans":         "https://[::1]:8443/  spans",
		"clickhouse+http://db.example/otel.a.b": "http://db.example:8123/ otel a.b",
	} {
		table, err := Parse(input)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(table.endpoint.String(), " ", table.database, " ", table.name); got != want {
			t.Errorf("%s: got %q, want %q", input, got, want)
		}
	}
}

func TestAResultComesOverTLS(t *testing.T) {
	const rows = "PAR1 some row groups PAR1"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, rows) }))
	defer server.Close()
	table, err := Parse("clickhouse+https://" + server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	result, err := Client{Transport: server.Client().Transport}.Open(t.Context(), table, "SELECT 1")
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	if got, err := io.ReadAll(result); err != nil || string(got) != rows {
		t.Errorf("got %q, %v", got, err)
	}
}
