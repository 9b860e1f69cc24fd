"""Generating, editing and scoring: plain code over a model's stages."""
