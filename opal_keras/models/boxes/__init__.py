"""The first stage: where each part lies."""
