package ingest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/ingest"
)

const (
	password      = "made-up-password"
	clickhouseRow = `{"start_time_unix_nano":"1772409600000000000","trace_id":"0a","span_id":"0b","span_attributes":{"gen_ai.request.model":"m","gen_ai.usage.input_tokens":"7"}}` + "\n"
)

var withPassword = ingest.Options{Getenv: func(key string) string { return map[string]string{"CLICKHOUSE_PASSWORD": password}[key] }}

func tableAt(server *httptest.Server) string {
	return "clickhouse://reader@" + server.Listener.Addr().String() + "/otel.otel_traces"
}

func TestClickHouseIsAskedReadOnlyWithThePasswordInAHeader(t *testing.T) {
	var settings []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, _ := io.ReadAll(r.Body)
		if user, secret, _ := r.BasicAuth(); user != "reader" || secret != password || !strings.Contains(string(query), "FROM `otel`.`otel_traces`") {
			t.Errorf("got user %q and query %s", user, query)
		}
		if settings = append(settings, r.URL.RawQuery); len(settings) == 1 {
			http.Error(w, "Code: 164. DB::Exception: Cannot modify 'readonly' setting in readonly mode. (READONLY)", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, clickhouseRow)
	}))
	defer server.Close()
	got, err := tryRead(t, withPassword, tableAt(server))
	if err != nil || got.totals().Input != 7 || fmt.Sprint(got.Formats) != "[ClickHouse]" || fmt.Sprintf("%q", settings) != `["readonly=1" ""]` {
		t.Errorf("got %+v, %v, with settings %q", got, err, settings)
	}
}

func TestAClickHouseErrorIsNeverTakenForTheEnd(t *testing.T) {
	exception := "Code: 241. DB::Exception: Memory limit exceeded for " + password
	after := func(tail string, drop bool) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(clickhouseRow, 1000)+tail)
			if w.(http.Flusher).Flush(); drop {
				panic(http.ErrAbortHandler)
			}
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"as text":          {after(exception+"\n", false), "Code: 241"},
		"inside a row":     {after(clickhouseRow[:40]+exception+"\n", false), "Code: 241"},
		"as JSON":          {after(`{"exception": "`+exception+"\"}\n", false), "Code: 241"},
		"between marks":    {after("\r\n__exception__\r\nabcdefgh\r\n"+exception+"\n", true), "Code: 241"},
		"a dropped line":   {after("", true), "connection was lost"},
		"half a row":       {after(clickhouseRow[:40], false), "connection was lost"},
		"a wrong password": {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, exception, http.StatusForbidden) }, "check CLICKHOUSE_USER"},
		"a redirect":       {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) }, "302"},
		"no framing": {func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n"+clickhouseRow)
		}, "no length and no chunks"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			if _, err := tryRead(t, withPassword, tableAt(server)); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), password) {
				t.Errorf("got %v, want %q and no password", err, c.want)
			}
		})
	}
}

func TestClickHouseCertificateIsChecked(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the password was sent") }))
	server.Config.ErrorLog = quietLog
	server.StartTLS()
	defer server.Close()
	if _, err := tryRead(t, withPassword, strings.Replace(tableAt(server), ":", "+https:", 1)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v, want a refusal of the certificate", err)
	}
}

func TestAPasswordInAURLIsRefusedUnprinted(t *testing.T) {
	for _, url := range []string{"clickhouse://u:%s@127.0.0.1/t", "clickhouse://127.0.0.1/t?password=%s", "clickhouse://u:%s/x@127.0.0.1/t", "https://u:%s@127.0.0.1/t"} {
		if _, err := ingest.Query(fmt.Sprintf(url, password), ingest.Options{}); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v", url, err)
		}
	}
	if _, err := tryRead(t, ingest.Options{}, "https://u:"+password+"@127.0.0.1/t"); err == nil || strings.Contains(err.Error(), password) {
		t.Errorf("got %v", err)
	}
}

func TestTheQueryHasThePeriodAndQuotesTheTable(t *testing.T) {
	since := time.Unix(1_772_409_600, 0)
	query, err := ingest.Query("clickhouse://127.0.0.1/a%60b.c%5C%60;%20DROP", ingest.Options{Since: since})
	for _, want := range []string{"FROM `a\\`b`.`c\\\\\\`; DROP`\n", "Timestamp >= toDateTime(1772409600)", "Timestamp >= toDateTime(1772406000)"} {
		if err != nil || !strings.Contains(query, want) {
			t.Errorf("the query lacks %q; error %v", want, err)
		}
	}
}
