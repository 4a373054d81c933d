"""The study of broken joins."""
