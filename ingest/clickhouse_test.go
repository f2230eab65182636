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
	password   = "made-up-password"
	callsTable = `{"data":[{"name":"time","type":"DateTime64(3)"},{"name":"prompt","type":"String"},{"name":"input_tokens","type":"UInt32"}]}`
)

var withPassword = ingest.Options{Getenv: func(key string) string { return map[string]string{"CLICKHOUSE_PASSWORD": password}[key] }}

func tableAt(server *httptest.Server) string {
	return "clickhouse://reader@" + server.Listener.Addr().String() + "/otel.calls"
}

// clickHouse starts a server that describes its table, and leaves any other query to answer.
func clickHouse(t *testing.T, description string, answer func(w http.ResponseWriter, r *http.Request, query string)) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, _ := io.ReadAll(r.Body)
		if strings.HasPrefix(string(query), "DESCRIBE") {
			fmt.Fprint(w, description)
			return
		}
		answer(w, r, string(query))
	}))
	t.Cleanup(server.Close)
	return tableAt(server)
}

func TestClickHouseIsAskedReadOnlyWithThePasswordInAHeader(t *testing.T) {
	var readOnly []string
	url := clickHouse(t, callsTable, func(w http.ResponseWriter, r *http.Request, query string) {
		user, secret, _ := r.BasicAuth()
		if user != "reader" || secret != password || r.URL.Query().Get("read_overflow_mode") != "throw" {
			t.Errorf("got user %q and settings %s", user, r.URL.RawQuery)
		}
		if !strings.Contains(query, "FROM `otel`.`calls`") || !strings.Contains(query, "'' AS `prompt`") {
			t.Errorf("got the query %s", query)
		}
		readOnly = append(readOnly, r.URL.Query().Get("readonly"))
		if len(readOnly) == 1 {
			http.Error(w, "Code: 164. DB::Exception: Cannot modify 'readonly' setting in readonly mode. (READONLY)", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, parquetWithPrompts(t, 3))
	})
	got, err := tryRead(t, withPassword, url)
	if err != nil || got.totals().Input != 15 || fmt.Sprint(got.Formats) != "[ClickHouse]" || fmt.Sprintf("%q", readOnly) != `["1" ""]` {
		t.Errorf("got %+v, %v, with readonly %q", got, err, readOnly)
	}
}

func TestAClickHouseErrorIsNeverTakenForTheEnd(t *testing.T) {
	type answer = func(http.ResponseWriter, *http.Request, string)
	exception := "Code: 241. DB::Exception: Memory limit exceeded for " + password
	file := parquetWithPrompts(t, 2000)
	after := func(tail string, drop bool) answer {
		return func(w http.ResponseWriter, _ *http.Request, _ string) {
			fmt.Fprint(w, file[:len(file)/2]+tail)
			w.(http.Flusher).Flush()
			if drop {
				panic(http.ErrAbortHandler)
			}
		}
	}
	refusal := func(status int, message string) answer {
		return func(w http.ResponseWriter, _ *http.Request, _ string) { http.Error(w, message, status) }
	}
	for name, c := range map[string]struct {
		answer answer
		want   string
	}{
		"as text":          {after(exception+"\n", false), "Code: 241"},
		"between marks":    {after("\r\n__exception__\r\nabcdefgh\r\n"+exception+"\n", true), "Code: 241"},
		"a dropped line":   {after("", true), "connection was lost"},
		"half a file":      {after("", false), "connection was lost"},
		"a wrong password": {refusal(http.StatusForbidden, exception), "check CLICKHOUSE_USER"},
		"a profile that cuts results short": {
			refusal(http.StatusInternalServerError, "Code: 164. DB::Exception: Cannot modify 'read_overflow_mode' setting in readonly mode."),
			"set read_overflow_mode to throw",
		},
		"a redirect": {func(w http.ResponseWriter, r *http.Request, _ string) {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}, "302"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tryRead(t, withPassword, clickHouse(t, callsTable, c.answer))
			if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, password) {
				t.Errorf("got %v, want %q and no password", err, c.want)
			}
		})
	}
}

func TestATableThatCannotBeReadIsNotQueried(t *testing.T) {
	for description, want := range map[string]string{
		`{"data":[{"name":"SpanAttributes","type":"JSON"}]}`: "make a view",
		`{"data":[{"name":"price","type":"UInt8"}]}`:         "price",
		"Ok.": "HTTP interface",
	} {
		url := clickHouse(t, description, func(_ http.ResponseWriter, _ *http.Request, query string) { t.Errorf("got the query %s", query) })
		if _, err := tryRead(t, withPassword, url); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", description, err, want)
		}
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
	for _, want := range []string{"FROM `a\\`b`.`c\\\\\\`; DROP`", "Timestamp >= toDateTime(1772409600)", "Timestamp >= toDateTime(1772406000)"} {
		if err != nil || !strings.Contains(query, want) {
			t.Errorf("the query lacks %q; error %v", want, err)
		}
	}
}
