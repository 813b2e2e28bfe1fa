"""What Holdgate runs on: a local Kafka, the topics and container files."""
