package ingest_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/instrument/record"
)

const at = "2026-03-02T12:00:00Z"

func TestCallLogsAreKnownByTheirColumns(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"only a time":         {"time\n" + at + "\n" + at, "- ok, - ok"},
		"ours":                {"time,call_id,retries,status,limit_exhausted,input_tokens,output_tokens\n" + at + ",c,1,200,,5,1\n" + at + ",c,0,429,TPM,0,0\n", "A0 throttled:tpm, A1 ok 5/1"},
		"a spreadsheet's":     {"\ufeffMarch usage\r\n\r\nTime; Input Tokens ;Output-Tokens;\r\n02.03.2026 12:00;1 234;1,0;\r\n;;;\r\n", "- ok 1234/1"},
		"tabs and a repeat":   {"ts\tprompt_tokens\n1772452800\t5\nts\tprompt_tokens\n1772452800000\t6\n", "- ok 5/unknown, - ok 6/unknown"},
		"a status in words":   {"time,status\n" + at + ",Success\n" + at + ",rate_limited\n" + at + ",failure\n" + at + ",503 Service Unavailable\n", "- ok, - throttled:unknown, - unknown, - overloaded"},
		"flags of failure":    {"time,model,error,success\n" + at + ",m,false,true\n" + at + ",m,true,\n" + at + ",m,,False\n", "- ok, - unknown, - unknown"},
		"loose names first":   {`{"date":"03/02/2026 12:00","timestamp":"` + at + `","model":"m","metadata":{"status":"premium"}}`, "- ok"},
		"error text":          {"time,model,error_message\n" + at + `,m,"` + overTPM + "\"\n", "- throttled:tpm"},
		"headers as columns":  {"time,status,x-ratelimit-remaining-requests\n" + at + ",429,0\n", "- throttled:rpm"},
		"a fallback column":   {"time,input_tokens,prompt_tokens\n" + at + ",,7\n", "- ok 7/unknown"},
		"a list":              {`[{"time":"` + at + `","input_tokens":5.000},` + "\n" + `{"time":"` + at + `","status":429}]`, "- ok 5/unknown, - throttled:unknown"},
		"a list in an object": {`{"total":1,"data":[{"created":1772452800,"usage":{"prompt_tokens":5,"completion_tokens":1}}],"next":null}`, "- ok 5/1"},
		"OpenAI's usage":      {`{"time":"` + at + `","response":{"usage":{"prompt_tokens":100,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":64}}}}`, "- ok 100/1"},
		"Anthropic's usage":   {`{"time":"` + at + `","usage":{"input_tokens":5,"cache_read_input_tokens":128955,"cache_creation_input_tokens":1253,"output_tokens":1}}`, "- ok 130213/1"},
		"with little cache":   {`{"time":"` + at + `","usage":{"input_tokens":900,"cache_read_input_tokens":100,"output_tokens":1}}`, "- ok 1000/1"},
		"Gemini's usage":      {`{"time":"` + at + `","usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2,"thoughtsTokenCount":8}}`, "- ok 5/10"},
		"cache in our input":  {"time,provider,input_tokens,cache_read_tokens\n" + at + ",anthropic,1000,100\n" + at + ",anthropic,5,95\n", "- ok 1000/unknown, - ok 100/unknown"},
		"an error object":     {`{"time":"` + at + `","provider":"openai","status":429,"error":{"code":"insufficient_quota"}}` + "\n" + `{"time":"` + at + `","model":"m","error":false}`, "- billing, - ok"},
		"Bedrock": {
			`{"schemaType":"ModelInvocationLog","timestamp":"` + at + `","modelId":"m","input":{"inputTokenCount":900,"cacheReadInputTokenCount":100},"output":{"outputTokenCount":1}}` + "\n" +
				`{"schemaType":"ModelInvocationLog","timestamp":"` + at + `","modelId":"m","errorCode":"ThrottlingException"}`,
			"- ok 1000/1, - throttled:unknown",
		},
		"LiteLLM": {
			`request_id,call_type,startTime,model,custom_llm_provider,prompt_tokens,completion_tokens,cache_hit,metadata
r1,acompletion,` + at + `,gpt-4o,openai,5,1,False,"{""status"":""success"",""additional_usage_values"":{""cache_read_input_tokens"":3}}"
r2,acompletion,` + at + `,gpt-4o,openai,5,1,True,{}
r3,acompletion,` + at + `,gpt-4o,openai,9,0,None,"{""status"":""failure"",""error_information"":{""error_code"":""429"",""error_rate_limit_category"":""litellm_rate_limit""}}"
r4,acompletion,` + at + `,gpt-4o,openai,9,0,None,"{""status"":""failure"",""error_information"":{""error_code"":""429"",""error_message"":""` + overTPM + `""}}"
`, "- ok 5/1 hidden, - gateway hidden, - throttled:tpm hidden",
		},
		"repeats need an id": {"time,request_id,input_tokens\n" + strings.Repeat(at+",r,5\n"+at+",,6\n", 2), "- ok 5/unknown, - ok 6/unknown, - ok 6/unknown"},
	} {
		got, err := tryText(t, ingest.Options{}, c.text)
		if err != nil || got.story() != c.want || got.Skipped != 0 || !got.attempts[0].Start.Equal(noon) {
			t.Errorf("%s: got %s, %v from %+v; want %s", name, got.story(), err, got.Origin, c.want)
		}
	}
}

