-- The attempts in a table of spans, for ratelog. An attempt that ratelog recorded becomes a row of a call log.
-- Where only the whole trace tells what its attempts were, each span is sent as JSON, in ratelog_span.
WITH
  [{wordings}] AS wordings,
  {status} AS status_pattern,
  {refusal} AS refusal_pattern
SELECT
  {columns},
  if(NOT needs_tree, NULL, concat(
    '{"start_time_unix_nano":', toString(toUnixTimestamp64Nano(Timestamp)), ',"duration_time_unix_nano":', toString(Duration),
    ',"trace_id":', toJSONString(TraceId), ',"span_id":', toJSONString(SpanId), ',"parent_span_id":', toJSONString(ParentSpanId),
    ',"trace_state":', toJSONString(TraceState), ',"name":', toJSONString(arrayFirst(prefix -> startsWith(SpanName, prefix), [{names}])),
    ',"kind":', toJSONString(SpanKind), ',"service_name":', toJSONString(ServiceName), ',"scope_name":', toJSONString(ScopeName),
    ',"status_code":', toJSONString(StatusCode),
    ',"status_message":', toJSONString(if(NOT may_be_call, '',
      {message})),
    ',"resource_attributes":', toJSONString(mapFilter((k, v) -> k IN ({resource}), ResourceAttributes)),
    ',"span_attributes":', toJSONString(mapConcat(
      mapFilter((k, v) -> k IN ({plain}) OR {is_header}, SpanAttributes),
      mapApply((k, v) -> (k, cutQueryStringAndFragment(v)), mapFilter((k, v) -> k IN ({urls}), SpanAttributes)),
      mapApply((k, v) -> (k, {error}),
        mapFilter((k, v) -> is_llm AND k IN ({errors}), SpanAttributes)),
      mapApply((k, v) -> (k, trim(BOTH '"' FROM v)), mapFilter((k, v) -> v NOT IN ('', 'null') AND length(v) < 256, map(
        {inside}))))),
    ',"EventsAttributes":', toJSONString(arrayMap(event -> mapApply((k, v) -> (k, if(k = 'exception.type', v, {error})),
      mapFilter((k, v) -> k IN ('exception.type', {errors}), event)), if(may_be_call, events, []))),
    '}')) AS ratelog_span
FROM (
  WITH
    {is_llm} AS is_llm,
    is_llm OR SpanKind IN ('Client', 'SPAN_KIND_CLIENT') AS may_be_call
  SELECT Timestamp, Duration, TraceId, SpanId, ParentSpanId, TraceState, SpanName, SpanKind, ServiceName, ScopeName, StatusCode, StatusMessage,
    ResourceAttributes, SpanAttributes, `Events.Attributes` AS events, is_llm, may_be_call, needs_tree,
    labels[indexOf(parents_of_attempts, cityHash64(ParentSpanId))] AS inherited,
    CAST(mapFilter((k, v) -> NOT needs_tree AND k IN ({own}), SpanAttributes), 'Map(String, String)') AS own
  FROM {table} AS spans
  GLOBAL ANY LEFT JOIN (
    -- The traces that need their tree, and those in which an attempt may inherit a label.
    WITH
      arrayMap(other -> other.1, others) AS ids,
      arrayMap(other -> indexOf(ids, other.2), others) AS above,
      -- From each attempt's parent upwards, as places in others. It ends in zeros.
      arrayMap(parent -> arrayFold((path, step) -> arrayPushBack(path, above[path[-1]]), range(least(length(ids), {deepest})), [indexOf(ids, parent)]),
        parents_of_attempts) AS paths,
      arrayConcat(parents_of_attempts, arrayMap(at -> others[at].2, arrayFlatten(paths))) AS ancestors
    SELECT trace, parents_of_attempts, arrayIntersect(queries, parents) AS queries_with_children,
      has_other_calls OR notEmpty(queries_with_children) OR length(others) > {most} OR length(parents_of_attempts) > {most}
        OR arrayExists(path -> path[-1] != 0, paths) OR hasAny(attempts, ancestors) AS needs_tree,
      arrayMap(path -> (
        others[arrayFirst(at -> others[at].3 != '', path)].3,
        others[arrayFirst(at -> others[at].4 != '', path)].4,
        others[arrayFirst(at -> others[at].5 != '', path)].5), paths) AS labels
    FROM (
      WITH
        mapKeys(SpanAttributes) AS keys,
        {is_llm} AS is_llm,
        NOT is_llm AND {is_query} AS is_query,
        -- A plain map is several times faster to look up in.
        CAST(mapFilter((k, v) -> k IN ({outcome}, {exhausted}, {status_code}, {operation}, {input}), SpanAttributes), 'Map(String, String)') AS ending,
        ending[{outcome}] AS outcome, ending[{exhausted}] AS exhausted, ending[{status_code}] AS status,
        StatusMessage = '' AND empty(`Events.Attributes`) AND NOT has(keys, {error_type}) AS has_no_error_text,
        -- An attempt of ratelog's that says by itself how it ended, and has nothing else that is read.
        has(keys, {call_id}) AND NOT arrayExists(k -> k IN ({foreign}) OR {is_header}, keys)
          AND ending[{operation}] IN ({operations}) AND ResourceAttributes[{version}] IN ('', '1')
          AND multiIf(
            outcome IN ({refusals}), exhausted IN ({budgets}),
            outcome IN ({outcomes}), exhausted = '' AND (outcome = 'ok' OR ending[{input}] != '0'),
            outcome = '' AND status = '429', exhausted IN ({budgets}) AND has_no_error_text,
            outcome = '' AND status = '200' AND exhausted = '' AND has_no_error_text AND StatusCode NOT ILIKE '%error') AS is_attempt,
        is_llm OR hasAny(keys, [{weights}]) AS bears_on_calls,
        position(TraceState, 'th:') > 0 OR arrayExists(k -> k IN ({shared}), mapKeys(ResourceAttributes)) AS is_sampled_or_labelled,
        ({conversation}, {tenant}, coalesce(nullIf({route}, ''), if(SpanKind IN ('Server', 'SPAN_KIND_SERVER'), {server_route}, ''))) AS span_labels
      SELECT cityHash64(TraceId) AS trace,
        max(bears_on_calls AND NOT is_attempt OR is_sampled_or_labelled) AS has_other_calls,
        groupArrayIf(cityHash64(SpanId), is_attempt) AS attempts,
        groupArrayIf(cityHash64(SpanId), is_query) AS queries,
        groupArray(cityHash64(ParentSpanId)) AS parents,
        groupUniqArrayIf({most} + 1)(cityHash64(ParentSpanId), is_attempt) AS parents_of_attempts,
        groupArrayIf({most} + 1)((cityHash64(SpanId), cityHash64(ParentSpanId), span_labels.1, span_labels.2, span_labels.3), NOT is_attempt AND NOT is_query) AS others
      FROM {table}
      WHERE {wider} AND cityHash64(TraceId) GLOBAL IN (SELECT cityHash64(TraceId) FROM {table} WHERE {period} AND {is_llm})
      GROUP BY trace)
    WHERE needs_tree OR arrayExists(label -> label != ('', '', ''), labels)
  ) AS traces ON cityHash64(spans.TraceId) = traces.trace
  WHERE {wider} AND if(needs_tree,
    is_llm OR NOT {is_query} OR has(queries_with_children, cityHash64(SpanId)),
    is_llm AND {period}))
