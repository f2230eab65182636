-- The Collector's table, with a span of ratelog's for each attempt of a call log, and a server's span above it.
CREATE OR REPLACE TABLE bench_traces (
  Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
  SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String),
  ResourceAttributes Map(LowCardinality(String), String), ScopeName String, SpanAttributes Map(LowCardinality(String), String),
  Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
  Events Nested(Timestamp DateTime64(9), Name LowCardinality(String), Attributes Map(LowCardinality(String), String)))
ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp));

INSERT INTO bench_traces (Timestamp, TraceId, SpanId, ParentSpanId, SpanName, SpanKind, ServiceName, ResourceAttributes, SpanAttributes, Duration, StatusCode)
WITH
  lower(hex(MD5(concat(call_id, '/', toString(retries))))) AS ids,
  status = 200 AS served
SELECT
  fromUnixTimestamp64Nano(toUnixTimestamp64Nano(toDateTime64(time, 9)) + toInt64(cityHash64(ids) % 1000)),
  lower(hex(MD5(call_id))), substring(ids, if(is_server, 17, 1), 16), if(is_server, '', substring(ids, 17)),
  if(is_server, 'POST /api/turn', concat('chat ', model)), if(is_server, 'Server', 'Client'), service, map('service.name', service),
  if(is_server,
    map('http.request.method', 'POST', 'http.route', '/api/turn', 'http.response.status_code', '200', 'client.address', '10.0.3.17'),
    mapFilter((k, v) -> v != '', mapApply((k, v) -> (k, ifNull(v, '')), map(
      'gen_ai.operation.name', 'chat', 'gen_ai.provider.name', provider, 'gen_ai.request.model', model, 'server.address', 'api.example.com',
      'gen_ai.conversation.id', conversation_id, 'ratelog.call.id', call_id, 'ratelog.retries', toString(retries),
      'http.response.status_code', toString(status), 'ratelog.outcome', if(served, 'ok', 'throttled'), 'error.type', if(served, '', 'throttled'),
      'ratelog.request.id', concat('req_', lower(hex(MD5(ids)))), 'ratelog.limit.exhausted', limit_exhausted, 'ratelog.retry_after_ms', toString(retry_after_ms),
      'gen_ai.request.max_tokens', toString(max_tokens), 'http.request.body.size', toString(request_bytes),
      'gen_ai.usage.input_tokens', toString(input_tokens), 'gen_ai.usage.output_tokens', toString(output_tokens),
      'gen_ai.usage.cache_read.input_tokens', toString(cache_read_tokens),
      'ratelog.rpm.limit', toString(rpm_limit), 'ratelog.rpm.remaining', toString(rpm_remaining),
      'ratelog.tpm.limit', toString(tpm_limit), 'ratelog.tpm.remaining', toString(tpm_remaining))))),
  duration_ms * 1000000 + cityHash64(ids) % 1000000, if(served OR is_server, 'Unset', 'Error')
FROM (SELECT * FROM file(CALL_LOG) ORDER BY time LIMIT ATTEMPTS) ARRAY JOIN [false, true] AS is_server