func TestBedrockLogNamesItsSourceAndNotItsAccount(t *testing.T) {
	a := readText(t, `{"schemaType":"ModelInvocationLog","timestamp":"`+at+`","accountId":"123456789012","region":"us-east-1",`+
		`"modelId":"arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0","input":{"inputBodyJson":{"inferenceConfig":{"maxTokens":64}},"inputTokenCount":5}}`).attempts[0]
	if want := (record.Source{Provider: "aws.bedrock", Model: "us.amazon.nova-pro-v1:0", Account: "f1b389f0", Region: "us-east-1"}); a.Source != want || a.MaxTokens.Or(0) != 64 {
		t.Errorf("got %+v and max_tokens %v, want %+v", a.Source, a.MaxTokens, want)
	}
}

func TestOptionsPlaceColumnsAndFillGaps(t *testing.T) {
	opt := ingest.Options{
		Columns:  map[string]string{"time": "When", "input_tokens": "size.in", "duration_ms": "took"},
		Provider: "Bedrock", Model: "m", Zone: time.FixedZone("", 3600),
	}
	for _, text := range []string{
		"time;when;size.in;input_tokens;took\nx;2026-03-02 13:00:00;5;9;1,500\n",
		`{"when":"2026-03-02 13:00:00","size":{"in":5},"input_tokens":9,"took":"1.5ms"}`,
	} {
		got, err := tryText(t, opt, text)
		if err != nil {
			t.Fatal(err)
		}
		if a := got.attempts[0]; !a.Start.Equal(noon) || a.Usage.Input.Or(0) != 5 || a.Duration != 1500*time.Microsecond || a.Provider != "aws.bedrock" || a.Model != "m" {
			t.Errorf("got %+v", a)
		}
	}
}

