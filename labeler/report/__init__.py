"""Where a project stands: `status`, the report and Prometheus metrics."""
