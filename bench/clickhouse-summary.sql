-- The part of a report that DuckDB's summary does, but with peaks by calendar minute.
WITH calls AS (
  SELECT any(a['gen_ai.request.model']) AS model, min(Timestamp) AS t, any(cityHash64(a['gen_ai.conversation.id'])) AS conversation,
    max(toInt64OrZero(a['gen_ai.usage.input_tokens'])) AS input, max(toInt64OrZero(a['gen_ai.usage.output_tokens'])) AS output,
    count() AS tries, max(a['http.response.status_code'] = '200') AS served
  FROM (SELECT Timestamp, SpanAttributes AS a FROM bench_traces WHERE mapContains(SpanAttributes, 'gen_ai.request.model'))
  GROUP BY cityHash64(a['ratelog.call.id'])),
steps AS (
  SELECT *, input - lagInFrame(toNullable(input)) OVER (PARTITION BY conversation, served ORDER BY t) AS step FROM calls),
minutes AS (
  SELECT model, count() AS n, sum(tries) AS tried, countIf(NOT served) AS failed, sum(input) AS sent, sum(output) AS written,
    quantileExactStateIf(step, served) AS growth
  FROM steps GROUP BY model, toStartOfMinute(t))
SELECT model, sum(n) AS calls, sum(tried) AS attempts, sum(failed) AS failed_calls, sum(sent) AS input_tokens, sum(written) AS output_tokens,
  max(n) AS peak_rpm, max(sent + written) AS peak_tpm, quantileExactMerge(growth) AS growth_per_turn
FROM minutes GROUP BY model
SETTINGS output_format_json_array_of_rows = 1
FORMAT JSONEachRow