func TestUnusableInputsSayWhy(t *testing.T) {
	for _, c := range []struct {
		text, want string
		opt        ingest.Options
	}{
		{text: "", want: "found nothing at all"},
		{text: "when,tokens\n1,2\n", want: "columns when, tokens, and none is known as the time"},
		{text: "time,level,msg\n" + at + ",info,hello\n", want: "--column input_tokens=NAME"},
		{text: `{"time":"` + at + `","msg":"hello"}`, want: "no LLM calls in its 1 row"},
		{text: "time,model\n03/02/2026 12:00,m\n", want: `line 2: time "03/02/2026 12:00" could have its day, month and year in more than one order`},
		{text: "time,input_tokens\n" + at + ",8.151\n", want: "thousands separator"},
		{text: "time,model\nyesterday,m\n", want: "line 2: time is not a date and time"},
		{text: "time,model\n0,m\n12,m\n", want: "--time-unit"},
		{text: "time,model\n0,m\n" + at + ",m\n", want: "cannot be put in one order", opt: ingest.Options{TimeUnit: time.Second}},
		{text: "time,model\n" + at + ",m\n", want: "--column input_tokens=Tokns", opt: ingest.Options{Columns: map[string]string{"input_tokens": "Tokns"}}},
		{text: "time\n", want: "as in input_tokens=Tokens", opt: ingest.Options{Columns: map[string]string{"Tokens": "input_tokens"}}},
		{text: "time,ratelog_format\n" + at + ",2\n", want: "upgrade ratelog"},
		{text: "PK\x03\x04....", want: "zip archive"},
		{text: "PAR1 and no more", want: "no footer"},
		{text: "\x89PNG\r\n\x1a\n\x00\x00", want: "it is binary"},
	} {
		if _, err := tryText(t, c.opt, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	row := []byte("time,model\n" + at + ",m\n")
	var done, total int64
	opt := ingest.Options{Progress: func(d, t int64) { done, total = d, t }, FS: fstest.MapFS{
		"logs/a.csv": {Data: row}, "logs/day/b": {Data: row}, "logs/.a.csv.swp": {Data: row}, "logs/empty.json": {},
		"logs/README.md": {Data: []byte("# Logs\n")}, "logs/report.json": {Data: []byte(`{"schema_version":1}`)},
	}}
	got, err := tryRead(t, opt, "logs", "logs/a.csv")
	if err != nil || len(got.attempts) != 2 || got.Duplicates != 1 || got.OtherFiles != 2 || got.PassedOver[0].File != "logs/README.md" || done != total || total == 0 {
		t.Errorf("got %d attempts from %+v, %v; progress %d of %d", len(got.attempts), got.Origin, err, done, total)
	}
	if _, err := tryRead(t, opt, "logs/a.csv", "logs/README.md"); err == nil || !strings.Contains(err.Error(), "README.md") {
		t.Errorf("got %v, want a file that was named to be refused", err)
	}
}

func TestPartitionsInThePathAreColumns(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "provider=openai/day=2/model=ft%3Agpt-4o/0.csv", "time,input_tokens\n"+at+",5\n")
	writeFile(t, dir, "provider=NULL/model=a/0.json", `{"time":"`+at+`","model":"own"}`)
	got := read(t, dir).attempts
	if got[0].Source != (record.Source{Model: "own"}) || got[1].Source != (record.Source{Provider: "openai", Model: "ft:gpt-4o"}) {
		t.Errorf("got %+v and %+v", got[0].Source, got[1].Source)
	}
}

type foreignRow struct {
	Time  time.Time `parquet:"timestamp,timestamp(microsecond)"`
	Model string    `parquet:"model,dict"`
	Call  int32     `parquet:"call_id"`
	Usage struct {
		Input  *float64 `parquet:"prompt_tokens,optional"`
		Output int32    `parquet:"completion_tokens,delta"`
	} `parquet:"usage"`
	Status   string   `parquet:"status,delta"`
	Messages []string `parquet:"messages,list"`
}

func foreignParquet(tb testing.TB, n int, options ...parquet.WriterOption) []byte {
	tb.Helper()
	rows := make([]foreignRow, n)
	for i := range rows {
		rows[i] = foreignRow{Time: noon.Add(time.Duration(i) * time.Second), Model: fmt.Sprint("m", i%3), Call: int32(i), Status: "429", Messages: []string{"hi"}}
		if i%4 != 0 {
			rows[i].Usage.Input, rows[i].Usage.Output, rows[i].Status = new(float64(i)), 2, "200"
		}
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, options...); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func TestParquetOfAnotherWriter(t *testing.T) {
	for _, codec := range []parquet.WriterOption{
		parquet.Compression(&parquet.Uncompressed), parquet.Compression(&parquet.Snappy), parquet.Compression(&parquet.Gzip),
		parquet.Compression(&parquet.Zstd), parquet.Compression(&parquet.Lz4Raw), parquet.Compression(&parquet.Brotli),
	} {
		for version := 1; version <= 2; version++ {
			file := foreignParquet(t, 10_000, codec, parquet.DataPageVersion(version), parquet.MaxRowsPerRowGroup(6000), parquet.PageBufferSize(3000))
			// The inputs are 0 to 9,999 without the multiples of four.
			if got, want := readText(t, string(file)).totals(), (totals{10_000, 10_000, 2500, 2500, 49_995_000 - 12_495_000, 15_000, 0}); got != want {
				t.Errorf("version %d: got %+v, want %+v", version, got, want)
			}
		}
	}
}

func TestRowGroupsOutsideThePeriodAreNotRead(t *testing.T) {
	var file bytes.Buffer
	source := open(t, ingest.Options{Stdin: bytes.NewReader(foreignParquet(t, 140_000))}, "-")
	if err := ingest.Write(&file, source, ingest.WriteOptions{}); err != nil {
		t.Fatal(err)
	}
	got, err := tryText(t, ingest.Options{Since: noon.Add(139_990 * time.Second)}, file.String())
	if n := len(got.attempts); err != nil || n < 10 || n > 70_000 {
		t.Errorf("got %d of 140,000 attempts, %v", n, err)
	}
	if _, err := tryText(t, ingest.Options{Until: noon.Add(-time.Second)}, file.String()); err == nil || !strings.Contains(err.Error(), "period") {
		t.Errorf("got %v", err)
	}
}

func TestConvertedTextStaysText(t *testing.T) {
	long := strings.Repeat("é", 200)
	text := "time,conversation_id,service,model,sample_weight,outcome,duration_ms\n" +
		at + ",=cmd(),'quoted,\x1b[31mred,2.5,unknown,0.001\n" + at + "," + long + "a,-1,\xff,,,\n" + at + "," + long + "b,,,,,\nbad,,,,,,\n"
	path := writeFile(t, t.TempDir(), "log.csv", text)
	checkRoundTrip(t, ingest.Options{}, path)
	got := read(t, path).attempts
	if strings.Contains(got[0].Model, "\x1b") || got[1].Conversation == got[2].Conversation || len(got[1].Conversation) > 255 {
		t.Errorf("got %+v", got)
	}
	source := open(t, ingest.Options{}, path)
	var file bytes.Buffer
	if err := ingest.Write(&file, source, ingest.WriteOptions{Format: ingest.CSV}); err != nil || !strings.Contains(file.String(), ",'=cmd(),") {
		t.Errorf("got %s, %v", &file, err)
	}
}

// The files in testdata were written by the first release, from the export beside them.
func TestStoredCallLogsOpenWhole(t *testing.T) {
	want := read(t, "testdata/spans.pb")
	for _, format := range []string{"parquet", "csv", "jsonl"} {
		if got := read(t, "testdata/format-1."+format); !slices.Equal(got.attempts, want.attempts) || got.totals() != (totals{17, 26, 10, 1, 33265, 3865, 0}) {
			t.Errorf("%s: got %s\nwant %s", format, got.story(), want.story())
		}
	}
	newer := foreignParquet(t, 1, parquet.KeyValueMetadata("ratelog.format.version", "2"))
	if _, err := tryText(t, ingest.Options{}, string(newer)); err == nil || !strings.Contains(err.Error(), "upgrade ratelog") {
		t.Errorf("got %v", err)
	}
}

func TestLogWithoutItsIDsIsNotWritten(t *testing.T) {
	log, err := ingest.Read(t.Context(), []string{"testdata/spans.pb"}, ingest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	var file bytes.Buffer
	if err := ingest.Write(&file, log, ingest.WriteOptions{}); err == nil || !strings.Contains(err.Error(), "KeepIDs") || file.Len() > 0 {
		t.Errorf("got %d bytes, %v", file.Len(), err)
	}
}

func TestOnlyACallShowsTheVersion(t *testing.T) {
	const calls = "time,input_tokens,ratelog_format\n2026-03-02T12:00:00Z,5,1\n2026-03-02T12:00:01Z,5,1\n"
	if got, err := tryText(t, ingest.Options{}, calls+"Total,10,2\n"); err != nil || got.totals().Input != 10 {
		t.Errorf("with a row of totals: got %+v, %v", got.totals(), err)
	}
	for _, newer := range []string{
		calls + "2026-03-02T12:00:02Z,5,2\n",
		"ratelog_format,time,input_tokens\n2,2026-03-02T12:00:00Z,5\n",
		`{"ratelog_format":2,"time":"2026-03-02T12:00:00Z","input_tokens":5}`,
	} {
		if _, err := tryText(t, ingest.Options{}, newer); !strings.Contains(fmt.Sprint(err), "upgrade ratelog") {
			t.Errorf("%s: got %v", newer, err)
		}
	}
}
