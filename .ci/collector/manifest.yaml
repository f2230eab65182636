# A Collector with the components that the manual's configurations name, for the OpenTelemetry Collector Builder.
dist:
  name: collector
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.166.0
processors:
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.166.0
exporters:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/awss3exporter v0.166.0
