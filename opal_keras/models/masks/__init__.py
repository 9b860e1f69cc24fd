"""The second stage: what shape each part has."""
