"""A seeded fuzzer of pipelines, schedules, sizes and targets: python -m tests.fuzz --help."""
